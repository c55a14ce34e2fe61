// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// qp.h: the queues, and the delivery of completions.
#include "krping/base/math.hpp"
#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

bool deliverOne(kp_qp& qp) {
  if (qp.completions.empty()) return false;
  const Completion next = qp.completions.front();
  qp.completions.pop_front();
  qp.sendSlotsHeld -= next.sendSlots;
  if (next.sendSlots == 0 && qp.attr.srq == nullptr) --qp.receiveSlotsHeld;
  const auto callback = qp.attr.on_completion;
  void* const argument = qp.attr.context;
  if (qp.attr.srq != nullptr) happensAfter(qp.attr.srq);
  context().inCompletion = true;
  {
    const Upcall upcall(&qp);
    callback(argument, &next.wc);
  }
  context().inCompletion = false;
  return true;
}

}  // namespace

namespace krping::fake {

void complete(kp_qp& qp, kp_wc wc, u32 sendSlots) {
  if (fabric.dead()) return;
  if (wc.status != KP_WC_SUCCESS) {  // nothing else may be trusted
    wc.opcode = KP_OP_UNKNOWN;
    wc.byte_length = 0xdeadbeef;
  } else if (qp.attr.timestamps) {
    wc.timestamp =
        static_cast<u64>(u128{now()} * fabric.device.clock_khz / kMillisecond) & fabric.device.timestamp_mask;
  }
  if (fabric.faults.onCompletion && !fabric.faults.onCompletion(wc)) {
    qp.unreportedSlots += sendSlots;
    return;
  }
  if (qp.completions.size() == u64{qp.attr.send_depth} + qp.attr.recv_depth)
    return violation("a completion queue overflowed");
  qp.completions.push_back({wc, sendSlots});
  noteActivity();
  if (qp.attr.cq_mode == KP_CQ_DIRECT) return;
  qp.later(jitter(kMicrosecond), [](kp_qp& interrupted) {
    if (interrupted.completions.empty()) return;
    interrupted.dispatcher.start("completions", [&interrupted] { return deliverOne(interrupted); });
  });
}

void flush(kp_qp& qp) {
  if (fabric.faults.neverFlush) return;
  for (const Request& request : std::exchange(qp.requests, {}))
    complete(qp, {.cqe = request.wr.cqe, .status = KP_WC_WR_FLUSH_ERR},
             1 + std::exchange(qp.unreportedSlots, 0));
  for (const Receive& receive : std::exchange(qp.receives, {}))
    complete(qp, {.cqe = receive.cqe, .status = KP_WC_WR_FLUSH_ERR}, 0);
}

void raiseEvent(kp_qp& qp, kp_event event) {
  qp.events |= 1U << event;
  qp.device->events |= 1U << event;
}

void enterError(kp_qp& qp) {
  if (std::exchange(qp.state, kp_qp::kError) == kp_qp::kReady && fabric.iwarp()) closeStream(qp.cm);
  flush(qp);
}

}  // namespace krping::fake

const char* kp_status_name(uint32_t status) {
  switch (status) {  // as the kernel words them
    case KP_WC_SUCCESS: return "success";
    case KP_WC_LOC_LEN_ERR: return "local length error";
    case KP_WC_LOC_QP_OP_ERR: return "local QP operation error";
    case KP_WC_LOC_PROT_ERR: return "local protection error";
    case KP_WC_WR_FLUSH_ERR: return "WR flushed";
    case KP_WC_MW_BIND_ERR: return "memory bind operation error";
    case KP_WC_LOC_ACCESS_ERR: return "local access error";
    case KP_WC_REM_INV_REQ_ERR: return "remote invalid request error";
    case KP_WC_REM_ACCESS_ERR: return "remote access error";
    case KP_WC_REM_OP_ERR: return "remote operation error";
    case KP_WC_RETRY_EXC_ERR: return "transport retry counter exceeded";
    case KP_WC_RNR_RETRY_EXC_ERR: return "RNR retry counter exceeded";
    default: return "unrecognized status";
  }
}

int kp_srq_create(kp_device* device, uint32_t depth, kp_srq** srq) {
  const Call call(Call::kMaySleep);
  if (fabric.habits.srqsOnlyForUserSpace) return -EOPNOTSUPP;
  if (call.fails()) return call.error(ENOMEM);
  if (depth == 0 || depth > fabric.device.max_srq_wr) return -EINVAL;
  *srq = new kp_srq{device, depth};
  ++device->dependants;
  return 0;
}

void kp_srq_destroy(kp_srq* srq) {
  const Call call(Call::kMaySleep);
  call.require(srq->dependants == 0, "a queue pair still uses it");
  --srq->device->dependants;
  delete srq;
}

int kp_qp_create(kp_device* device, kp_cm* cm, const kp_qp_attr* attr, kp_qp** qp) {
  const Call call(Call::kMaySleep);
  const kp_device_info& limits = fabric.device;
  call.require(cm->hasDevice && cm->qp == 0, "the identifier has no device, or a queue pair already");
  call.require(attr->srq == nullptr || attr->srq->device == device, "the SRQ is another domain's");
  call.require(attr->completion_vector < limits.completion_vectors, "no such completion vector");
  call.require(!attr->timestamps || (limits.capabilities & KP_CAP_TIMESTAMPS) != 0,
               "the device has no clock");
  if (call.fails()) return call.error(ENOMEM);
  if (!fabric.iwarp() && cm->state == kp_cm::kRequested && kp_cm::find(cm->peer) == nullptr) return -ENOTCONN;
  if (attr->send_depth > limits.max_qp_wr || attr->recv_depth > limits.max_qp_wr ||
      attr->send_depth + attr->recv_depth > limits.max_cqe || attr->max_send_sge > limits.max_send_sge ||
      attr->max_recv_sge > limits.max_recv_sge)
    return -EINVAL;
  if (attr->max_inline > fabric.maxInline && !fabric.habits.grantsLessInline) return -EINVAL;
  auto* created = *qp = new kp_qp;
  created->device = device;
  created->attr = *attr;
  created->attr.max_inline = std::min(attr->max_inline, fabric.maxInline);
  created->cm = cm->number;
  cm->qp = created->number;
  ++device->dependants;
  if (attr->srq != nullptr) ++attr->srq->dependants;
  happensBefore(created);
  return 0;
}

void kp_qp_destroy(kp_qp* qp) {
  const Call call(Call::kMaySleep);
  call.require(kp_cm::find(qp->cm) == nullptr, "its identifier is still there");
  qp->dispatcher.stop();
  happensAfter(qp);
  --qp->device->dependants;
  if (qp->attr.srq != nullptr) --qp->attr.srq->dependants;
  delete qp;
}

uint32_t kp_qp_inline_limit(const kp_qp* qp) { return qp->attr.max_inline; }

uint32_t kp_qp_events(const kp_qp* qp) {
  const Call call(Call::kAtomic);
  return qp->events;
}

int kp_qp_set_error(kp_qp* qp) {
  const Call call(Call::kMaySleep);
  happensBefore(qp);
  enterError(*qp);
  return 0;
}

int kp_qp_query_error(kp_qp* qp, bool* in_error) {
  const Call call(Call::kMaySleep);
  *in_error = qp->state == kp_qp::kError;
  return 0;
}

int kp_qp_poll(kp_qp* qp) {
  constexpr int kBatch = 16;
  const Call call(Call::kMaySleep);
  call.require(qp->attr.cq_mode == KP_CQ_DIRECT, "the completion queue is not direct");
  call.require(!std::exchange(qp->polling, true), "two callers at once");
  int reaped = 0;
  while (reaped < kBatch && deliverOne(*qp)) ++reaped;
  qp->polling = false;
  return reaped;
}
