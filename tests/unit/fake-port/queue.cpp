// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// port_queue.h: posting, the slots that requests hold, and the delivery of completions.
#include <bit>

#include "krping/base/math.hpp"
#include "tests/unit/fake-port/objects.hpp"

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

void flush(kp_qp& qp) {
  if (fabric.faults.neverFlush) return;
  for (const Request& request : std::exchange(qp.requests, {}))
    complete(qp, {.cqe = request.wr.cqe, .status = KP_WC_WR_FLUSH_ERR},
             1 + std::exchange(qp.unreportedSlots, 0));
  for (const Receive& receive : std::exchange(qp.receives, {}))
    complete(qp, {.cqe = receive.cqe, .status = KP_WC_WR_FLUSH_ERR}, 0);
}

bool offered(u8 opcode) {
  const bool kernel = (fabric.features & KP_FEATURE_FAST_REG) != 0;
  switch (opcode) {
    case KP_OP_WRITE_WITH_IMM:
    case KP_OP_SEND_WITH_IMM: return !fabric.iwarp();
    case KP_OP_COMPARE_SWAP:
    case KP_OP_FETCH_ADD: return (fabric.device.capabilities & KP_CAP_ATOMICS) != 0;
    case KP_OP_READ_WITH_INV: return kernel && (fabric.device.capabilities & KP_CAP_READ_WITH_INV) != 0;
    case KP_OP_REG_MR: return kernel;
    case KP_OP_BIND_WINDOW: return (fabric.features & KP_FEATURE_WINDOWS) != 0;
    default: return opcode < KP_OP_RECV;
  }
}

int refuse(int code, const char* why) {
  violation(std::string("a post was refused: ") + why);
  return -code;
}

int postOne(kp_qp& qp, const kp_send_wr& wr) {
  const bool isRead = wr.opcode == KP_OP_READ || wr.opcode == KP_OP_READ_WITH_INV;
  const bool isLocal = wr.opcode >= KP_OP_LOCAL_INV;
  if (qp.state == kp_qp::kInit) return refuse(fabric.iwarp() ? ENOTCONN : EINVAL, "not connected yet");
  if (qp.sendSlotsHeld == qp.attr.send_depth) return refuse(ENOMEM, "the send queue is full");
  if (wr.cqe == nullptr) return refuse(EINVAL, "no cqe");
  if (!offered(wr.opcode)) return refuse(EINVAL, "the device lacks the opcode");

  Request request{.wr = wr, .sequence = qp.posted};
  if (!isLocal) {
    if (wr.num_sge > qp.attr.max_send_sge || (isRead && wr.num_sge > fabric.device.max_read_sge))
      return refuse(EINVAL, "too many SGEs");
    if (wr.sge_list == nullptr && wr.num_sge > 1) return refuse(EINVAL, "several SGEs without a list");
    if (isRead && fabric.iwarp() && wr.num_sge != 1) return refuse(EINVAL, "an iWARP READ takes one SGE");
    const kp_sge* sges = wr.sge_list != nullptr ? wr.sge_list : &wr.sge;
    request.sges.assign(sges, sges + wr.num_sge);
  }
  if ((wr.flags & KP_SEND_INLINE) != 0) {
    if (wr.opcode >= KP_OP_READ) return refuse(EINVAL, "only a SEND or a WRITE can be inline");
    for (const kp_sge& sge : request.sges) {
      const auto* data = std::bit_cast<const u8*>(sge.addr);
      request.inlineData.insert(request.inlineData.end(), data, data + sge.length);
    }
    if (request.inlineData.size() > qp.attr.max_inline) return refuse(EINVAL, "too much inline data");
  }
  if (wr.opcode == KP_OP_REG_MR || wr.opcode == KP_OP_BIND_WINDOW) request.region = wr.mr ? wr.mr->number : 0;
  if (wr.opcode == KP_OP_BIND_WINDOW) request.window = wr.mw->number;
  qp.requests.push_back(std::move(request));
  ++qp.posted;
  ++qp.sendSlotsHeld;
  return 0;
}

}  // namespace

namespace krping::fake {

void complete(kp_qp& qp, kp_wc wc, u32 sendSlots) {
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

int kp_srq_post(kp_srq* srq, const kp_recv_wr* wr) {
  const Call call(Call::kAtomic);
  if (call.fails()) return call.error(EINVAL);
  if (srq->receives.size() == srq->depth) return refuse(ENOMEM, "the shared receive queue is full");
  happensBefore(srq);
  srq->receives.push_back({wr->cqe, {wr->sge_list, wr->sge_list + wr->num_sge}});
  return 0;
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
      attr->max_recv_sge > limits.max_recv_sge || attr->max_inline > fabric.maxInline)
    return -EINVAL;
  auto* created = *qp = new kp_qp;
  created->device = device;
  created->attr = *attr;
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

int kp_qp_post_send(kp_qp* qp, const kp_send_wr* wrs, uint32_t count) {
  const Call call(Call::kAtomic);
  call.require(!std::exchange(qp->posting, true), "two callers at once");
  tick();
  qp->posting = false;
  happensBefore(qp);
  const bool fails = call.fails();
  int result = 0;
  for (u32 i = 0; i < (fails ? count / 2 : count) && result == 0; ++i) result = postOne(*qp, wrs[i]);
  qp->state == kp_qp::kError ? flush(*qp) : startWorking(*qp);
  return fails ? call.error(EINVAL) : result;
}

int kp_qp_post_recv(kp_qp* qp, const kp_recv_wr* wr) {
  const Call call(Call::kAtomic);
  if (call.fails()) return call.error(EINVAL);
  if (qp->attr.srq != nullptr) return refuse(EINVAL, "the queue pair has an SRQ");
  if (qp->receiveSlotsHeld == qp->attr.recv_depth) return refuse(ENOMEM, "the receive queue is full");
  if (wr->num_sge > qp->attr.max_recv_sge) return refuse(EINVAL, "too many SGEs");
  happensBefore(qp);
  qp->receives.push_back({wr->cqe, {wr->sge_list, wr->sge_list + wr->num_sge}});
  ++qp->receiveSlotsHeld;
  if (qp->state == kp_qp::kError) flush(*qp);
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
