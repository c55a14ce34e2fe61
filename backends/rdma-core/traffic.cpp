// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// qp.h: the hot path, which translates requests and completions.
#include <cstddef>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(sizeof(kp_sge) == sizeof(ibv_sge) && offsetof(kp_sge, lkey) == offsetof(ibv_sge, lkey));
static_assert(int{KP_SEND_FENCE} == IBV_SEND_FENCE && int{KP_SEND_SIGNALED} == IBV_SEND_SIGNALED &&
              int{KP_SEND_SOLICITED} == IBV_SEND_SOLICITED && int{KP_SEND_INLINE} == IBV_SEND_INLINE);
static_assert(int{KP_WC_RNR_RETRY_EXC_ERR} == IBV_WC_RNR_RETRY_EXC_ERR);

namespace {

constexpr int kPollBatch = 16;
// rxe gives user space the kernel's flag, which here would be about a checksum that RC does not have.
constexpr unsigned kKernelsWithInvalidate = IBV_WC_IP_CSUM_OK;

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

// Posts as many as one chain can hold, and counts those that are taken.
int postChain(kp_qp& qp, std::span<const kp_send_wr> requests) {
  const size_t most = std::min(requests.size(), qp.chain.size());
  uint32_t length = 0;
  for (; length < most && translate(requests[length], qp.chain[length]); ++length)
    qp.chain[length].next = qp.chain.data() + length + 1;
  if (length == 0) return -EOPNOTSUPP;
  qp.chain[length - 1].next = nullptr;

  ibv_send_wr* refused = nullptr;
  const int result = verbResult(ibv_post_send(qp.qp.get(), qp.chain.data(), &refused));
  if (result == 0)
    qp.taken += length;
  else if (refused != nullptr)  // rxe and siw name none if it is the doorbell that fails
    qp.taken += std::min<size_t>(refused - qp.chain.data(), length - 1);
  return result;
}

// Type 1 has a verb of its own, which picks the key. With type 2, keeping the key up to date is left to us.
int bindWindow(kp_qp& qp, const kp_send_wr& wr) {
  ibv_mw* window = wr.mw->mw.get();
  ibv_mw_bind bind{reinterpret_cast<uintptr_t>(wr.cqe),
                   wr.flags,
                   {wr.mr->mr.get(), wr.remote_addr, wr.sge.length, wr.access}};
  if (window->type == IBV_MW_TYPE_1) {
    if (const int result = ibv_bind_mw(qp.qp.get(), window, &bind)) return verbResult(result);
    return window->rkey == wr.rkey ? 0 : -EPROTO;
  }
  ibv_send_wr request{.wr_id = bind.wr_id,
                      .opcode = IBV_WR_BIND_MW,
                      .send_flags = wr.flags,
                      .bind_mw = {window, wr.rkey, bind.bind_info}};
  ibv_send_wr* refused = nullptr;
  if (const int result = ibv_post_send(qp.qp.get(), &request, &refused)) return verbResult(result);
  window->rkey = wr.rkey;
  return 0;
}

kp_opcode opcodeOf(ibv_wc_opcode opcode) {
  switch (opcode) {
    case IBV_WC_SEND: return KP_OP_SEND;
    case IBV_WC_RDMA_WRITE: return KP_OP_WRITE;
    case IBV_WC_RDMA_READ: return KP_OP_READ;
    case IBV_WC_COMP_SWAP: return KP_OP_COMPARE_SWAP;
    case IBV_WC_FETCH_ADD: return KP_OP_FETCH_ADD;
    case IBV_WC_BIND_MW: return KP_OP_BIND_MW;
    case IBV_WC_LOCAL_INV: return KP_OP_LOCAL_INV;
    case IBV_WC_RECV: return KP_OP_RECV;
    case IBV_WC_RECV_RDMA_WITH_IMM: return KP_OP_RECV_WRITE_IMM;
    default: return KP_OP_UNKNOWN;
  }
}

void deliver(const kp_qp& qp, const ibv_wc& wc, uint64_t timestamp) {
  kp_wc out{.cqe = reinterpret_cast<kp_cqe*>(wc.wr_id),
            .status = wc.status,
            .vendor_error = wc.vendor_err,
            .timestamp = timestamp};
  if (wc.status == IBV_WC_SUCCESS) {
    out.opcode = opcodeOf(wc.opcode);
    out.byte_length = wc.byte_len;
    if ((wc.wc_flags & IBV_WC_WITH_IMM) != 0) {
      out.flags = KP_WC_WITH_IMM;
      out.immediate = be32toh(wc.imm_data);
    } else if ((wc.wc_flags & (IBV_WC_WITH_INV | kKernelsWithInvalidate)) != 0) {
      out.flags = KP_WC_WITH_INVALIDATE | ((wc.wc_flags & IBV_WC_WITH_INV) == 0 ? KP_WC_WRONG_FLAG : 0);
      out.immediate = wc.invalidated_rkey;
    }
  }
  if (wc.qp_num != qp.qp->qp_num) out.flags |= KP_WC_WRONG_QP;
  qp.attr.on_completion(qp.attr.context, &out);
}

// The queue is locked from the start of a poll to its end, so the callbacks wait until after that.
int pollStamped(const kp_qp& qp) {
  ibv_cq_ex* cq = qp.stampedCq;
  std::array<ibv_wc, kPollBatch> batch;
  std::array<uint64_t, kPollBatch> timestamps{};
  ibv_poll_cq_attr none{};
  if (ibv_start_poll(cq, &none) != 0) return 0;
  int count = 0;
  do {
    ibv_wc& wc = batch[count] = {.wr_id = cq->wr_id, .status = cq->status, .qp_num = ibv_wc_read_qp_num(cq)};
    if (wc.status == IBV_WC_SUCCESS) {
      wc.opcode = ibv_wc_read_opcode(cq);
      wc.wc_flags = ibv_wc_read_wc_flags(cq);
      wc.byte_len = ibv_wc_read_byte_len(cq);
      if ((wc.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV)) != 0) wc.imm_data = ibv_wc_read_imm_data(cq);
      timestamps[count] = ibv_wc_read_completion_ts(cq);
    } else {
      wc.vendor_err = ibv_wc_read_vendor_err(cq);
    }
  } while (++count < kPollBatch && ibv_next_poll(cq) == 0);
  ibv_end_poll(cq);
  for (int i = 0; i < count; ++i) deliver(qp, batch[i], timestamps[i]);
  return count;
}

ibv_recv_wr translate(const kp_recv_wr& wr) {
  return {.wr_id = reinterpret_cast<uintptr_t>(wr.cqe),
          .sg_list = asVerbs(wr.sge_list),
          .num_sge = static_cast<int>(wr.num_sge)};
}

}  // namespace

// The library words this one differently from the kernel, and a report should not depend on its backend.
const char* kp_status_name(uint32_t status) {
  return status == KP_WC_WR_FLUSH_ERR ? "WR flushed" : ibv_wc_status_str(static_cast<ibv_wc_status>(status));
}

int kp_qp_post_send(kp_qp* qp, const kp_send_wr* wrs, uint32_t count) {
  qp->taken = 0;
  if (qp->initiator) return qp->initiator->post({wrs, count});  // all or none
  while (qp->taken < count) {
    const std::span rest(wrs + qp->taken, wrs + count);
    if (rest[0].opcode != KP_OP_BIND_MW) {
      if (const int result = postChain(*qp, rest)) return result;
    } else {
      if (const int result = bindWindow(*qp, rest[0])) return result;
      ++qp->taken;
    }
  }
  return 0;
}

uint32_t kp_qp_taken(const kp_qp* qp) { return qp->taken; }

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

int kp_qp_poll(kp_qp* qp) {
  if (qp->stampedCq != nullptr) return pollStamped(*qp);
  std::array<ibv_wc, kPollBatch> batch;
  const int count = ibv_poll_cq(qp->cq.get(), kPollBatch, batch.data());
  for (int i = 0; i < count; ++i) deliver(*qp, batch[i], 0);
  return std::max(count, 0);
}
