// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the device does with a send queue. Requests start in order and complete in order, but a READ's data
// lands late, so that whatever follows it without a fence overtakes it.
#include <algorithm>
#include <cstring>

#include "tests/unit/fabric/objects.hpp"

namespace krping::fake {
namespace {

constexpr u64 kStepTime = 200;
constexpr u64 kBytesPerNanosecond = 16;
constexpr u64 kRnrDelay = 100 * kMicrosecond;
constexpr u64 kRetriesExhausted = 500 * kMillisecond;
constexpr u8 kRetryForEver = 7;

constexpr u32 kPsnSpace = 1 << 24;

constexpr u32 kStaleLength = 0x5a1e;

kp_opcode family(u8 opcode) {
  if (opcode > KP_OP_READ_WITH_INV) return static_cast<kp_opcode>(opcode);
  return isWrite(opcode) ? KP_OP_WRITE : fetches(opcode) ? KP_OP_READ : KP_OP_SEND;
}

u64 lengthOf(const std::vector<kp_sge>& sges) {
  u64 length = 0;
  for (const kp_sge& sge : sges) length += sge.length;
  return length;
}

Transfer onTheWire(const kp_qp& qp, u8 opcode, std::vector<u8> data) {
  Transfer transfer{family(opcode), qp.client, std::move(data)};
  transfer.placed = transfer.data.size();
  if (fabric.faults.onTransfer) fabric.faults.onTransfer(transfer);
  return transfer;
}

std::optional<std::vector<u8>> gather(const kp_qp& qp, const Request& request) {
  if ((request.wr.flags & KP_SEND_INLINE) != 0) return request.inlineData;
  if (request.pinned) return request.pinned->load();
  std::vector<u8> data;
  for (const kp_sge& sge : request.sges) {
    const auto source = reach(qp, sge.lkey, sge.addr, sge.length, 0);
    if (!source) return std::nullopt;
    for (const Bytes run : source->runs) append(run, data);
  }
  return data;
}

bool scatter(const kp_qp& qp, const std::vector<kp_sge>& sges, const Transfer& transfer,
             const kp_srq* srq = nullptr) {
  ConstBytes rest = ConstBytes(transfer.data).first(transfer.placed);
  for (const kp_sge& sge : sges) {
    const u64 length = std::min<u64>(sge.length, rest.size());
    const auto sink =
        reach(qp, sge.lkey, sge.addr, length, KP_ACCESS_LOCAL_WRITE, srq != nullptr ? srq->device : nullptr);
    if (!sink) return false;
    sink->store(rest);
    rest = rest.subspan(length);
  }
  return true;
}

u32 reportedLength(const Request& request) {
  if (!fetches(request.wr.opcode)) return kStaleLength;
  return fabric.defects.fetchesHaveNoLength ? 0 : static_cast<u32>(lengthOf(request.sges));
}

void retire(kp_qp& qp) {
  while (!qp.requests.empty() && qp.requests.front().status) {
    const Request done = std::move(qp.requests.front());
    qp.requests.pop_front();
    ++qp.unreportedSlots;
    const bool failed = done.status != KP_WC_SUCCESS;
    if (failed || qp.attr.signal_all || (done.wr.flags & KP_SEND_SIGNALED) != 0) {
      const kp_wc wc{.cqe = done.wr.cqe,
                     .status = *done.status,
                     .byte_length = reportedLength(done),
                     .opcode = static_cast<u8>(family(done.wr.opcode))};
      complete(qp, wc, std::exchange(qp.unreportedSlots, 0));
    }
    if (failed && qp.attr.type == KP_QP_UD) {
      qp.state = KP_QPS_SQE;
      qp.halted = false;
      return flushSends(qp);
    }
    if (failed) return enterError(qp);
  }
  noteIfDrained(qp);
}

bool isSending(const kp_qp& qp) { return qp.state == KP_QPS_RTS || qp.state == KP_QPS_SQD; }

using Ending = std::function<kp_status(kp_qp&, const Request&)>;

void finishLater(kp_qp& qp, const Request& request, u64 delay, Ending ending) {
  qp.later(delay, [life = qp.life, sequence = request.sequence, ending = std::move(ending)](kp_qp& later) {
    if (!isSending(later) || later.life != life || later.requests.empty() ||
        sequence < later.requests.front().sequence)
      return;
    Request& finished = later.requests[sequence - later.requests.front().sequence];
    finished.status = ending(later, finished);
    retire(later);
    startWorking(later);
  });
}

void finish(kp_qp& qp, const Request& request, kp_status status, u64 delay = 0) {
  qp.halted = status != KP_WC_SUCCESS;
  finishLater(qp, request, delay, [status](kp_qp&, const Request&) { return status; });
}

// iWARP completes a SEND or a WRITE when TCP takes it, whatever the peer will make of it. UC has no answers.
void answer(kp_qp& qp, const Request& request, kp_qp& peer, kp_status status) {
  if (status == KP_WC_REM_ACCESS_ERR) raiseEvent(peer, KP_EVENT_QP_ACCESS_ERR);
  if (status != KP_WC_SUCCESS) enterError(peer);
  if ((fabric.iwarp() && !fetches(request.wr.opcode)) || qp.attr.type != KP_QP_RC)
    finish(qp, request, KP_WC_SUCCESS);
  else
    finish(qp, request, status, fabric.iwarp() ? 0 : jitter(kWireDelay));
}

kp_status placeInReceive(kp_qp& peer, const kp_send_wr& wr, const Transfer& transfer, u32 sender) {
  const Receive receive = takeReceive(peer);
  kp_wc wc{.cqe = receive.cqe,
           .byte_length = static_cast<u32>(transfer.data.size()),
           .opcode = KP_OP_RECV,
           .arrival = {.src_qp = sender, .has_grh = true}};
  if (wr.opcode == KP_OP_WRITE_WITH_IMM)
    wc.opcode = KP_OP_RECV_WRITE_IMM;
  else if (transfer.data.size() > lengthOf(receive.sges))
    wc.status = KP_WC_LOC_LEN_ERR;
  else if (!scatter(peer, receive.sges, transfer, peer.attr.srq))
    wc.status = KP_WC_LOC_PROT_ERR;
  else if (wr.opcode == KP_OP_SEND_WITH_INV && !invalidate(peer, wr.rkey))
    wc.status = KP_WC_LOC_ACCESS_ERR;
  if (wc.status == KP_WC_LOC_ACCESS_ERR && fabric.defects.badRemoteInvalidationIsPlainSend) {
    wc.status = KP_WC_SUCCESS;
  } else if (wr.opcode != KP_OP_SEND) {
    wc.flags = wr.opcode == KP_OP_SEND_WITH_INV ? KP_WC_WITH_INVALIDATE : KP_WC_WITH_IMM;
    wc.immediate = wr.opcode == KP_OP_SEND_WITH_INV ? wr.rkey : wr.immediate;
  }
  const bool solicited = (wr.flags & KP_SEND_SOLICITED) != 0;
  if (!solicited || !fabric.defects.losesSolicitedReceives) complete(peer, wc, 0, solicited);
  if (wc.status == KP_WC_SUCCESS) return KP_WC_SUCCESS;
  return wc.status == KP_WC_LOC_LEN_ERR ? KP_WC_REM_INV_REQ_ERR : KP_WC_REM_OP_ERR;
}

bool grants(const kp_qp& qp, kp_access access) { return (qp.set.qp_access_flags & access) != 0; }

void push(kp_qp& qp, const Request& request, kp_qp& peer, std::vector<u8> data) {
  const kp_send_wr& wr = request.wr;
  const Transfer transfer = onTheWire(qp, wr.opcode, std::move(data));
  if (isWrite(wr.opcode)) {
    ++fabric.counters["rx_write_requests"];
    const auto sink = reach(peer, wr.rkey, wr.remote_addr, transfer.data.size(), KP_ACCESS_REMOTE_WRITE);
    if (!sink || !grants(peer, KP_ACCESS_REMOTE_WRITE))
      return answer(qp, request, peer, KP_WC_REM_ACCESS_ERR);
    std::vector<u8> landing = transfer.data;
    if (transfer.hole) landing[*transfer.hole] = sink->load()[*transfer.hole];
    sink->store(ConstBytes(landing).first(transfer.placed));
  }
  answer(qp, request, peer, wr.opcode == KP_OP_WRITE ? KP_WC_SUCCESS : placeInReceive(peer, wr, transfer, 0));
}

kp_status land(kp_qp& qp, const Request& request, const Transfer& response) {
  --qp.readsInFlight;
  if (fabric.iwarp() && !response.data.empty() && !allowsRemoteWrite(request.sges[0].lkey))
    return KP_WC_LOC_PROT_ERR;
  if (request.pinned)
    request.pinned->store(ConstBytes(response.data).first(response.placed));
  else if (!scatter(qp, request.sges, response))
    return KP_WC_LOC_PROT_ERR;
  if (request.wr.opcode == KP_OP_READ_WITH_INV && !invalidate(qp, request.sges[0].lkey))
    return KP_WC_LOC_PROT_ERR;
  return KP_WC_SUCCESS;
}

void applyAtomic(const kp_send_wr& wr, Bytes target) {
  u64 value = 0;
  std::memcpy(&value, target.data(), sizeof value);
  value = wr.opcode == KP_OP_FETCH_ADD ? value + wr.compare_add : value == wr.compare_add ? wr.swap : value;
  std::memcpy(target.data(), &value, sizeof value);
}

void fetch(kp_qp& qp, const Request& request, kp_qp& peer, bool duplicate) {
  const kp_send_wr& wr = request.wr;
  const bool atomic = wr.opcode > KP_OP_READ_WITH_INV;
  const u64 length = lengthOf(request.sges);
  if (qp.readsInFlight >= peer.set.max_dest_rd_atomic || (atomic && (length != 8 || wr.remote_addr % 8 != 0)))
    return answer(qp, request, peer, KP_WC_REM_INV_REQ_ERR);
  const kp_access access = atomic ? KP_ACCESS_REMOTE_ATOMIC : KP_ACCESS_REMOTE_READ;
  const auto source = reach(peer, wr.rkey, wr.remote_addr, length, access);
  if (!source || !grants(peer, access)) return answer(qp, request, peer, KP_WC_REM_ACCESS_ERR);
  Transfer response = onTheWire(qp, wr.opcode, source->load());
  if (atomic && duplicate) response.data = peer.atomicResults[qp.set.sq_psn];
  if (atomic && !duplicate) applyAtomic(wr, source->runs[0]);
  if (atomic && qp.cm == 0) peer.atomicResults[qp.set.sq_psn] = response.data;
  ++qp.readsInFlight;
  // No jitter: responses keep their order.
  finishLater(qp, request, 2 * kWireDelay + length / kBytesPerNanosecond,
              [response = std::move(response)](kp_qp& later, const Request& read) {
                return land(later, read, response);
              });
}

// QPs that were connected by hand hear each other only if they were given matching attributes.
kp_qp* peerOf(const kp_qp& qp) {
  kp_qp* peer = kp_qp::find(qp.set.dest_qp_num);
  if (peer == nullptr || qp.cm != 0 || peer->state < KP_QPS_RTR) return peer;
  return leadsToThePort(qp.set.ah_attr) && peer->attr.type == qp.attr.type ? peer : nullptr;
}

bool listens(const kp_qp* qp) { return qp != nullptr && qp->state >= KP_QPS_RTR && qp->state != KP_QPS_ERR; }

void sendDatagram(kp_qp& qp, const Request& request, const std::vector<u8>& data) {
  if (data.size() > fabric.device.mtu) return finish(qp, request, KP_WC_LOC_LEN_ERR);
  const kp_ud_target& target = request.wr.ud;
  const kp_ah_attr& path = target.ah->path;
  for (const auto& [number, peer] : kp_qp::all) {
    const bool meant = target.qp_number == kMulticastQp ? isMember(*peer, path.destination)
                                                        : number == target.qp_number && leadsToThePort(path);
    if (!meant || !listens(peer) || peer->attr.type != KP_QP_UD || !hasReceive(*peer)) continue;
    if (peer->set.qkey != (target.qkey >> 31 != 0 ? qp.set.qkey : target.qkey)) {
      ++fabric.port.qkey_viol_cntr;
      continue;
    }
    std::vector<u8> packet = routingHeader(path);
    append(data, packet);
    const Transfer transfer = onTheWire(qp, request.wr.opcode, std::move(packet));
    if (!transfer.lost && placeInReceive(*peer, request.wr, transfer, qp.number) != KP_WC_SUCCESS)
      enterError(*peer);
  }
  finish(qp, request, KP_WC_SUCCESS);
}

// What nobody is ready for is lost, and its sender does not hear of that.
void sendUnreliably(kp_qp& qp, const Request& request, std::vector<u8> data) {
  if (qp.attr.type == KP_QP_UD) return sendDatagram(qp, request, data);
  kp_qp* peer = peerOf(qp);
  if (listens(peer) && (request.wr.opcode == KP_OP_WRITE || hasReceive(*peer)))
    return push(qp, request, *peer, std::move(data));
  finish(qp, request, KP_WC_SUCCESS);
}

// How long until the request is tried again, if it is to be.
using Retry = std::optional<u64>;

// The two timers are real only on a QP that was connected by hand.
Retry goUnanswered(kp_qp& qp, Request& request) {
  const u64 timeout = u64{4096} << qp.set.timeout;
  if (qp.set.timeout == 0) return kSecond;
  if (request.retries++ < qp.set.retry_cnt) return timeout;
  finish(qp, request, KP_WC_RETRY_EXC_ERR, timeout);
  return {};
}

Retry findNoReceive(kp_qp& qp, Request& request, kp_qp& peer, const std::vector<u8>& data) {
  if (fabric.iwarp()) return answer(qp, request, peer, KP_WC_REM_OP_ERR), Retry();
  ++fabric.counters["out_of_buffer"];
  // Only a WRITE's last packet needs the receive.
  if (const kp_send_wr& wr = request.wr; qp.cm == 0 && isWrite(wr.opcode) && data.size() > qp.set.path_mtu)
    if (const auto sink = reach(peer, wr.rkey, wr.remote_addr, data.size(), KP_ACCESS_REMOTE_WRITE))
      sink->store(ConstBytes(data).first(qp.set.path_mtu));
  const u32 code = peer.set.min_rnr_timer != 0 ? peer.set.min_rnr_timer : 32;
  if (request.rnrRetries++ < qp.set.rnr_retry || qp.set.rnr_retry == kRetryForEver)
    return qp.cm != 0 ? kRnrDelay : (10 + 5 * (code % 2)) * kMicrosecond << code / 2;
  finish(qp, request, fabric.defects.rnrExhaustionIsFlush ? KP_WC_WR_FLUSH_ERR : KP_WC_RNR_RETRY_EXC_ERR);
  return {};
}

// Of a request of one SGE, whose peer acts on the first try and answers another QP.
Retry loseTheAnswer(kp_qp& qp, Request& request, kp_qp& peer, std::vector<u8> data) {
  const kp_send_wr& wr = request.wr;
  if (request.retries != 0 && !fabric.defects.actsOnDuplicates) return goUnanswered(qp, request);
  if (wr.opcode == KP_OP_SEND && hasReceive(peer))
    placeInReceive(peer, wr, onTheWire(qp, wr.opcode, std::move(data)), 0);
  if (wr.opcode == KP_OP_FETCH_ADD)
    if (const auto target = reach(peer, wr.rkey, wr.remote_addr, 8, KP_ACCESS_REMOTE_ATOMIC))
      applyAtomic(wr, target->runs[0]);
  return goUnanswered(qp, request);
}

Retry sendReliably(kp_qp& qp, Request& request, kp_qp& peer, std::vector<u8> data) {
  const u8 opcode = request.wr.opcode;
  const u64 length = fetches(opcode) ? lengthOf(request.sges) : data.size();
  const u32 ahead = (qp.set.sq_psn - peer.set.rq_psn) % kPsnSpace;
  const bool duplicate = ahead >= kPsnSpace / 2;
  if (ahead != 0 && !duplicate) return goUnanswered(qp, request);
  if (qp.cm == 0 && peer.set.dest_qp_num != qp.number)
    return loseTheAnswer(qp, request, peer, std::move(data));
  if (peer.state == KP_QPS_RTR) raiseEvent(peer, KP_EVENT_COMM_EST);
  if (!duplicate && !fetches(opcode) && opcode != KP_OP_WRITE && !hasReceive(peer))
    return findNoReceive(qp, request, peer, data);

  peer.heardFromPeer = true;
  fabric.counters["duplicate_request"] += duplicate ? 1 : 0;
  if (qp.set.path_mtu != peer.set.path_mtu && length > std::min(qp.set.path_mtu, peer.set.path_mtu))
    answer(qp, request, peer, KP_WC_REM_INV_REQ_ERR);
  else if (fetches(opcode))
    fetch(qp, request, peer, duplicate);
  else
    duplicate ? answer(qp, request, peer, KP_WC_SUCCESS) : push(qp, request, peer, std::move(data));
  if (qp.cm != 0) return {};
  qp.set.sq_psn =
      (qp.set.sq_psn + std::max<u64>((length + qp.set.path_mtu - 1) / qp.set.path_mtu, 1)) % kPsnSpace;
  if (!duplicate) peer.set.rq_psn = qp.set.sq_psn;
  return {};
}

bool endIsWriting(bool client) {
  return std::ranges::any_of(kp_qp::all, [&](const auto& entry) {
    const kp_qp& qp = *entry.second;
    return qp.client == client && isSending(qp) && qp.started != qp.posted &&
           isWrite(qp.requests[qp.started - qp.requests.front().sequence].wr.opcode);
  });
}

Retry transmit(kp_qp& qp, Request& request) {
  if (fabric.faults.sendsYieldToWrites && request.wr.opcode == KP_OP_SEND && endIsWriting(qp.client))
    return kMillisecond;
  if (qp.attr.type == KP_QP_UD && fabric.faults.datagramsWait != 0)
    return std::exchange(fabric.faults.datagramsWait, 0);
  const u8 opcode = request.wr.opcode;
  auto data = fetches(opcode) ? std::vector<u8>() : gather(qp, request);
  kp_qp* peer = peerOf(qp);
  if (fabric.iwarp() && !qp.client && !qp.heardFromPeer) violation("an iWARP server sent before its client");
  if (!data) {
    finish(qp, request, KP_WC_LOC_PROT_ERR);
  } else if (qp.attr.type != KP_QP_RC) {
    sendUnreliably(qp, request, std::move(*data));
  } else if (listens(peer)) {
    return sendReliably(qp, request, *peer, std::move(*data));
  } else if (qp.cm == 0) {
    return goUnanswered(qp, request);
  } else if (peer != nullptr && peer->state < KP_QPS_RTR) {
    return kRnrDelay;
  } else {
    const bool handedToTcp = fabric.iwarp() && !fetches(opcode);
    finish(qp, request, handedToTcp ? KP_WC_SUCCESS : KP_WC_RETRY_EXC_ERR,
           handedToTcp ? 0 : kRetriesExhausted);
  }
  return {};
}

void step(kp_qp& qp);

void stepLater(kp_qp& qp, u64 delay) {
  qp.working = true;
  qp.later(delay, [life = qp.life](kp_qp& later) {
    if (later.life == life) step(later);
  });
}

void step(kp_qp& qp) {
  qp.working = false;
  if (!isSending(qp) || qp.halted || qp.started == qp.posted || fabric.faults.stall || fabric.dead()) return;
  Request& request = qp.requests[qp.started - qp.requests.front().sequence];
  if (qp.state == KP_QPS_SQD && request.rnrRetries == 0) return;
  if ((request.wr.flags & KP_SEND_FENCE) != 0 && qp.readsInFlight > 0) return;
  if (fetches(request.wr.opcode) && qp.readsInFlight >= qp.set.max_rd_atomic) return;

  u64 busy = jitter(kStepTime) + std::min<u64>(lengthOf(request.sges), 64 * kMiB) / kBytesPerNanosecond;
  if (isWrite(request.wr.opcode) || fetches(request.wr.opcode)) busy += fabric.faults.slowness;
  if (request.wr.opcode >= KP_OP_LOCAL_INV) {
    finish(qp, request, request.actedAtThePost ? KP_WC_SUCCESS : executeLocally(qp, request));
    ++qp.started;
  } else if (const Retry retry = transmit(qp, request)) {
    busy = *retry;
  } else {
    ++qp.started;
    noteActivity();
  }
  stepLater(qp, busy);
}

}  // namespace

kp_status executeLocally(const kp_qp& qp, const Request& request) {
  if (request.wr.opcode == KP_OP_BIND_MW) return bindMw(qp, request) ? KP_WC_SUCCESS : KP_WC_MW_BIND_ERR;
  const bool done = request.wr.opcode == KP_OP_REG_MR
                        ? registerMr(qp, request)
                        : invalidate(qp, request.wr.rkey, fabric.defects.localInvalidationIgnoresTag);
  return done ? KP_WC_SUCCESS : KP_WC_LOC_QP_OP_ERR;
}

void startWorking(kp_qp& qp) {
  if (qp.started != qp.posted && !qp.working) stepLater(qp, jitter(kWireDelay));
}

}  // namespace krping::fake
