// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The engine's work requests in rdma-core's form.
#include <cstddef>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(sizeof(kp_sge) == sizeof(ibv_sge) && offsetof(kp_sge, lkey) == offsetof(ibv_sge, lkey));
static_assert(int{KP_SEND_FENCE} == IBV_SEND_FENCE && int{KP_SEND_SIGNALED} == IBV_SEND_SIGNALED &&
              int{KP_SEND_SOLICITED} == IBV_SEND_SOLICITED && int{KP_SEND_INLINE} == IBV_SEND_INLINE);

namespace {

ibv_sge* asVerbs(const kp_sge* sges) { return reinterpret_cast<ibv_sge*>(const_cast<kp_sge*>(sges)); }

// False for a binding, and for what user space cannot post.
bool translate(const kp_send_wr& wr, ibv_send_wr& out) {
  out.wr_id = reinterpret_cast<uintptr_t>(wr.cqe);
  out.sg_list = asVerbs(wr.sge_list != nullptr ? wr.sge_list : &wr.sge);
  out.num_sge = wr.num_sge;
  out.send_flags = wr.flags;
  out.imm_data = htobe32(wr.immediate);
  out.wr.rdma = {wr.remote_addr, wr.rkey};
  switch (wr.opcode) {
    case KP_OP_WRITE: out.opcode = IBV_WR_RDMA_WRITE; return true;
    case KP_OP_WRITE_WITH_IMM: out.opcode = IBV_WR_RDMA_WRITE_WITH_IMM; return true;
    case KP_OP_SEND: out.opcode = IBV_WR_SEND; return true;
    case KP_OP_SEND_WITH_IMM: out.opcode = IBV_WR_SEND_WITH_IMM; return true;
    case KP_OP_READ: out.opcode = IBV_WR_RDMA_READ; return true;
    case KP_OP_SEND_WITH_INV:
    case KP_OP_LOCAL_INV:
      out.opcode = wr.opcode == KP_OP_LOCAL_INV ? IBV_WR_LOCAL_INV : IBV_WR_SEND_WITH_INV;
      out.invalidate_rkey = wr.rkey;
      return true;
    case KP_OP_COMPARE_SWAP:
    case KP_OP_FETCH_ADD:
      out.opcode = wr.opcode == KP_OP_FETCH_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
      out.wr.atomic = {wr.remote_addr, wr.compare_add, wr.swap, wr.rkey};
      return true;
    default: return false;
  }
}

// Providers follow the handle without looking.
bool address(std::span<const kp_send_wr> datagrams, ibv_send_wr* chain) {
  for (const kp_send_wr& wr : datagrams) {
    if (wr.ud.ah == nullptr) return false;
    (chain++)->wr.ud = {reinterpret_cast<ibv_ah*>(wr.ud.ah), wr.ud.qp_number, wr.ud.qkey};
  }
  return true;
}

// rxe and siw name none if it is the doorbell that fails.
uint32_t placeOf(const ibv_send_wr* refused, const ibv_send_wr* chain, uint32_t length) {
  return refused != nullptr ? std::min<size_t>(refused - chain, length - 1) : 0;
}

// Posts as many as one chain can hold, and counts those that are taken.
int postChain(kp_qp& qp, std::span<const kp_send_wr> requests) {
  const size_t most = std::min(requests.size(), qp.chain.size());
  uint32_t length = 0;
  for (; length < most && translate(requests[length], qp.chain[length]); ++length)
    qp.chain[length].next = qp.chain.data() + length + 1;
  if (length == 0) return -EOPNOTSUPP;
  qp.chain[length - 1].next = nullptr;
  if (qp.attr.type == KP_QP_UD && !address(requests.first(length), qp.chain.data())) return -EINVAL;

  ibv_send_wr* refused = nullptr;
  const int result = verbResult(ibv_post_send(qp.qp.get(), qp.chain.data(), &refused));
  qp.lastPosted = qp.chain.data();
  qp.taken += result == 0 ? length : placeOf(refused, qp.chain.data(), length);
  return result;
}

// Type 1 has a verb of its own, which picks the key. With type 2, keeping the key up to date is left to us.
int bindMw(kp_qp& qp, const kp_send_wr& wr) {
  ibv_mw* mw = wr.mw->mw.get();
  ibv_mw_bind bind{reinterpret_cast<uintptr_t>(wr.cqe),
                   wr.flags,
                   {wr.mr->mr.get(), wr.remote_addr, wr.sge.length, wr.access}};
  if (mw->type == IBV_MW_TYPE_1) {
    if (const int result = ibv_bind_mw(qp.qp.get(), mw, &bind)) return verbResult(result);
    return mw->rkey == wr.rkey ? 0 : -EPROTO;
  }
  ibv_send_wr request{.wr_id = bind.wr_id,
                      .opcode = IBV_WR_BIND_MW,
                      .send_flags = wr.flags,
                      .bind_mw = {mw, wr.rkey, bind.bind_info}};
  ibv_send_wr* refused = nullptr;
  if (const int result = ibv_post_send(qp.qp.get(), &request, &refused)) return verbResult(result);
  mw->rkey = wr.rkey;
  return 0;
}

ibv_recv_wr translate(const kp_recv_wr& wr) {
  return {.wr_id = reinterpret_cast<uintptr_t>(wr.cqe),
          .sg_list = asVerbs(wr.sge_list),
          .num_sge = static_cast<int>(wr.num_sge)};
}

template <class Queue>
int postReceives(int (*post)(Queue*, ibv_recv_wr*, ibv_recv_wr**), Queue* queue,
                 std::span<const kp_recv_wr> wrs, uint32_t& taken) {
  std::array<ibv_recv_wr, KP_LONGEST_RECV_CHAIN> chain;
  if (wrs.empty() || wrs.size() > chain.size()) return -E2BIG;
  for (size_t i = 0; i < wrs.size(); ++i) {
    chain[i] = translate(wrs[i]);
    chain[i].next = i + 1 < wrs.size() ? &chain[i + 1] : nullptr;
  }
  ibv_recv_wr* refused = nullptr;
  const int result = verbResult(post(queue, chain.data(), &refused));
  taken = result != 0 && refused != nullptr ? refused - chain.data() : 0;
  return result;
}

}  // namespace

int kp_qp_post_send(kp_qp* qp, const kp_send_wr* wrs, uint32_t count) {
  qp->taken = 0;
  if (qp->initiator) return qp->initiator->post({wrs, count});  // all or none
  while (qp->taken < count) {
    const std::span rest(wrs + qp->taken, wrs + count);
    if (rest[0].opcode != KP_OP_BIND_MW) {
      if (const int result = postChain(*qp, rest)) return result;
    } else {
      if (const int result = bindMw(*qp, rest[0])) return result;
      ++qp->taken;
    }
  }
  return 0;
}

int kp_qp_stage_send(kp_qp* qp, const kp_send_wr* wr) {
  for (ibv_send_wr& copy : qp->repeats) {
    if (!translate(*wr, copy)) return -EOPNOTSUPP;
    if (qp->attr.type == KP_QP_UD && !address({wr, 1}, &copy)) return -EINVAL;
    copy.next = &copy + 1;
  }
  qp->repeats.back().next = nullptr;
  qp->stagedId = qp->repeats.back().wr_id;
  qp->stagedFlags = wr->flags;
  return 0;
}

int kp_qp_repeat_send(kp_qp* qp, uint32_t count, kp_cqe* signal) {
  ibv_send_wr& last = qp->repeats.back();
  last.wr_id = signal != nullptr ? reinterpret_cast<uintptr_t>(signal) : qp->stagedId;
  last.send_flags = signal != nullptr ? qp->stagedFlags | IBV_SEND_SIGNALED : qp->stagedFlags;
  ibv_send_wr* first = &last + 1 - count;
  qp->lastPosted = first;
  ibv_send_wr* refused = nullptr;
  const int result = ibv_post_send(qp->qp.get(), first, &refused);
  if (result == 0) [[likely]]
    return 0;
  qp->taken = placeOf(refused, qp->lastPosted, qp->repeats.data() + qp->repeats.size() - qp->lastPosted);
  return verbResult(result);
}

uint32_t kp_qp_taken(const kp_qp* qp) { return qp->taken; }

bool kp_qp_recall(const kp_qp* qp, uint32_t place, kp_send_wr* wr) {
  const ibv_send_wr* found = qp->lastPosted;
  while (found != nullptr && place-- > 0) found = found->next;
  if (found == nullptr || found->wr_id == 0) return false;

  *wr = {.flags = static_cast<uint8_t>(found->send_flags)};
  for (ibv_send_wr same{}; wr->opcode < KP_OP_LOCAL_INV; ++wr->opcode)
    if (translate(*wr, same) && same.opcode == found->opcode) break;
  const bool atomic = wr->opcode == KP_OP_COMPARE_SWAP || wr->opcode == KP_OP_FETCH_ADD;
  wr->remote_addr = found->wr.rdma.remote_addr;
  wr->rkey = atomic ? found->wr.atomic.rkey : found->wr.rdma.rkey;
  return true;
}

int kp_qp_post_recv(kp_qp* qp, const kp_recv_wr* wr) {
  ibv_recv_wr request = translate(*wr);
  ibv_recv_wr* refused = nullptr;
  return verbResult(ibv_post_recv(qp->qp.get(), &request, &refused));
}

int kp_srq_post(kp_srq* srq, const kp_recv_wr* wr) {
  ibv_recv_wr request = translate(*wr);
  ibv_recv_wr* refused = nullptr;
  return verbResult(ibv_post_srq_recv(srq->srq.get(), &request, &refused));
}

int kp_qp_post_recv_chain(kp_qp* qp, const kp_recv_wr* wrs, uint32_t count, uint32_t* taken) {
  return postReceives(ibv_post_recv, qp->qp.get(), {wrs, count}, *taken);
}

int kp_srq_post_chain(kp_srq* srq, const kp_recv_wr* wrs, uint32_t count, uint32_t* taken) {
  return postReceives(ibv_post_srq_recv, srq->srq.get(), {wrs, count}, *taken);
}
