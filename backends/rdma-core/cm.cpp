// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// cm.h: one event channel and one thread serve every identifier of the process.
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>

#include <cstring>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_CM_ESTABLISHED} == RDMA_CM_EVENT_ESTABLISHED);
static_assert(int{KP_CM_TIMEWAIT_EXIT} == RDMA_CM_EVENT_TIMEWAIT_EXIT);

namespace {

// Held while a handler runs, and to change an identifier's handler or context.
std::recursive_mutex dispatchMutex;

const char* rejectReason(int status) {
  constexpr int kInvalidServiceId = 8;
  constexpr int kConsumerDefined = 28;
  switch (status) {
    case kInvalidServiceId: return "invalid service ID";
    case kConsumerDefined: return "consumer defined";
    case -ECONNREFUSED: return "not listening";
    case -ECONNRESET: return "reset by remote host";
    default: return "unrecognized reason";
  }
}

int makeReady(const kp_cm& cm) {
  if (cm.qp == nullptr) return 0;  // a DC target is ready already
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
    if (const int result = moveQp(cm, state)) return result;
  return 0;
}

// The connection manager takes it for an RC QP, and so tells it the way to its peer.
int moveDatagramQp(kp_qp& qp, ibv_qp_attr& attributes) {
  int mask = IBV_QP_STATE;
  if (attributes.qp_state == IBV_QPS_INIT) {
    attributes.qkey = qp.attr.qkey;
    mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  } else if (attributes.qp_state == IBV_QPS_RTR) {
    if (const int result = createWith(qp.ah, [&] { return ibv_create_ah(qp.qp->pd, &attributes.ah_attr); }))
      return result;
    qp.peer = {reinterpret_cast<kp_ah*>(qp.ah.get()), attributes.dest_qp_num, qp.attr.qkey};
  } else {
    mask |= IBV_QP_SQ_PSN;
  }
  return verbResult(ibv_modify_qp(qp.qp.get(), &attributes, mask));
}

// The passive side of InfiniBand and RoCE has accepted, and waits to hear that this side is ready.
void establish(kp_cm& cm, kp_cm_event& event) {
  event.status = makeReady(cm);
  if (event.status == 0) event.status = cmResult(rdma_establish(cm.id.get()));
  event.type = event.status == 0 ? KP_CM_ESTABLISHED : KP_CM_CONNECT_ERROR;
}

// Returns a child that nobody took. It cannot be destroyed until the event is acknowledged.
kp_cm* dispatch(const rdma_cm_event& raw) {
  const rdma_conn_param& conn = raw.param.conn;
  kp_cm_event event{.type = static_cast<kp_cm_event_type>(raw.event),
                    .status = raw.status,
                    .param = {conn.private_data, conn.private_data_len, conn.responder_resources,
                              conn.initiator_depth, conn.retry_count, conn.rnr_retry_count}};
  const bool isRequest = raw.event == RDMA_CM_EVENT_CONNECT_REQUEST;
  auto* cm = static_cast<kp_cm*>((isRequest ? raw.listen_id : raw.id)->context);
  if (isRequest) raw.id->context = event.child = new kp_cm{decltype(kp_cm::id)(raw.id)};
  if (raw.event == RDMA_CM_EVENT_DEVICE_REMOVAL && raw.id->verbs != nullptr)
    markRemoved(raw.id->verbs->device);
  if (cm == nullptr || cm->handler == nullptr) return event.child;

  if (raw.event == RDMA_CM_EVENT_CONNECT_RESPONSE) establish(*cm, event);
  if (const rdma_ud_param& ud = raw.param.ud; raw.event == RDMA_CM_EVENT_MULTICAST_JOIN)
    event.group = {describePath(ud.ah_attr), ud.qp_num, ud.qkey};
  if (raw.event == RDMA_CM_EVENT_REJECTED) event.reject_reason = rejectReason(raw.status);
  return cm->handler(cm->context, &event) ? nullptr : event.child;
}

void serve(void* context) {
  auto* channel = static_cast<rdma_event_channel*>(context);
  for (pollfd file{channel->fd, POLLIN};; poll(&file, 1, -1)) {
    std::unique_lock guard(dispatchMutex);
    rdma_cm_event* event = nullptr;
    if (rdma_get_cm_event(channel, &event) != 0) continue;
    kp_cm* unwanted = dispatch(*event);
    rdma_ack_cm_event(event);
    guard.unlock();
    if (unwanted != nullptr) kp_cm_destroy(unwanted);
  }
}

// The channel and its thread last as long as the process.
int openChannel(rdma_event_channel** opened) {
  static rdma_event_channel* shared = nullptr;
  const std::lock_guard guard(dispatchMutex);
  if (shared == nullptr) {
    Verb<rdma_event_channel, rdma_destroy_event_channel> channel(rdma_create_event_channel());
    if (!channel) return errno == ENOENT ? -ENODEV : errno == EACCES ? -EPERM : lastError();
    if (fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0) return lastError();
    kp_thread* thread = nullptr;
    if (const int result = kp_thread_start("krping-cm", serve, channel.get(), &thread)) return result;
    kp_thread_detach(thread);
    shared = channel.release();
  }
  *opened = shared;
  return 0;
}

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

int toSocketAddress(const kp_address& address, uint16_t port, SocketAddress& out) {
  out = {};
  if (address.family == KP_FAMILY_IPV4) {
    out.v4 = {.sin_family = AF_INET, .sin_port = htobe16(port)};
    std::memcpy(&out.v4.sin_addr, address.bytes, sizeof out.v4.sin_addr);
  } else if (address.family == KP_FAMILY_IPV6) {
    out.v6 = {.sin6_family = AF_INET6, .sin6_port = htobe16(port)};
    std::memcpy(&out.v6.sin6_addr, address.bytes, sizeof out.v6.sin6_addr);
    if (address.scope[0] != '\0' && (out.v6.sin6_scope_id = if_nametoindex(address.scope)) == 0)
      return -ENODEV;
  }
  return 0;
}

rdma_conn_param toConnParam(const kp_cm& cm, const kp_conn_param& param) {
  return {.private_data = param.private_data,
          .private_data_len = param.private_data_length,
          .responder_resources = param.responder_resources,
          .initiator_depth = param.initiator_depth,
          .retry_count = param.retry_count,
          .rnr_retry_count = param.rnr_retry_count,
          .srq = cm.qp == nullptr || cm.qp->attr.srq != nullptr,
          .qp_num = cm.qpNumber};
}

int createIdentifier(rdma_port_space space, kp_cm_handler handler, void* context, kp_cm** cm) {
  rdma_event_channel* channel = nullptr;
  if (const int result = openChannel(&channel)) return result;
  auto created = std::make_unique<kp_cm>(nullptr, handler, context);
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(channel, &id, created.get(), space) != 0) return lastError();
  created->id.reset(id);
  *cm = created.release();
  return 0;
}

}  // namespace

int krping::rdma_core::moveQp(const kp_cm& cm, ibv_qp_state state) {
  constexpr uint8_t kRnrTimer640us = 12;
  ibv_qp_attr attributes{.qp_state = state};
  int mask = 0;
  if (rdma_init_qp_attr(cm.id.get(), &attributes, &mask) != 0)
    return errno == EINVAL ? -ENOTCONN : lastError();
  attributes.min_rnr_timer = kRnrTimer640us;  // in place of 655 ms
  if (cm.accepted) {
    attributes.max_dest_rd_atomic = cm.accepted->responder_resources;
    attributes.max_rd_atomic = cm.accepted->initiator_depth;
  }
  kp_qp& qp = *cm.qp;
  if ((mask & IBV_QP_PATH_MTU) != 0) {
    if (qp.attr.path_mtu != 0) attributes.path_mtu = std::min(attributes.path_mtu, mtuOf(qp.attr.path_mtu));
    qp.pathMtu = bytesOf(attributes.path_mtu);
  }
  if (qp.initiator) return qp.initiator->modify(attributes);
  if (qp.attr.type == KP_QP_UD) return moveDatagramQp(qp, attributes);
  return verbResult(ibv_modify_qp(qp.qp.get(), &attributes, mask));
}

const char* kp_cm_event_name(kp_cm_event_type type) {
  return rdma_event_str(static_cast<rdma_cm_event_type>(type));
}

int kp_cm_create(kp_cm_handler handler, void* context, kp_cm** cm) {
  return createIdentifier(RDMA_PS_TCP, handler, context, cm);
}

int kp_cm_join(kp_cm_handler handler, void* context, const kp_address* local, const kp_address* group,
               kp_cm** cm) {
  SocketAddress from;
  SocketAddress to;
  krping::Handle<kp_cm, kp_cm_destroy> member;
  if (const int result = toSocketAddress(*local, 0, from)) return result;
  if (const int result = toSocketAddress(*group, 0, to)) return result;
  if (const int result = krping::create(member, createIdentifier, RDMA_PS_UDP, handler, context))
    return result;
  if (rdma_bind_addr(member->id.get(), &from.any) != 0 ||
      rdma_join_multicast(member->id.get(), &to.any, nullptr) != 0)
    return lastError();
  *cm = member.release();
  return 0;
}

void kp_cm_set_handler(kp_cm* cm, kp_cm_handler handler, void* context) {
  const std::lock_guard guard(dispatchMutex);
  cm->handler = handler;
  cm->context = context;
}

void kp_cm_destroy(kp_cm* cm) {
  {
    const std::lock_guard guard(dispatchMutex);
    cm->id->context = nullptr;
  }
  delete cm;
}

int kp_cm_listen(kp_cm* cm, const kp_address* address, uint16_t port, int backlog) {
  SocketAddress local;
  if (const int result = toSocketAddress(*address, port, local)) return result;
  int on = 1;
  if (rdma_set_option(cm->id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof on) != 0 ||
      rdma_bind_addr(cm->id.get(), &local.any) != 0)
    return lastError();
  return cmResult(rdma_listen(cm->id.get(), backlog));
}

int kp_cm_set_tos(kp_cm* cm, uint8_t tos) {
  return cmResult(rdma_set_option(cm->id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos));
}

int kp_cm_set_ack_timeout(kp_cm* cm, uint8_t exponent) {
  return cmResult(
      rdma_set_option(cm->id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &exponent, sizeof exponent));
}

int kp_cm_resolve_address(kp_cm* cm, const kp_address* source, const kp_address* destination, uint16_t port,
                          int timeout_ms) {
  SocketAddress from;
  SocketAddress to;
  if (const int result = toSocketAddress(*source, 0, from)) return result;
  if (const int result = toSocketAddress(*destination, port, to)) return result;
  sockaddr* chosen = source->family != KP_FAMILY_NONE ? &from.any : nullptr;
  return cmResult(rdma_resolve_addr(cm->id.get(), chosen, &to.any, timeout_ms));
}

int kp_cm_resolve_route(kp_cm* cm, int timeout_ms) {
  return cmResult(rdma_resolve_route(cm->id.get(), timeout_ms));
}

uint16_t kp_cm_local_port(kp_cm* cm) { return be16toh(rdma_get_src_port(cm->id.get())); }

void kp_cm_peer_address(kp_cm* cm, kp_address* address) {
  const rdma_addr& ends = cm->id->route.addr;
  const bool v4 = ends.dst_addr.sa_family == AF_INET;
  *address = {.family = static_cast<uint8_t>(v4 ? KP_FAMILY_IPV4 : KP_FAMILY_IPV6)};
  if (v4)
    std::memcpy(address->bytes, &ends.dst_sin.sin_addr, sizeof ends.dst_sin.sin_addr);
  else
    std::memcpy(address->bytes, &ends.dst_sin6.sin6_addr, sizeof ends.dst_sin6.sin6_addr);
}

int kp_cm_connect(kp_cm* cm, const kp_conn_param* param) {
  rdma_conn_param conn = toConnParam(*cm, *param);
  return cmResult(rdma_connect(cm->id.get(), &conn));
}

int kp_cm_accept(kp_cm* cm, const kp_conn_param* param) {
  cm->accepted = *param;
  if (const int result = makeReady(*cm)) return result;
  rdma_conn_param conn = toConnParam(*cm, *param);
  return cmResult(rdma_accept(cm->id.get(), &conn));
}

int kp_cm_reject(kp_cm* cm, const void* private_data, uint8_t length) {
  return cmResult(rdma_reject(cm->id.get(), private_data, length));
}

// iWARP closes the QP by itself, after what has been sent.
int kp_cm_disconnect(kp_cm* cm) {
  const bool iwarp = cm->id->verbs != nullptr && cm->id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
  constexpr kp_qp_attr kError{.qp_state = KP_QPS_ERR};
  if (cm->qp != nullptr && !iwarp) kp_qp_modify(cm->qp, &kError, KP_QP_STATE);
  return cmResult(rdma_disconnect(cm->id.get()));
}
