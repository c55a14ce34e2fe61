// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// cm.h, with the events, paddings and statuses of the kernel's rdma_cm.
#include <algorithm>

#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

constexpr size_t kRequestData = 56;
constexpr size_t kAcceptData = 196;
constexpr size_t kRejectData = 148;
constexpr int kInvalidServiceId = 8;
constexpr int kConsumerDefined = 28;

bool isAny(const kp_address& address) {
  return std::ranges::count(address.bytes, 0) == std::ssize(address.bytes);
}

bool onTheDevice(const kp_address& address) {
  const auto startsWith = [&](std::initializer_list<u8> prefix) {
    return std::equal(prefix.begin(), prefix.end(), address.bytes);
  };
  if (kp_device_count() == 0) return false;
  if (address.family == KP_FAMILY_IPV4) return startsWith({192, 0, 2});
  return startsWith({0x20, 0x01, 0x0d, 0xb8}) || startsWith({0xfe, 0x80});
}

bool isSeconds(const kp_address& address) { return fabric.second && address.bytes[3] == kSecondsAddress; }

kp_cm* findListener(const kp_address& address, u16 port) {
  for (const auto& [number, cm] : kp_cm::all) {
    if (cm->state != kp_cm::kListening || cm->port != port || cm->address.family != address.family) continue;
    if (isAny(cm->address) || isAny(address) || std::ranges::equal(cm->address.bytes, address.bytes))
      return cm;
  }
  return nullptr;
}

void destroy(kp_cm* cm);

bool deliverOne(kp_cm& cm) {
  if (cm.events.empty()) return false;
  kp_cm::Event next = std::move(cm.events.front());
  cm.events.pop_front();
  next.event.param.private_data = next.privateData.empty() ? nullptr : next.privateData.data();
  next.event.param.private_data_length = next.privateData.size();
  const kp_cm_handler handler = cm.handler;
  void* const argument = cm.context;
  bool taken = false;
  if (handler != nullptr) {
    context().inCmHandler = true;
    const Upcall upcall(&cm);
    taken = handler(argument, &next.event);
  }
  if (next.event.child != nullptr && !taken) destroy(next.event.child);
  return true;
}

void raise(kp_cm& cm, kp_cm::Event event) {
  cm.events.push_back(std::move(event));
  cm.later(jitter(kMicrosecond), [](kp_cm& target) {
    if (!target.events.empty())
      target.dispatcher.start("cm events", [&target] { return deliverOne(target); });
  });
}

void raise(kp_cm& cm, kp_cm_event_type type, int status = 0) {
  raise(cm, {{.type = type, .status = status}});
}

// Messages keep their order, and a cut link loses them.
void tell(u32 number, std::function<void(kp_cm&)> message) {
  if (const kp_cm* cm = kp_cm::find(number); cm != nullptr && !fabric.faults.stall)
    cm->later(kWireDelay, std::move(message));
}

std::vector<u8> carried(const void* data, size_t length, size_t padded) {
  std::vector<u8> bytes(static_cast<const u8*>(data), static_cast<const u8*>(data) + length);
  if (!fabric.iwarp()) bytes.resize(padded);
  return bytes;
}

bool acceptable(const kp_cm& cm, const kp_conn_param& param, size_t room) {
  const kp_device_info& device = cm.onSecond ? *fabric.second : fabric.device;
  return (fabric.iwarp() || param.private_data_length <= room) &&
         param.responder_resources <= device.max_responder_resources &&
         param.initiator_depth <= device.max_initiator_depth;
}

// An event states the peer's depths as this side should answer them.
kp_conn_param mirrored(kp_conn_param param) {
  std::swap(param.responder_resources, param.initiator_depth);
  return param;
}

void makeReady(const kp_cm& cm, const kp_conn_param& peers, u32 peerQp, bool client) {
  kp_qp* qp = kp_qp::find(cm.qp);
  if (qp == nullptr || qp->state != KP_QPS_INIT) return;
  qp->state = KP_QPS_RTS;
  qp->client = client;
  if (qp->attr.type == KP_QP_UD) qp->peersAh.emplace(qp->device, usualPath());
  const u32 mtu = std::min(fabric.device.mtu, fabric.pathMtu);
  qp->set = {.path_mtu = qp->attr.path_mtu != 0 ? std::min(qp->attr.path_mtu, mtu) : mtu,
             .qp_access_flags = KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_ATOMIC,
             .qkey = qp->attr.qkey,
             .dest_qp_num = peerQp,
             .timeout = cm.ackTimeout,
             .retry_cnt = (client ? cm.offered : peers).retry_count,
             .rnr_retry = peers.rnr_retry_count,
             .max_rd_atomic = client ? std::min(cm.offered.initiator_depth, peers.responder_resources)
                                     : cm.offered.initiator_depth,
             .max_dest_rd_atomic = cm.offered.responder_resources};
}

void failQp(const kp_cm& cm) {
  if (kp_qp* qp = kp_qp::find(cm.qp)) enterError(*qp);
}

void rejected(kp_cm& cm, int reason, std::vector<u8> data) {
  if (std::exchange(cm.state, kp_cm::kClosed) == kp_cm::kClosed) return;
  const char* text = reason == kInvalidServiceId ? "invalid service ID" : "consumer defined";
  failQp(cm);
  raise(cm, {{.type = KP_CM_REJECTED,
              .status = fabric.iwarp() ? -ECONNREFUSED : reason,
              .reject_reason = fabric.iwarp() ? "not listening" : text},
             std::move(data)});
}

void reject(kp_cm& cm, const void* data, size_t length) {
  cm.state = kp_cm::kClosed;
  tell(cm.peer,
       [data = carried(data, length, kRejectData)](kp_cm& peer) { rejected(peer, kConsumerDefined, data); });
}

// InfiniBand's DREQ leaves the QP alone, and is answered only when its receiver disconnects too.
void peerClosed(kp_cm& cm) {
  if (cm.state != kp_cm::kConnected && cm.state != kp_cm::kClosing) return;
  cm.state = kp_cm::kClosed;
  if (fabric.iwarp()) failQp(cm);
  raise(cm, KP_CM_DISCONNECTED);
}

void destroy(kp_cm* cm) {
  cm->dispatcher.stop();
  happensAfter(cm);
  for (const kp_cm::Event& unseen : cm->events)
    if (unseen.event.child != nullptr) destroy(unseen.event.child);
  if (cm->state == kp_cm::kListening) --fabric.listeners;
  if (cm->state == kp_cm::kRequested || cm->state == kp_cm::kConnecting || cm->unconfirmed)
    reject(*cm, nullptr, 0);
  tell(cm->peer, peerClosed);
  delete cm;
}

void arrive(kp_cm& client, std::vector<u8> data) {
  kp_cm* listener = findListener(client.address, client.port);
  if (listener == nullptr || fabric.removed) return rejected(client, kInvalidServiceId, {});
  auto* child = new kp_cm;
  child->state = kp_cm::kRequested;
  child->hasDevice = true;
  child->onSecond = isSeconds(client.address);
  child->peer = client.number;
  client.peer = child->number;
  raise(*listener, {{.type = KP_CM_CONNECT_REQUEST, .child = child, .param = mirrored(client.offered)},
                    std::move(data)});
}

}  // namespace

namespace krping::fake {

void closeStream(u32 number) {
  kp_cm* cm = kp_cm::find(number);
  if (cm == nullptr || cm->state != kp_cm::kConnected) return;
  cm->state = kp_cm::kClosed;
  raise(*cm, KP_CM_DISCONNECTED);
  tell(cm->peer, peerClosed);
}

void announceRemoval() {
  for (const auto& [number, cm] : kp_cm::all)
    if (cm->hasDevice) raise(*cm, KP_CM_DEVICE_REMOVAL);
}

}  // namespace krping::fake

const char* kp_cm_event_name(kp_cm_event_type) { return "unrecognized event"; }

int kp_cm_create(kp_cm_handler handler, void* context, kp_cm** cm) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  *cm = new kp_cm;
  (*cm)->handler = handler;
  (*cm)->context = context;
  return 0;
}

void kp_cm_set_handler(kp_cm* cm, kp_cm_handler handler, void* context) {
  const Call call(Call::kMaySleep);
  call.require(cm->handler == nullptr, "it has a handler");
  happensBefore(cm);
  cm->handler = handler;
  cm->context = context;
}

void kp_cm_destroy(kp_cm* cm) {
  const Call call(Call::kMaySleep);
  call.require(!context().inCmHandler, "called from a handler");
  if (cm->state == kp_cm::kListening) {
    for (const auto& [number, other] : kp_cm::all)
      if (other->state == kp_cm::kConnecting && other->peer == 0 && other->port == cm->port)
        ++fabric.strandedRequests;
  }
  destroy(cm);
}

int kp_cm_listen(kp_cm* cm, const kp_address* address, uint16_t port, int) {
  constexpr u16 kFirstEphemeral = 49152;
  const Call call(Call::kMaySleep);
  call.require(cm->state == kp_cm::kIdle && address->family != KP_FAMILY_NONE, "it is in use, or no family");
  if (call.fails()) return call.error(ENOMEM);
  if (!isAny(*address) && !onTheDevice(*address))
    return fabric.habits.hasNoKernelVerbs ? -ENODEV : -EADDRNOTAVAIL;
  if (port == 0)
    for (port = kFirstEphemeral; findListener(*address, port) != nullptr;) ++port;
  if (const kp_cm* other = findListener(*address, port))
    return isAny(*address) || isAny(other->address) ? -EADDRNOTAVAIL : -EADDRINUSE;
  happensBefore(cm);
  cm->state = kp_cm::kListening;
  cm->hasDevice = !isAny(*address);
  cm->address = *address;
  cm->port = port;
  ++fabric.listeners;
  return 0;
}

int kp_cm_set_ack_timeout(kp_cm* cm, uint8_t exponent) {
  const Call call(Call::kMaySleep);
  fabric.ackTimeout = cm->ackTimeout = exponent;
  call.require(cm->state != kp_cm::kConnected, "the queue pair has its timeout already");
  return 0;
}

int kp_cm_set_tos(kp_cm* cm, uint8_t) {
  const Call call(Call::kMaySleep);
  call.require(cm->state < kp_cm::kRouted, "the route is resolved already");
  return 0;
}

int kp_cm_resolve_address(kp_cm* cm, const kp_address* source, const kp_address* destination, uint16_t port,
                          int timeout_ms) {
  const Call call(Call::kMaySleep);
  call.require(cm->state == kp_cm::kIdle, "it is in use");
  if (call.fails()) return call.error(ENOMEM);
  if (source->family != KP_FAMILY_NONE && !onTheDevice(*source)) return -EADDRNOTAVAIL;
  happensBefore(cm);
  cm->address = *destination;
  cm->onSecond = isSeconds(source->family != KP_FAMILY_NONE ? *source : *destination);
  cm->port = port;
  const auto look = [](kp_cm& asker) {
    if (now() < fabric.faults.neighbourAnswersAt) return raise(asker, KP_CM_ADDR_ERROR, -ETIMEDOUT);
    asker.hasDevice = onTheDevice(asker.address);
    if (asker.hasDevice) asker.state = kp_cm::kAddressed;
    raise(asker, asker.hasDevice ? KP_CM_ADDR_RESOLVED : KP_CM_ADDR_ERROR,
          asker.hasDevice                  ? 0
          : fabric.habits.hasNoKernelVerbs ? -ENODEV
                                           : -ENETUNREACH);
  };
  // Timers run a little late.
  now() < fabric.faults.neighbourAnswersAt ? cm->later((timeout_ms + 4) * kMillisecond, look) : look(*cm);
  return 0;
}

int kp_cm_resolve_route(kp_cm* cm, int) {
  const Call call(Call::kMaySleep);
  call.require(cm->state == kp_cm::kAddressed, "the address is not resolved");
  if (call.fails()) return call.error(ENOMEM);
  happensBefore(cm);
  cm->state = kp_cm::kRouted;
  raise(*cm, KP_CM_ROUTE_RESOLVED);
  return 0;
}

uint16_t kp_cm_local_port(kp_cm* cm) { return cm->port; }

void kp_cm_peer_address(kp_cm*, kp_address* address) { *address = {KP_FAMILY_IPV4, {192, 0, 2, 1}}; }

int kp_cm_connect(kp_cm* cm, const kp_conn_param* param) {
  const Call call(Call::kMaySleep);
  call.require(cm->state == kp_cm::kRouted && cm->qp != 0, "no route, or no queue pair");
  call.require(!context().inCmHandler, "called from a handler");
  if (call.fails()) return call.error(ENOMEM);
  if (!acceptable(*cm, *param, kRequestData)) return -EINVAL;
  happensBefore(cm);
  ringDoorbell(*kp_qp::find(cm->qp));
  cm->state = kp_cm::kConnecting;
  cm->offered = *param;
  tell(cm->number, [data = carried(param->private_data, param->private_data_length, kRequestData)](
                       kp_cm& self) { arrive(self, data); });
  return 0;
}

int kp_cm_accept(kp_cm* cm, const kp_conn_param* param) {
  const Call call(Call::kMaySleep);
  call.require(cm->handler != nullptr && cm->qp != 0, "no handler, or no queue pair");
  if (call.fails()) return call.error(ENOMEM);
  if (cm->state != kp_cm::kRequested || !acceptable(*cm, *param, kAcceptData)) return -EINVAL;
  const kp_cm* client = kp_cm::find(cm->peer);
  if (client == nullptr) return fabric.iwarp() ? -ECONNRESET : -EINVAL;
  happensBefore(cm);
  ringDoorbell(*kp_qp::find(cm->qp));
  cm->state = kp_cm::kConnected;
  cm->unconfirmed = !fabric.iwarp();
  cm->offered = *param;
  makeReady(*cm, client->offered, client->qp, false);
  if (fabric.iwarp()) raise(*cm, KP_CM_ESTABLISHED);
  tell(cm->peer, [offered = *param, qp = cm->qp,
                  data = carried(param->private_data, param->private_data_length, kAcceptData)](kp_cm& peer) {
    if (peer.state != kp_cm::kConnecting) return;
    peer.state = kp_cm::kConnected;
    makeReady(peer, offered, qp, true);
    raise(peer, {{.type = KP_CM_ESTABLISHED, .param = mirrored(offered)}, data});
    if (fabric.iwarp()) return;
    tell(peer.peer, [](kp_cm& server) {
      server.unconfirmed = false;
      raise(server, KP_CM_ESTABLISHED);
    });
  });
  return 0;
}

int kp_cm_reject(kp_cm* cm, const void* private_data, uint8_t length) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  if (cm->state != kp_cm::kRequested || (!fabric.iwarp() && length > kRejectData)) return -EINVAL;
  reject(*cm, private_data, length);
  return 0;
}

int kp_cm_disconnect(kp_cm* cm) {
  const Call call(Call::kMaySleep);
  const bool wasConnected = cm->state >= kp_cm::kConnected;
  if (call.fails() || !cm->hasDevice || (fabric.iwarp() && !wasConnected)) return -EINVAL;
  happensBefore(cm);
  failQp(*cm);
  if (cm->state == kp_cm::kConnected) cm->state = kp_cm::kClosing;
  if (wasConnected) tell(cm->peer, peerClosed);
  return 0;
}

int kp_cm_join(kp_cm_handler handler, void* context, const kp_address*, const kp_address* group, kp_cm** cm) {
  constexpr u8 kIpv4Gid = 4;
  if (const int result = kp_cm_create(handler, context, cm)) return result;
  const Call call(Call::kMaySleep);
  kp_group joined{{.destination = {.gid = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}},
                   .sgid_index = kIpv4Gid,
                   .hop_limit = 64},
                  kMulticastQp,
                  0x01234567};
  std::copy_n(group->bytes, 4, joined.path.destination.gid + 12);
  happensBefore(*cm);
  raise(**cm, {{.type = KP_CM_MULTICAST_JOIN, .group = joined}});
  return 0;
}
