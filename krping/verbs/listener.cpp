// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/listener.hpp"

#include <algorithm>

#include "krping/verbs/device.hpp"

namespace krping {

void PrivateData::assign(const kp_conn_param& param) {
  length = param.private_data != nullptr ? std::min<u8>(param.private_data_length, kCapacity) : 0;
  std::copy_n(static_cast<const u8*>(param.private_data), length, storage.begin());
}

void ConnectRequest::refuse(const PrivateData& why) {
  if (cm) kp_cm_reject(cm.get(), why.storage.data(), why.length);
  cm.reset();
}

Status Listener::listen(const kp_address& address, u16 port, ConnectHandler handler, u32 backlog) {
  handler_ = handler;
  backlog_ = backlog;
  if (kp_device_count() == 0) return noDevice("there is no RDMA device");

  const bool everywhere = address.family == KP_FAMILY_NONE;
  int result = listenOn(cms_[0], everywhere ? kp_address{.family = KP_FAMILY_IPV4} : address, port);
  if (result == 0 && everywhere) {
    result = listenOn(cms_[1], {.family = KP_FAMILY_IPV6}, port);
    if (result == -EAFNOSUPPORT) result = 0;
  }

  // rdma_cm says the same of a port that a wildcard and an address both want. Any other port tells which.
  if (result == -EADDRNOTAVAIL && port != 0) {
    if (everywhere || listenOn(cms_[0], address, 0) == 0) result = -EADDRINUSE;
    close();
  }

  // siw ties each device's socket to the index of its interface, and two namespaces may use one index.
  if (result == -EADDRINUSE && everywhere) {
    const bool anyPort = listenOn(cms_[0], {.family = KP_FAMILY_IPV4}, 0) == -EADDRINUSE;
    close();
    if (anyPort) return fail(EADDRINUSE, "the devices of two network namespaces want one socket: give addr");
  }

  switch (-result) {
    case EADDRINUSE: return fail(EADDRINUSE, "port {} is in use", port);
    case EADDRNOTAVAIL: return fail(EADDRNOTAVAIL, "addr is not one of this host's addresses");
    case ENODEV: return noDevice("no RDMA device has addr");
    default: return checkCall(result, "listen");
  }
}

int Listener::listenOn(Cm& cm, const kp_address& address, u16 port) {
  const int result = create(cm, kp_cm_create, onEvent, this);
  return result != 0 ? result : kp_cm_listen(cm.get(), &address, port, static_cast<int>(backlog_));
}

void Listener::close() {
  for (Cm& cm : cms_) cm.reset();
}

Status Listener::health() const {
  // A wildcard listener gets no event: it ends with the last device.
  if (deviceRemoved_ || kp_device_count() == 0) return fail(ENODEV, "the device was removed");
  return {};
}

bool Listener::onEvent(void* context, const kp_cm_event* event) {
  auto& listener = *static_cast<Listener*>(context);
  if (event->type == KP_CM_DEVICE_REMOVAL) listener.deviceRemoved_ = true;
  return event->type == KP_CM_CONNECT_REQUEST && listener.onConnectRequest(*event);
}

bool Listener::onConnectRequest(const kp_cm_event& event) {
  PrivateData refusal;
  Owned<ConnectRequest> request(event.status != -ENOMEM ? new (std::nothrow) ConnectRequest : nullptr);
  if (request) {
    request->cm.reset(event.child);
    request->data.assign(event.param);
    request->responderResources = event.param.responder_resources;
    request->initiatorDepth = event.param.initiator_depth;
    handler_(request, refusal);
    if (!request) return true;
    std::ignore = request->cm.release();  // a handler must leave destroying it to the backend
  } else {
    handler_(request, refusal);
  }
  kp_cm_reject(event.child, refusal.storage.data(), refusal.length);
  return false;
}

}  // namespace krping
