// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Carries out each request as it is posted, and says when an adapter would have finished it.
#include <algorithm>
#include <cstring>

#include "tests/mlx5/double.hpp"

using namespace krping::mlx5;

namespace {

constexpr size_t kLongestScattered = 32;

// False if a receive was bad.
bool deliverMessages(Qp& qp) {
  for (; !qp.early.empty() && !qp.receives.empty(); qp.early.pop_front(), qp.receives.pop_front()) {
    const auto [id, sge] = qp.receives.front();
    const auto& [message, key] = qp.early.front();
    char* target = qp.scatters && message.size() <= kLongestScattered
                       ? reinterpret_cast<char*>(sge.addr)
                       : reachRegion(qp, sge.lkey, sge.addr, sge.length, IBV_ACCESS_LOCAL_WRITE);
    ibv_wc wc{.wr_id = id, .opcode = IBV_WC_RECV, .invalidated_rkey = key, .qp_num = qp.qp_base.qp_num};
    if (target != nullptr && (key == 0 || invalidateWindow(key))) {
      wc.byte_len = message.copy(target, sge.length);
      wc.wc_flags = key != 0 ? IBV_WC_WITH_INV : 0;
    } else {
      wc.status = IBV_WC_LOC_PROT_ERR;
      qp.qp_base.state = IBV_QPS_ERR;
    }
    complete(qp.qp_base.recv_cq, wc);
  }
  return qp.qp_base.state != IBV_QPS_ERR;
}

ibv_wc_status touchRemote(Qp& peer, const Transfer& transfer, char* local, uint32_t length) {
  const unsigned access = transfer.opcode == IBV_WR_RDMA_WRITE  ? IBV_ACCESS_REMOTE_WRITE
                          : transfer.opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ
                                                                : IBV_ACCESS_REMOTE_ATOMIC;
  if ((peer.access & access) == 0) return IBV_WC_REM_ACCESS_ERR;
  if (length == 0) return IBV_WC_SUCCESS;  // its key is not looked at
  char* remote = reachRegion(peer, transfer.rkey, transfer.remoteAddress, length, access);
  if (remote == nullptr) remote = reachWindow(peer, transfer.rkey, transfer.remoteAddress, length, access);
  if (remote == nullptr) return IBV_WC_REM_ACCESS_ERR;
  const bool writes = access == IBV_ACCESS_REMOTE_WRITE;
  std::memcpy(writes ? remote : local, writes ? local : remote, length);
  if (access == IBV_ACCESS_REMOTE_ATOMIC) *reinterpret_cast<uint64_t*>(remote) += transfer.addend;
  return IBV_WC_SUCCESS;
}

bool awaitsData(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

ibv_wc_status move(Qp& qp, Qp* peer, const Transfer& transfer) {
  const bool reads = awaitsData(transfer.opcode);
  const ibv_sge sge = transfer.local.value();
  const bool isInline = (transfer.flags & IBV_SEND_INLINE) != 0;
  if (isInline && (reads || sge.length > qp.maxInline))
    return refuse("too much inline data"), IBV_WC_LOC_LEN_ERR;
  adapter.inlineRequests += isInline ? 1 : 0;
  char* local = isInline
                    ? reinterpret_cast<char*>(sge.addr)
                    : reachRegion(qp, sge.lkey, sge.addr, sge.length, reads ? IBV_ACCESS_LOCAL_WRITE : 0);
  if (qp.qp_base.state == IBV_QPS_ERR) return IBV_WC_WR_FLUSH_ERR;
  if (local == nullptr && sge.length != 0) return IBV_WC_LOC_PROT_ERR;
  if (peer == nullptr || peer->qp_base.state == IBV_QPS_ERR) return IBV_WC_RETRY_EXC_ERR;
  if (transfer.opcode != IBV_WR_SEND && transfer.opcode != IBV_WR_SEND_WITH_INV)
    return touchRemote(*peer, transfer, local, sge.length);
  peer->early.emplace_back(std::string(local, local + sge.length), transfer.rkey);
  return deliverMessages(*peer) ? IBV_WC_SUCCESS : IBV_WC_REM_OP_ERR;
}

ibv_wc_opcode completionOf(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE: return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ: return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return IBV_WC_FETCH_ADD;
    case IBV_WR_BIND_MW: return IBV_WC_BIND_MW;
    case IBV_WR_LOCAL_INV: return IBV_WC_LOCAL_INV;
    default: return IBV_WC_SEND;
  }
}

// Requests leave a tick apart. A fence waits for READs and atomics, and no more than the verbs promise.
void finish(Qp& qp, const Transfer& transfer, ibv_wc_status status) {
  qp.lastSent = std::max(qp.lastSent + 1, (transfer.flags & IBV_SEND_FENCE) != 0 ? qp.lastReadDone : 0);
  const uint64_t done = qp.lastSent + kTicksPerRoundTrip;
  if (awaitsData(transfer.opcode)) qp.lastReadDone = done;
  if (status != IBV_WC_SUCCESS) qp.qp_base.state = IBV_QPS_ERR;
  if (status == IBV_WC_SUCCESS && (transfer.flags & IBV_SEND_SIGNALED) == 0) return;
  complete(qp.qp_base.send_cq,
           {.wr_id = transfer.id,
            .status = status,
            .opcode = completionOf(transfer.opcode),
            .byte_len = transfer.local.value().length,
            .qp_num = qp.qp_base.qp_num},
           done);
}

Transfer transferOf(const ibv_send_wr& wr) {
  Transfer transfer{wr.wr_id, wr.send_flags, wr.opcode, 0, 0, wr.num_sge != 0 ? *wr.sg_list : ibv_sge{}};
  if (wr.opcode == IBV_WR_SEND_WITH_INV) transfer.rkey = wr.invalidate_rkey;
  if (wr.opcode == IBV_WR_RDMA_WRITE || wr.opcode == IBV_WR_RDMA_READ) {
    transfer.rkey = wr.wr.rdma.rkey;
    transfer.remoteAddress = wr.wr.rdma.remote_addr;
  } else if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    transfer.rkey = wr.wr.atomic.rkey;
    transfer.remoteAddress = wr.wr.atomic.remote_addr;
    transfer.addend = wr.wr.atomic.compare_add;
  }
  return transfer;
}

int postSend(ibv_qp* plain, ibv_send_wr* wr, ibv_send_wr** refused) {
  const Locked locked;
  Qp& qp = *Qp::from(plain);
  if (qp.kind != Qp::kRc) return refuse("ibv_post_send cannot address a DC target");
  if (plain->state < IBV_QPS_RTS) return refuse("a post before RTS");
  for (; wr != nullptr; wr = wr->next) {
    if (const int error = adapter.onPost(plain, *wr)) return *refused = wr, error;
    if (wr->opcode == IBV_WR_BIND_MW)
      finish(qp, transferOf(*wr), bindWindow(qp, *wr) ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR);
    else if (wr->opcode == IBV_WR_LOCAL_INV)
      finish(qp, transferOf(*wr),
             invalidateWindow(wr->invalidate_rkey) ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR);
    else
      execute(qp, Qp::numbered.contains(qp.peer) ? Qp::numbered[qp.peer] : nullptr, transferOf(*wr));
  }
  return 0;
}

int postRecv(ibv_qp* plain, ibv_recv_wr* wr, ibv_recv_wr**) {
  const Locked locked;
  Qp& qp = *Qp::from(plain);
  if (qp.kind != Qp::kRc) return refuse("a DC queue pair has no receive queue");
  qp.receives.emplace_back(wr->wr_id, *wr->sg_list);
  deliverMessages(qp);
  return 0;
}

}  // namespace

void krping::mlx5::installPosts(ibv_context& context) {
  context.ops.post_send = postSend;
  context.ops.post_recv = postRecv;
}

void krping::mlx5::execute(Qp& qp, Qp* peer, const Transfer& transfer) {
  finish(qp, transfer, move(qp, peer, transfer));
}
