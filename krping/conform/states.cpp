// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP takes just the steps that the core's table has, and does in each state what belongs to it.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr std::array kRestingStates{KP_QPS_RESET, KP_QPS_INIT, KP_QPS_RTR, KP_QPS_RTS, KP_QPS_ERR};

Status expectState(const TestQp& qp, kp_qp_state state) {
  const kp_qp_state found = TRY(qp.connection().query(KP_QP_STATE)).qp_state;
  if (found == state) return {};
  return fail(Symptom::other, "expected the QP to be in {}, found it in {}", stateName(state),
              stateName(found));
}

Status putInto(const TestQp& qp, kp_qp_state state) {
  TRY(qp.moveTo(KP_QPS_RESET));
  TRY(qp.advanceTo(std::min(state, KP_QPS_RTS)));
  return state == KP_QPS_ERR ? qp.moveTo(state) : Status();
}

bool isLegal(kp_qp_state from, kp_qp_state to) {
  if (to == KP_QPS_RESET || to == KP_QPS_ERR) return true;
  return (to == from + 1 && to <= KP_QPS_SQD) || (to == from && (to == KP_QPS_INIT || to == KP_QPS_RTS));
}

Status tryStep(Fixture& test, kp_qp_state from, kp_qp_state to, u32 mask) {
  test.doing().print("from {} to {} with the attributes {x}", stateName(from), stateName(to), mask);
  return test.requester.qp().byHand().moveTo(to, mask);
}

Status expectStepRefused(Fixture& test, kp_qp_state from, kp_qp_state to, u32 mask) {
  TRY(expectDenied(tryStep(test, from, to, mask), "the step"));
  return expectState(test.requester, from);
}

// Kernels differ on RESET to ERR, and a driver need not have SQD.
template <kp_qp_type type>
Status legalSteps(Fixture& test) {
  TRY(test.createPair(type));
  TRY(expectState(test.requester, KP_QPS_RESET));
  for (const kp_qp_state from : kRestingStates) {
    for (const kp_qp_state to : kRestingStates) {
      if (!isLegal(from, to) || (from == KP_QPS_RESET && to == KP_QPS_ERR)) continue;
      TRY(putInto(test.requester, from));
      TRY(tryStep(test, from, to, to != from ? test.requester.qp().byHand().maskFor(to) : 0));
      TRY(expectState(test.requester, to));
    }
  }
  return {};
}

template <kp_qp_type type>
Status illegalSteps(Fixture& test) {
  TRY(test.createPair(type));
  for (const kp_qp_state from : kRestingStates) {
    TRY(putInto(test.requester, from));
    for (const kp_qp_state to : {KP_QPS_INIT, KP_QPS_RTR, KP_QPS_RTS, KP_QPS_SQD, KP_QPS_SQE}) {
      if (isLegal(from, to)) continue;
      for (const u32 mask : {0U, test.requester.qp().byHand().maskFor(to)})
        TRY(expectStepRefused(test, from, to, mask));
    }
  }
  return {};
}

// Each step lacks one of its attributes, or has one of another step's or another transport's.
template <kp_qp_type type>
Status wrongAttributes(Fixture& test) {
  constexpr u32 kForeign = type == KP_QP_UD ? KP_QP_ACCESS_FLAGS : KP_QP_QKEY;
  TRY(test.createPair(type));
  for (const kp_qp_state to : {KP_QPS_INIT, KP_QPS_RTR, KP_QPS_RTS}) {
    const auto from = static_cast<kp_qp_state>(to - 1);
    const u32 mask = test.requester.qp().byHand().maskFor(to);
    for (u32 bit = 1; bit <= mask; bit *= 2)
      if ((mask & bit) != 0) TRY(expectStepRefused(test, from, to, mask & ~bit));
    TRY(expectStepRefused(test, from, to, mask | (to == KP_QPS_RTS ? KP_QP_RQ_PSN : KP_QP_SQ_PSN)));
    TRY(expectStepRefused(test, from, to, mask | kForeign));
    TRY(test.requester.advanceTo(to));
  }
  return {};
}

// Drivers for hardware do not look at the state, and leave it to the device to do nothing.
template <kp_qp_state state>
Status sendsNothingYet(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  TRY(test.responder.advanceTo(KP_QPS_RTS));
  TRY(test.requester.advanceTo(state));
  const TrackedWr& waiting = *TRY(test.responder.postReceive(far));
  TRY(test.requester.queue(KP_OP_SEND, near, {}))->withoutReceive();
  test.expectErrors();
  const Result<const TrackedWr*> sent = test.requester.postAndForget();
  if (!sent && !isRefusedPost(sent)) return Failure(sent.error());
  TRY(test.pause());
  if (sent && (*sent)->back()) TRY(expectFailure(**sent));
  TRY(expectPending(waiting, "for a sender in RTS"));
  return test.requester.moveTo(KP_QPS_RESET);
}

// The receive is posted in INIT, and the responder never gets to RTS.
Status answersInRtr(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  TRY(test.responder.advanceTo(KP_QPS_INIT));
  Step& step = *TRY(test.requester.queue(test.opcode(), near, far));
  if (step.takesReceive()) TRY(test.responder.postReceive(step));
  TRY(test.responder.advanceTo(KP_QPS_RTR));
  return test.requester.run();
}

template <kp_qp_state state>
Status answersNothing(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  test.requester.giveUpSoon();
  TRY(test.bringUp());
  test.expectErrors();
  TRY(test.responder.moveTo(state));
  TRY(test.requester.queue(test.opcode(), near, far));
  return test.awaitStatus(*TRY(test.requester.postAndForget()), KP_WC_RETRY_EXC_ERR);
}

// Both ends start again with other sequence numbers.
Status reconnect(Fixture& test) {
  for (const TestQp* qp : {&test.requester, &test.responder}) {
    TRY(qp->moveTo(KP_QPS_RESET));
    qp->attr().sq_psn = qp->peer().attr().rq_psn = static_cast<u32>(test.random().below(1 << 24));
  }
  return test.bringUp();
}

// Each life leaves the queues at another position.
template <kp_qp_type type>
Status servesAgainAfterReset(Fixture& test) {
  constexpr u32 kRoom = kGrhBytes + kWord;
  const auto [near, far] = TRY(test.registered(Fixture::kDepth * kRoom));
  TRY(test.connectByHand(type));
  for (const u32 count : {3U, Fixture::kDepth, 1U, Fixture::kDepth - 1}) {
    for (u32 at = 0; at < count * kRoom; at += kRoom)
      std::ignore = TRY(test.requester.queue(test.opcode(), near.part(at, kWord),
                                             far.part(at, test.tries(kSend) ? kRoom : kWord)));
    TRY(test.requester.run());
    TRY(reconnect(test));
  }
  return {};
}

// The failure comes with the last packet, so both ends are left in the middle of a message.
Status servesAgainAfterFailure(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 5));
  TRY(test.connectByHand());
  TRY(test.requester.queue(KP_OP_SEND, near, far.first(far.length - 1)));
  TRY(test.requester.runRefused(Violation::shortReceive, Place::receive));
  test.requester.forget();
  TRY(reconnect(test));
  return test.requester.transfer(test.opcode(), near, far);
}

// A driver may flush what was posted, but none of it may happen.
Status expectDiscarded(const TrackedWr& tracked) {
  return tracked.back() ? expectFailure(tracked) : Status();
}

Status resetDiscardsReceives(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * kWord));
  TRY(test.connectByHand());
  const TrackedWr* last = nullptr;
  for (u32 count = 0; count < Fixture::kDepth; ++count)
    last = TRY(test.responder.postReceive(far.last(kWord)));
  TRY(reconnect(test));
  for (u32 count = 0; count < 2; ++count)
    TRY(test.requester.queue(KP_OP_SEND, near.first(kWord), far.first(kWord)));
  TRY(test.requester.run());
  return expectDiscarded(*last);
}

// A driver for hardware takes it, and forgets it at the next reset.
Status receiveInReset(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * kWord));
  TRY(test.createPair());
  const Result<TrackedWr*> early = test.responder.postReceive(far.last(kWord));
  if (!early && !isRefusedPost(early)) return Failure(early.error());
  TRY(test.responder.advanceTo(KP_QPS_INIT));
  TRY(reconnect(test));
  TRY(test.requester.transfer(KP_OP_SEND, near.first(kWord), far.first(kWord)));
  return early ? expectDiscarded(**early) : Status();
}

// The responder has the first packets of a WRITE, and holds its MR.
Status resetEndsAMessage(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 5));
  TRY(test.connectByHand());
  TRY(test.requester.queue(KP_OP_WRITE_WITH_IMM, near, far))->withoutReceive();
  const TrackedWr& sent = *TRY(test.requester.postAndForget());
  TRY(test.pause());
  TRY(test.stop(test.requester));
  TRY(test.awaitStatus(sent, KP_WC_WR_FLUSH_ERR));
  TRY(test.pause());
  TRY(reconnect(test));
  return test.requester.transfer(KP_OP_WRITE_WITH_IMM, near, far);
}

// The READs have not been answered, and must not count against the next life's limit.
Status resetDiscardsRequests(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * kWord));
  TRY(test.createPair());
  test.requester.attr().max_rd_atomic = 1;
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  for (u32 count = 0; count < Fixture::kDepth; ++count)
    TRY(test.requester.queue(test.opcode(), near.last(kWord), far.last(kWord)));
  const TrackedWr& first = *TRY(test.requester.postAndForget());
  TRY(test.pause());
  TRY(reconnect(test));
  for (u32 count = 0; count < 2; ++count)
    TRY(test.requester.transfer(test.opcode(), near.first(kWord), far.first(kWord)));
  return expectDiscarded(first);
}

Status awaitDrained(Fixture& test) {
  Result<kp_qp_attr> found;
  TRY(test.watchFor("end to sq_draining", [&] {
    found = test.requester.connection().query(KP_QP_STATE);
    return !found || !found->sq_draining;
  }));
  return expectState(test.requester, KP_QPS_SQD);
}

Status drainedQueueWaits(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * kWord));
  TRY(test.connectByHand());
  TRY(test.requester.transfer(KP_OP_SEND, near, far));
  TRY(test.drainSends(false));
  TRY(awaitDrained(test));
  Step& step = *TRY(test.requester.queue(KP_OP_SEND, near.first(kWord), far.first(kWord)));
  TRY(test.requester.post());
  TRY(test.responder.transfer(KP_OP_SEND, far.last(kWord), near.last(kWord)));
  TRY(test.pause());
  TRY(expectPending(*step.received, "for a sender in SQD"));
  TRY(test.requester.moveTo(KP_QPS_RTS));
  // Some drivers start again only with the next post. That is a case of its own.
  TRY(test.requester.queue(KP_OP_SEND, {}, far.first(1)));
  return test.requester.run();
}

Status drainedQueueResumes(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.connectByHand());
  TRY(test.drainSends(false));
  TRY(awaitDrained(test));
  TRY(test.requester.queue(KP_OP_SEND, near, far));
  TRY(test.requester.post());
  TRY(test.pause());
  TRY(test.requester.moveTo(KP_QPS_RTS));
  return test.requester.finish();
}

// A driver may refuse. Otherwise the QP goes on with the new values, though it has used the old ones.
Status drainedQueueChanges(Fixture& test) {
  constexpr u32 kChanged = KP_QP_MAX_QP_RD_ATOMIC | KP_QP_MAX_DEST_RD_ATOMIC | KP_QP_TIMEOUT;
  const auto [near, far] = TRY(test.registered(3 * kWord));
  const auto readBothWays = [&, near = near, far = far]() -> Status {
    for (u32 at = 0; at < near.length; at += kWord)
      TRY(test.requester.queue(KP_OP_READ, near.part(at, kWord), far.part(at, kWord)));
    TRY(test.requester.run());
    return test.responder.transfer(KP_OP_READ, far, near);
  };
  TRY(test.connectByHand());
  TRY(readBothWays());
  TRY(test.drainSends(false));
  TRY(awaitDrained(test));
  kp_qp_attr& attr = test.requester.attr();
  attr.max_rd_atomic = attr.max_dest_rd_atomic = 1;
  ++attr.timeout;
  if (!test.requester.moveTo(KP_QPS_SQD, kChanged)) return unsupported("the driver changes nothing in SQD");
  TRY(awaitDrained(test));
  TRY(test.requester.moveTo(KP_QPS_RTS));
  const kp_qp_attr found = TRY(test.requester.connection().query(kChanged));
  TRY(expectValue("timeout", attr.timeout, found.timeout));
  TRY(expectValue("max_rd_atomic", 1, found.max_rd_atomic));
  return readBothWays();
}

constexpr Case kStatesCases[] = {
    {"rc.legal", legalSteps<KP_QP_RC>},
    {"uc.legal", legalSteps<KP_QP_UC>},
    {"ud.legal", legalSteps<KP_QP_UD>},
    {"rc.illegal", illegalSteps<KP_QP_RC>},
    {"uc.illegal", illegalSteps<KP_QP_UC>},
    {"ud.illegal", illegalSteps<KP_QP_UD>},
    {"rc.masks", wrongAttributes<KP_QP_RC>},
    {"uc.masks", wrongAttributes<KP_QP_UC>},
    {"ud.masks", wrongAttributes<KP_QP_UD>},
    {"send_in_reset", sendsNothingYet<KP_QPS_RESET>, 0, kCleanRecord},
    {"send_in_init", sendsNothingYet<KP_QPS_INIT>, 0, kCleanRecord},
    {"send_in_rtr", sendsNothingYet<KP_QPS_RTR>, 0, kCleanRecord},
    {"receive_in_reset", receiveInReset, 0, kCleanRecord},
    {"rtr_answers", answersInRtr, kSend | kRead},
    {"reset_is_deaf", answersNothing<KP_QPS_RESET>, kWrite},
    {"err_is_deaf", answersNothing<KP_QPS_ERR>, kWrite | kRead},
    {"rc.reuse", servesAgainAfterReset<KP_QP_RC>, kSend | kRead | kFetchAdd},
    {"uc.reuse", servesAgainAfterReset<KP_QP_UC>, kSend},
    {"ud.reuse", servesAgainAfterReset<KP_QP_UD>, kSend},
    {"reuse_after_failure", servesAgainAfterFailure, kTransfers},
    {"reuse_in_message", resetEndsAMessage},
    {"discards_receives", resetDiscardsReceives},
    {"discards_requests", resetDiscardsRequests, kWrite | kRead},
    {"sqd_waits", drainedQueueWaits},
    {"sqd_changes", drainedQueueChanges, kRead, kCleanRecord},
    {"sqd_resumes", drainedQueueResumes},
};

}  // namespace

constinit const Family kStates{"states", kStatesCases, kInfiniBand};

}  // namespace krping::conform
