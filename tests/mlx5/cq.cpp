// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Completion queues and their channels.
#include "tests/mlx5/double.hpp"

using namespace krping::mlx5;

namespace {

struct CompletionChannel : ibv_comp_channel {
  Channel<ibv_cq*> events;
  Counted counted{"completion channel"};
};

Cq& cqOf(void* cq) { return *static_cast<Cq*>(static_cast<ibv_cq_ex*>(cq)); }

const Cq::Entry& field(ibv_cq_ex* extended, uint64_t flag) {
  const Locked locked;
  if ((cqOf(extended).fields & flag) != flag) refuse("a field is read that the queue was not created with");
  return cqOf(extended).current.value();
}

int nextPoll(ibv_cq_ex* extended) {
  const Locked locked;
  Cq& cq = cqOf(extended);
  if (cq.entries.empty()) return ENOENT;
  cq.current = cq.entries.front();
  cq.entries.pop_front();
  cq.wr_id = cq.current->wc.wr_id;
  cq.status = cq.current->wc.status;
  return 0;
}

int startPoll(ibv_cq_ex* extended, ibv_poll_cq_attr*) {
  const Locked locked;
  return cqOf(extended).current ? refuse("a poll starts inside another") : nextPoll(extended);
}

void endPoll(ibv_cq_ex* extended) {
  const Locked locked;
  if (!cqOf(extended).current) refuse("a poll ends that had not started");
  cqOf(extended).current.reset();
}

ibv_cq_ex* createCq(ibv_context* context, ibv_cq_init_attr_ex* wanted) {
  const Locked locked;
  if ((wanted->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) != 0 && !adapter.hasClock)
    return refuse("timestamps on an adapter without a clock"), nullptr;
  auto* cq = new Cq{};
  cq->context = context;
  cq->channel = wanted->channel;
  cq->cq_context = wanted->cq_context;
  cq->fields = wanted->wc_flags;
  cq->start_poll = startPoll;
  cq->next_poll = nextPoll;
  cq->end_poll = endPoll;
  cq->read_opcode = [](ibv_cq_ex* self) { return field(self, 0).wc.opcode; };
  cq->read_vendor_err = [](ibv_cq_ex* self) { return field(self, 0).wc.vendor_err; };
  cq->read_wc_flags = [](ibv_cq_ex* self) { return field(self, 0).wc.wc_flags; };
  cq->read_byte_len = [](ibv_cq_ex* self) { return field(self, IBV_WC_EX_WITH_BYTE_LEN).wc.byte_len; };
  cq->read_qp_num = [](ibv_cq_ex* self) { return field(self, IBV_WC_EX_WITH_QP_NUM).wc.qp_num; };
  cq->read_completion_ts = [](ibv_cq_ex* self) {
    return field(self, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP).timestamp;
  };
  return cq;
}

int pollCq(ibv_cq* plain, int most, ibv_wc* out) {
  const Locked locked;
  auto& entries = cqOf(plain).entries;
  int count = 0;
  for (; count < most && !entries.empty(); entries.pop_front()) out[count++] = entries.front().wc;
  return count;
}

int arm(ibv_cq* cq, int) {
  const Locked locked;
  cqOf(cq).armed = true;
  return 0;
}

}  // namespace

void krping::mlx5::installCqCalls(verbs_context& context) {
  context.create_cq_ex = createCq;
  context.context.ops.poll_cq = pollCq;
  context.context.ops.req_notify_cq = arm;
}

void krping::mlx5::complete(ibv_cq* plain, const ibv_wc& wc, uint64_t time) {
  Cq& cq = cqOf(plain);
  cq.entries.push_back({wc, time & kClockMask});
  if (cq.armed) static_cast<CompletionChannel*>(cq.channel)->events.push(plain);
  cq.armed = false;
}

ibv_cq* ibv_create_cq(ibv_context* context, int, void* owner, ibv_comp_channel* channel, int) {
  ibv_cq_init_attr_ex wanted{.cq_context = owner, .channel = channel};
  return ibv_cq_ex_to_cq(createCq(context, &wanted));
}

int ibv_destroy_cq(ibv_cq* cq) {
  const Locked locked;
  if (cqOf(cq).users != 0) return refuse("a completion queue is destroyed before its queue pair");
  if (cq->channel != nullptr) std::erase(static_cast<CompletionChannel*>(cq->channel)->events.items, cq);
  retireEvents(cq->context, cq);
  delete &cqOf(cq);
  return 0;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context*) {
  const Locked locked;
  auto* channel = new CompletionChannel{};
  channel->fd = channel->events.file;
  return channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  const Locked locked;
  delete static_cast<CompletionChannel*>(channel);
  return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** owner) {
  const Locked locked;
  const auto event = static_cast<CompletionChannel*>(channel)->events.pop();
  if (!event) return -1;
  *cq = *event;
  *owner = (*cq)->cq_context;
  return 0;
}

void ibv_ack_cq_events(ibv_cq*, unsigned) {}

const char* ibv_wc_status_str(ibv_wc_status) { return "a status of the double's"; }
