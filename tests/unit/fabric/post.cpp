// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// qp.h: what a driver makes of a request before the device has it.
#include <algorithm>
#include <bit>

#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

bool offered(const kp_qp& qp, u8 opcode) {
  const bool kernel = (fabric.features & KP_FEATURE_FAST_REG) != 0;
  const auto can = [&](kp_capability capability) {
    return (qp.device->info().capabilities & capability) != 0;
  };
  switch (opcode) {
    case KP_OP_WRITE_WITH_IMM:
    case KP_OP_SEND_WITH_IMM: return !fabric.iwarp();
    case KP_OP_COMPARE_SWAP:
    case KP_OP_FETCH_ADD: return can(KP_CAP_ATOMICS);
    case KP_OP_READ_WITH_INV: return kernel && can(KP_CAP_READ_WITH_INV);
    case KP_OP_SEND_WITH_INV:
    case KP_OP_LOCAL_INV: return !kernel || can(KP_CAP_FAST_REG);
    case KP_OP_REG_MR: return kernel && can(KP_CAP_FAST_REG);
    case KP_OP_BIND_MW: return (fabric.features & KP_FEATURE_MW) != 0;
    default: return opcode < KP_OP_RECV;
  }
}

bool carries(kp_qp_type type, u8 opcode) {
  if (type == KP_QP_UD) return opcode == KP_OP_SEND || opcode == KP_OP_SEND_WITH_IMM;
  return type == KP_QP_RC || (!fetches(opcode) && opcode != KP_OP_SEND_WITH_INV);
}

// For what no test should post unless it means to.
int refuse(int code, const char* why) {
  violation(std::string("a post was refused: ") + why);
  return -code;
}

std::vector<kp_sge> copyList(const kp_sge* first, u32 count, bool emptyIs2GiB) {
  std::vector<kp_sge> sges(first, first + count);
  for (kp_sge& sge : sges)
    if (sge.length == 0 && emptyIs2GiB) sge.length = 1U << 31;
  return sges;
}

int takePayload(const kp_qp& qp, Request& request) {
  const kp_send_wr& wr = request.wr;
  const bool isRead = wr.opcode == KP_OP_READ || wr.opcode == KP_OP_READ_WITH_INV;
  const bool isInline = (wr.flags & KP_SEND_INLINE) != 0;
  if (wr.num_sge > qp.attr.max_send_sge || (isRead && wr.num_sge > qp.device->info().max_read_sge))
    return refuse(EINVAL, "too many SGEs");
  if (wr.sge_list == nullptr && wr.num_sge > 1) return refuse(EINVAL, "several SGEs without a list");
  if (isRead && fabric.iwarp() && wr.num_sge != 1) return refuse(EINVAL, "an iWARP READ takes one SGE");
  if (isRead && fabric.defects.readNeedsOneSge && wr.num_sge != 1) return -EINVAL;
  request.sges = copyList(wr.sge_list != nullptr ? wr.sge_list : &wr.sge, wr.num_sge,
                          fabric.habits.emptySendSgeIs2GiB && !isInline);
  if (!isInline) return 0;

  if (wr.opcode >= KP_OP_READ) return refuse(EINVAL, "only a SEND or a WRITE can be inline");
  for (const kp_sge& sge : std::exchange(request.sges, {})) {
    const auto* data = std::bit_cast<const u8*>(sge.addr);
    request.inlineData.insert(request.inlineData.end(), data, data + sge.length);
  }
  if (request.inlineData.size() > qp.attr.max_inline) return refuse(EINVAL, "too much inline data");
  if (fabric.defects.inlineCarriesNothing) request.inlineData.clear();
  return 0;
}

int takeKeyChange(Request& request) {
  const kp_send_wr& wr = request.wr;
  if (wr.opcode == KP_OP_LOCAL_INV) return fabric.defects.refusesLocalInvalidation ? -EINVAL : 0;
  request.mr = wr.mr != nullptr ? wr.mr->number : 0;
  if (wr.opcode == KP_OP_BIND_MW) {
    request.mw = wr.mw->number;
  } else if (!std::exchange(wr.mr->freshlyMapped, false)) {
    violation("a mapping is registered for the second time");
  } else if (static_cast<u8>(wr.rkey) != wr.mr->nextTag) {
    violation("an MR is registered under a key that it was not given");
  }
  return 0;
}

std::optional<Place> reachAll(const kp_qp& qp, const Request& request) {
  Place all;
  for (const kp_sge& sge : request.sges) {
    const auto piece =
        reach(qp, sge.lkey, sge.addr, sge.length, fetches(request.wr.opcode) ? KP_ACCESS_LOCAL_WRITE : 0);
    if (!piece) return std::nullopt;
    all.runs.insert(all.runs.end(), piece->runs.begin(), piece->runs.end());
  }
  return all;
}

bool keysWillChange(const kp_qp& qp) {
  return std::ranges::any_of(qp.requests, [](const Request& request) {
    return request.wr.opcode >= KP_OP_LOCAL_INV && !request.actedAtThePost && !request.status;
  });
}

// The QP lives on after such a refusal.
bool passesEarlyCheck(const kp_qp& qp, Request& request) {
  const kp_send_wr& wr = request.wr;
  const bool hasty = fabric.defects.changesKeysAtThePost;
  if (wr.opcode < KP_OP_LOCAL_INV) {
    if (!hasty && (keysWillChange(qp) || qp.state == KP_QPS_ERR)) return true;
    request.pinned = reachAll(qp, request);
    return request.pinned.has_value();
  }
  const bool waits = (wr.flags & KP_SEND_FENCE) != 0 || keysWillChange(qp);
  request.actedAtThePost =
      hasty ? wr.opcode == KP_OP_REG_MR || !waits : qp.requests.empty() && qp.state == KP_QPS_RTS;
  return !request.actedAtThePost || executeLocally(qp, request) == KP_WC_SUCCESS;
}

int postOne(kp_qp& qp, const kp_send_wr& wr) {
  if (fabric.dead()) return -EIO;
  if (qp.state < KP_QPS_RTS) return refuse(fabric.iwarp() ? ENOTCONN : EINVAL, "not connected yet");
  if (qp.sendSlotsHeld == std::max(qp.attr.send_depth, fabric.habits.leastSendDepth))
    return refuse(ENOMEM, "the send queue is full");
  if (wr.cqe == nullptr) return refuse(EINVAL, "no cqe");
  if (!offered(qp, wr.opcode)) return refuse(EINVAL, "the device lacks the opcode");
  if (!carries(qp.attr.type, wr.opcode)) return refuse(EINVAL, "the transport lacks the opcode");
  if (qp.attr.type == KP_QP_UD && wr.ud.ah == nullptr) return refuse(EINVAL, "no AH");

  Request request{.wr = wr, .sequence = qp.posted};
  if (const int error = wr.opcode < KP_OP_LOCAL_INV ? takePayload(qp, request) : takeKeyChange(request))
    return error;
  if (fabric.habits.checksKeysAtThePost && !passesEarlyCheck(qp, request)) return -EINVAL;
  if (fabric.defects.dropsRdmaFences && (isWrite(wr.opcode) || fetches(wr.opcode)))
    request.wr.flags &= ~KP_SEND_FENCE;
  qp.requests.push_back(std::move(request));
  ++qp.posted;
  ++qp.sendSlotsHeld;
  return 0;
}

void flushLatePosts(kp_qp& qp) {
  if (!fabric.defects.flushesNoLatePosts) flush(qp);
}

Receive receiveOf(const kp_recv_wr& wr) {
  return {wr.cqe, copyList(wr.sge_list, wr.num_sge, fabric.habits.emptyReceiveSgeIs2GiB)};
}

template <class Queue>
int postEach(int (*post)(Queue*, const kp_recv_wr*), Queue* queue, std::span<const kp_recv_wr> wrs,
             u32& taken) {
  for (taken = 0; taken < wrs.size(); ++taken)
    if (const int result = post(queue, &wrs[taken])) return result;
  return 0;
}

}  // namespace

int kp_qp_post_send(kp_qp* qp, const kp_send_wr* wrs, uint32_t count) {
  const Call call(Call::kAtomic);
  call.require(!std::exchange(qp->posting, true), "two callers at once");
  tick();
  qp->posting = false;
  ringDoorbell(*qp);
  const bool fails = call.fails();
  qp->lastChain.assign(wrs, wrs + count);
  int result = 0;
  for (qp->taken = 0; qp->taken < (fails ? count / 2 : count); ++qp->taken)
    if (result = postOne(*qp, wrs[qp->taken]); result != 0) break;
  if (qp->state == KP_QPS_SQE) flushSends(*qp);
  qp->state == KP_QPS_ERR ? flushLatePosts(*qp) : startWorking(*qp);
  return fails ? call.error(EINVAL) : result;
}

int kp_qp_stage_send(kp_qp* qp, const kp_send_wr* wr) {
  const Call call(Call::kAtomic);
  call.require(qp->attr.repeats != 0 && (wr->flags & KP_SEND_SIGNALED) == 0,
               "no repeats, or it is signalled");
  qp->staged = *wr;
  return 0;
}

int kp_qp_repeat_send(kp_qp* qp, uint32_t count, kp_cqe* signal) {
  const Call call(Call::kAtomic);
  call.require(count >= 1 && count <= qp->attr.repeats, "the QP has no room for so many");
  std::vector<kp_send_wr> chain(count, qp->staged);
  if (signal != nullptr) {
    chain.back().cqe = signal;
    chain.back().flags |= KP_SEND_SIGNALED;
  }
  return kp_qp_post_send(qp, chain.data(), count);
}

uint32_t kp_qp_taken(const kp_qp* qp) {
  const Call call(Call::kAtomic);
  return qp->taken;
}

int kp_qp_post_recv(kp_qp* qp, const kp_recv_wr* wr) {
  const Call call(Call::kAtomic);
  if (call.fails()) return call.error(EINVAL);
  if (fabric.dead()) return -EIO;
  if (qp->state == KP_QPS_RESET) return refuse(EINVAL, "the QP is in RESET");
  if (qp->attr.srq != nullptr) return refuse(EINVAL, "the queue pair has an SRQ");
  if (wr->num_sge > qp->attr.max_recv_sge) return refuse(EINVAL, "too many SGEs");
  if (qp->receiveSlotsHeld == qp->attr.recv_depth) {
    if (!fabric.defects.overfillsReceiveQueue) return refuse(ENOMEM, "the receive queue is full");
    qp->receives.pop_front();
    --qp->receiveSlotsHeld;
  }
  ringDoorbell(*qp);
  qp->receives.push_back(receiveOf(*wr));
  ++qp->receiveSlotsHeld;
  if (qp->state == KP_QPS_ERR) flushLatePosts(*qp);
  return 0;
}

int kp_srq_post(kp_srq* srq, const kp_recv_wr* wr) {
  const Call call(Call::kAtomic);
  if (call.fails()) return call.error(EINVAL);
  if (fabric.dead()) return -EIO;
  if (srq->receives.size() == srq->attr.max_wr) return refuse(ENOMEM, "the shared receive queue is full");
  if (wr->num_sge > srq->attr.max_sge) return refuse(EINVAL, "too many SGEs");
  happensBefore(srq);
  srq->receives.push_back(receiveOf(*wr));
  return 0;
}

int kp_qp_post_recv_chain(kp_qp* qp, const kp_recv_wr* wrs, uint32_t count, uint32_t* taken) {
  return postEach(kp_qp_post_recv, qp, {wrs, count}, *taken);
}

int kp_srq_post_chain(kp_srq* srq, const kp_recv_wr* wrs, uint32_t count, uint32_t* taken) {
  return postEach(kp_srq_post, srq, {wrs, count}, *taken);
}

bool kp_qp_recall(const kp_qp* qp, uint32_t place, kp_send_wr* wr) {
  const Call call(Call::kAtomic);
  if (place >= qp->lastChain.size()) return false;
  const kp_send_wr& posted = qp->lastChain[place];
  *wr = {
      .opcode = posted.opcode, .flags = posted.flags, .rkey = posted.rkey, .remote_addr = posted.remote_addr};
  return true;
}
