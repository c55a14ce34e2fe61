// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// librdmacm on RoCE, for identifiers without a queue pair: see rdma_establish(3) and rdma_init_qp_attr(3).
#include <algorithm>
#include <condition_variable>

#include "tests/mlx5/double.hpp"

using namespace krping::mlx5;

namespace {

struct Event : rdma_cm_event {
  std::string data;
};

struct EventChannel : rdma_event_channel {
  Channel<Event*> events;
};

struct Id : rdma_cm_id {
  enum State { kIdle, kConnecting, kRequested, kAnswered, kConnected, kClosed };

  State state = kIdle;
  Id* peer = nullptr;
  uint32_t peerNumber = 0;
  long unacknowledged = 0;
  Counted counted{"identifier"};
};

ibv_context sharedContext{.device = &device};
std::vector<Id*> listeners;
std::condition_variable_any& acknowledged = *new std::condition_variable_any;

Id& idOf(rdma_cm_id* id) { return *static_cast<Id*>(id); }
// A request counts as its listener's.
Id& ownerOf(const rdma_cm_event& event) {
  return idOf(event.listen_id != nullptr ? event.listen_id : event.id);
}
Channel<Event*>& eventsOf(const rdma_cm_id& id) { return static_cast<EventChannel*>(id.channel)->events; }

int raise(Id& id, rdma_cm_event_type type, const rdma_conn_param& param = {}, Id* listener = nullptr) {
  auto* event = new Event{{.id = &id, .listen_id = listener, .event = type, .param = {.conn = param}}};
  if (param.private_data != nullptr)
    event->data.assign(static_cast<const char*>(param.private_data), param.private_data_len);
  event->data.resize(type == RDMA_CM_EVENT_CONNECT_REQUEST ? 56 : 148);
  event->param.conn.private_data = event->data.data();
  event->param.conn.private_data_len = event->data.size();
  eventsOf(id).push(event);
  return 0;
}

int fail(const char* why) { return refuse(why), -1; }

// The kernel takes a number that is connected already, or lately was, for a stale connection.
bool claim(uint32_t number) {
  const bool exists = Qp::numbered.contains(number) || adapter.reservedNumbers.contains(number);
  return exists && adapter.connectedNumbers.insert(number).second;
}

void close(Id& id) {
  if (id.state == Id::kConnected) raise(id, RDMA_CM_EVENT_DISCONNECTED);
  if (id.state == Id::kConnecting || id.state == Id::kAnswered) raise(id, RDMA_CM_EVENT_REJECTED);
  id.state = Id::kClosed;
}

}  // namespace

rdma_event_channel* rdma_create_event_channel() {
  auto* channel = new EventChannel{};
  channel->fd = channel->events.file;
  return channel;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) { delete static_cast<EventChannel*>(channel); }

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  const Locked locked;
  const auto next = static_cast<EventChannel*>(channel)->events.pop();
  if (!next) return -1;
  *event = *next;
  ++ownerOf(**event).unacknowledged;
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  const Locked locked;
  --ownerOf(*event).unacknowledged;
  acknowledged.notify_all();
  delete static_cast<Event*>(event);
  return 0;
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space) {
  const Locked locked;
  *id = new Id{{.verbs = &sharedContext, .channel = channel, .context = context, .port_num = 1}};
  return 0;
}

int rdma_destroy_id(rdma_cm_id* plain) {
  const Locked locked;
  Id& id = idOf(plain);
  acknowledged.wait(Locked::mutex, [&] { return id.unacknowledged == 0; });
  if (id.peer != nullptr) {
    id.peer->peer = nullptr;
    close(*id.peer);
  }
  std::erase(listeners, &id);
  std::erase_if(eventsOf(id).items,
                [&](Event* event) { return event->id == plain || event->listen_id == plain; });
  delete &id;
  return 0;
}

int rdma_set_option(rdma_cm_id*, int, int, void*, size_t) { return 0; }
int rdma_bind_addr(rdma_cm_id*, sockaddr*) { return 0; }
__be16 rdma_get_src_port(rdma_cm_id*) { return 0; }

int rdma_listen(rdma_cm_id* id, int) {
  const Locked locked;
  listeners.push_back(&idOf(id));
  return 0;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr*, sockaddr*, int) {
  const Locked locked;
  return raise(idOf(id), RDMA_CM_EVENT_ADDR_RESOLVED);
}

int rdma_resolve_route(rdma_cm_id* id, int) {
  const Locked locked;
  return raise(idOf(id), RDMA_CM_EVENT_ROUTE_RESOLVED);
}

int rdma_init_qp_attr(rdma_cm_id* plain, ibv_qp_attr* attributes, int* mask) {
  const Locked locked;
  const Id& id = idOf(plain);
  const ibv_qp_state state = attributes->qp_state;
  if (state != IBV_QPS_INIT && id.state < Id::kRequested)
    return fail("a path is asked for before the peer has spoken");
  *attributes = {
      .qp_state = state,
      .path_mtu = IBV_MTU_4096,
      .dest_qp_num = id.peerNumber,
      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
      .port_num = 1};
  *mask = IBV_QP_STATE;
  if (state == IBV_QPS_INIT) *mask |= IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  if (state == IBV_QPS_RTR) {
    attributes->ah_attr = {.is_global = 1, .port_num = 1};
    *mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER;
  }
  if (state == IBV_QPS_RTS)
    *mask |= IBV_QP_SQ_PSN | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT;
  return 0;
}

int rdma_connect(rdma_cm_id* plain, rdma_conn_param* param) {
  const Locked locked;
  Id& id = idOf(plain);
  if (!claim(param->qp_num)) return fail("rdma_connect with a number that is not this connection's own");
  if (param->private_data_len > 56) return fail("too much private data");
  if (listeners.empty()) return raise(id, RDMA_CM_EVENT_REJECTED);
  id.state = Id::kConnecting;
  id.peer = new Id{*listeners.front(), Id::kRequested, &id, param->qp_num};
  return raise(*id.peer, RDMA_CM_EVENT_CONNECT_REQUEST, *param, listeners.front());
}

int rdma_accept(rdma_cm_id* plain, rdma_conn_param* param) {
  const Locked locked;
  Id& id = idOf(plain);
  if (id.state != Id::kRequested) return errno = EINVAL, -1;
  if (!claim(param->qp_num)) return fail("rdma_accept with a number that is not this connection's own");
  id.state = id.peer->state = Id::kAnswered;
  id.peer->peerNumber = param->qp_num;
  return raise(*id.peer, RDMA_CM_EVENT_CONNECT_RESPONSE, *param);
}

int rdma_establish(rdma_cm_id* plain) {
  const Locked locked;
  Id& id = idOf(plain);
  if (id.state != Id::kAnswered) return errno = EINVAL, -1;
  id.state = id.peer->state = Id::kConnected;
  return raise(*id.peer, RDMA_CM_EVENT_ESTABLISHED);
}

int rdma_reject(rdma_cm_id* plain, const void* data, uint8_t length) {
  const Locked locked;
  Id& id = idOf(plain);
  if (id.state != Id::kRequested) return errno = EINVAL, -1;
  id.state = id.peer->state = Id::kClosed;
  return raise(*id.peer, RDMA_CM_EVENT_REJECTED, {.private_data = data, .private_data_len = length});
}

int rdma_disconnect(rdma_cm_id* plain) {
  const Locked locked;
  close(idOf(plain));
  if (idOf(plain).peer != nullptr) close(*idOf(plain).peer);
  return 0;
}

const char* rdma_event_str(rdma_cm_event_type) { return "UNKNOWN EVENT"; }

int rdma_join_multicast(rdma_cm_id*, sockaddr*, void*) { return fail("join_multicast"); }
