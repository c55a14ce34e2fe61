// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// CQs, and the delivery of completions.
#include "krping/base/math.hpp"
#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

bool deliverCompletion(kp_cq& cq) {
  if (cq.completions.empty()) return false;
  const Completion next = cq.completions.front();
  cq.completions.pop_front();
  if (kp_qp* qp = kp_qp::find(next.qp)) {
    qp->sendSlotsHeld -= next.sendSlots;
    if (next.sendSlots == 0 && qp->attr.srq == nullptr) --qp->receiveSlotsHeld;
    if (qp->attr.srq != nullptr) happensAfter(qp->attr.srq);
  }
  const auto callback = cq.attr.on_completion;
  void* const argument = cq.attr.context;
  if (cq.attr.mode < KP_CQ_DIRECT) cq.cpuTime += fabric.reapingTime;
  context().inCompletion = true;
  {
    const Upcall upcall(&cq);
    callback(argument, &next.wc);
  }
  context().inCompletion = false;
  return true;
}

}  // namespace

void krping::fake::ringDoorbell(const kp_qp& qp) {
  happensBefore(qp.attr.send_cq);
  if (qp.attr.recv_cq != qp.attr.send_cq) happensBefore(qp.attr.recv_cq);
}

void krping::fake::complete(kp_qp& qp, kp_wc wc, u32 sendSlots, bool solicited) {
  if (fabric.dead()) return;
  kp_cq& cq = sendSlots != 0 ? *qp.attr.send_cq : *qp.attr.recv_cq;
  wc.qp_id = qp.number;
  if (wc.status != KP_WC_SUCCESS) {  // nothing else may be trusted
    wc.opcode = KP_OP_UNKNOWN;
    wc.byte_length = 0xdeadbeef;
  } else if (cq.attr.timestamps) {
    wc.timestamp =
        static_cast<u64>(u128{now()} * fabric.device.clock_khz / kMillisecond) & fabric.device.timestamp_mask;
  }
  if (fabric.faults.onCompletion && !fabric.faults.onCompletion(wc)) {
    qp.unreportedSlots += sendSlots;
    return;
  }
  if (cq.completions.size() == cq.attr.entries) {
    cq.events |= 1U << KP_EVENT_CQ_ERR;
    cq.device->events |= 1U << KP_EVENT_CQ_ERR;
    if (cq.attr.mode != KP_CQ_RAW) violation("a CQ overflowed");
    return;
  }
  cq.completions.push_back({wc, qp.number, sendSlots});
  noteActivity();
  if ((cq.armed & (solicited || wc.status != KP_WC_SUCCESS ? ~0U : u32{KP_CQ_NEXT_COMP})) != 0) {
    cq.armed = 0;
    ++cq.notifications;
  }
  if (cq.attr.mode >= KP_CQ_DIRECT) return;
  cq.later(jitter(kMicrosecond), [](kp_cq& interrupted) {
    if (interrupted.completions.empty()) return;
    interrupted.dispatcher.start("completions", [&interrupted] { return deliverCompletion(interrupted); });
  });
}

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

int kp_cq_create(kp_device* device, const kp_cq_attr* attr, kp_cq** cq) {
  const Call call(Call::kMaySleep);
  call.require(attr->vector < device->info().completion_vectors, "no such completion vector");
  call.require(!attr->timestamps || (fabric.device.capabilities & KP_CAP_TIMESTAMPS) != 0,
               "the device has no clock");
  if (call.fails()) return call.error(ENOMEM);
  if (attr->entries > device->info().max_cqe) return -EINVAL;
  auto* created = *cq = new kp_cq;
  created->device = device;
  created->attr = *attr;
  fabric.vectors.push_back(attr->vector);
  if (attr->pooled) created->attr.context = nullptr;
  ++device->dependants;
  happensBefore(created);
  return 0;
}

void kp_cq_destroy(kp_cq* cq) {
  const Call call(Call::kMaySleep);
  call.require(cq->dependants == 0, "a QP still uses it");
  cq->dispatcher.stop();
  happensAfter(cq);
  --cq->device->dependants;
  delete cq;
}

uint32_t kp_cq_events(const kp_cq* cq) {
  const Call call(Call::kAtomic);
  return cq->events;
}

int kp_cq_poll(kp_cq* cq) { return kp_cq_poll_some(cq, KP_CQ_LONGEST_POLL); }

int kp_cq_poll_some(kp_cq* cq, uint32_t most) {
  const Call call(Call::kMaySleep);
  call.require(cq->attr.mode >= KP_CQ_DIRECT, "the CQ is not direct");
  call.require(!std::exchange(cq->polling, true), "two callers at once");
  int reaped = 0;
  while (std::cmp_less(reaped, most) && deliverCompletion(*cq)) ++reaped;
  cq->polling = false;
  return reaped;
}

uint64_t kp_cq_cpu_ns(const kp_cq* cq) {
  const Call call(Call::kAtomic);
  return cq->cpuTime;
}

uint32_t kp_cq_capacity(const kp_cq* cq) { return cq->attr.entries; }

int kp_cq_resize(kp_cq* cq, uint32_t entries) {
  const Call call(Call::kMaySleep);
  if (entries < cq->completions.size() || entries > cq->device->info().max_cqe) return -EINVAL;
  cq->attr.entries = entries;
  return 0;
}

int kp_cq_moderate(kp_cq*, uint16_t, uint16_t) { return 0; }

int kp_cq_arm(kp_cq* cq, uint32_t how) {
  const Call call(Call::kAtomic);
  call.require(cq->attr.mode == KP_CQ_RAW, "the CQ is not raw");
  cq->armed |= how & (KP_CQ_SOLICITED | KP_CQ_NEXT_COMP);
  return (how & KP_CQ_REPORT_MISSED_EVENTS) != 0 && !cq->completions.empty() ? 1 : 0;
}

uint32_t kp_cq_notifications(kp_cq* cq) {
  const Call call(Call::kMaySleep);
  return cq->notifications;
}
