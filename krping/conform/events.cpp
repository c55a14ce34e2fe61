// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each event of a QP comes when it is provoked, to that QP alone, and not otherwise.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

Status awaitEvent(Fixture& test, const char* what, const TestQp& qp, u32 anyOf) {
  return test.watchFor(what, [&] { return (qp.connection().events() & anyOf) != 0; });
}

Status expectNoneOf(Fixture& test, const Connection& connection, u32 events) {
  TRY(test.pause());
  const u32 raised = connection.events() & events;
  return raised == 0 ? Status() : eventRaised(raised);
}

// rdma_cm's users call rdma_notify() on it, for when the last word of the handshake is lost.
Status firstPacketInRtr(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  TRY(test.responder.advanceTo(KP_QPS_RTR));
  TRY(expectNoneOf(test, test.responder.connection(), ~0U));
  TRY(test.requester.transfer(KP_OP_SEND, near, far));
  return awaitEvent(test, "COMM_EST event", test.responder, bitOf(KP_EVENT_COMM_EST));
}

Status firstPacketInRts(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.connectByHand());
  TRY(test.requester.transfer(KP_OP_SEND, near, far));
  TRY(expectNoneOf(test, test.requester.connection(), ~0U));
  return expectNoneOf(test, test.responder.connection(), ~0U);
}

// No completion tells the responder why its QP has stopped. Drivers differ in which of the three they raise.
template <bool ofKey>
Status refusalIsAnnounced(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  TRY(test.expectRefused(ofKey ? memory.withKeyBitsFlipped(1) : memory.part(1, kWord)));
  return awaitEvent(test, "error event at the responder", test.responder, kQpErrorEvents);
}

Status refusalConcernsOnlyItsQp(Fixture& test) {
  constexpr u32 kAny = ~bitOf(KP_EVENT_COMM_EST);
  const MrRange memory = TRY(test.proven());
  const QpPair& bystander = test.pair();
  TRY(test.connect());
  TRY(test.expectRefused(memory.withKeyBitsFlipped(1)));
  TRY(expectNoneOf(test, bystander.responder.connection(), kAny));
  return expectNoneOf(test, bystander.requester.connection(), kAny);
}

// Some devices raise LAST_WQE_REACHED for a QP without an SRQ too.
Status flushRaisesNothing(Fixture& test) {
  TRY(test.connect());
  const TrackedWr& received = *TRY(test.responder.postReceive(TRY(test.responder.registered(kWord))));
  TRY(test.stop(test.responder));
  TRY(test.awaitStatus(received, KP_WC_WR_FLUSH_ERR));
  return expectNoneOf(test, test.responder.connection(),
                      ~(bitOf(KP_EVENT_COMM_EST) | bitOf(KP_EVENT_QP_LAST_WQE_REACHED)));
}

// ib_drain_qp() and IPoIB wait for it before they destroy such a QP.
Status lastWqeIsAnnounced(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  QpAttr shared = test.usualAttr();
  shared.srq = TRY(test.createSrq())->get();
  TRY(test.connect(test.usualAttr(), shared));
  TRY(test.requester.transfer(KP_OP_SEND, near, far));
  TRY(expectNoneOf(test, test.responder.connection(), bitOf(KP_EVENT_QP_LAST_WQE_REACHED)));
  TRY(test.stop(test.responder));
  return awaitEvent(test, "LAST_WQE_REACHED event", test.responder, bitOf(KP_EVENT_QP_LAST_WQE_REACHED));
}

Status idleQueueIsDrained(Fixture& test) {
  TRY(test.connectByHand());
  TRY(test.drainSends(true));
  return awaitEvent(test, "SQ_DRAINED event", test.requester, bitOf(KP_EVENT_SQ_DRAINED));
}

// A message that has begun is finished first. Its first packets show that it has.
Status busyQueueIsDrained(Fixture& test) {
  const auto [near, far] = TRY(test.registered(test.mtu() + kWord));
  TRY(test.connectByHand());
  Step& step = TRY(test.requester.queue(KP_OP_WRITE_WITH_IMM, near, far))->withoutReceive();
  TRY(test.requester.post());
  TRY(test.pause());
  const bool begun = far.shadow->differs(far.offset, far.length);
  TRY(test.drainSends(true));
  if (!begun) return unsupported("the device has not begun a message that waits for a receive");
  TRY(expectNoneOf(test, test.requester.connection(), bitOf(KP_EVENT_SQ_DRAINED)));
  // The same fault as the event, which may be on its way.
  if (!TRY(test.requester.connection().query(KP_QP_STATE)).sq_draining)
    return fail(Symptom::event, "expected sq_draining to be 1, found 0");
  TRY(test.responder.postReceive(step));
  TRY(test.requester.finish());
  return awaitEvent(test, "SQ_DRAINED event", test.requester, bitOf(KP_EVENT_SQ_DRAINED));
}

// By the event, a long message has either not begun or will complete in SQD.
Status drainSplitsNoMessage(Fixture& test) {
  const auto [near, far] = TRY(test.registered(std::min<u64>(256 * kKiB, test.device().maxMrLength() / 2)));
  TRY(test.connectByHand());
  const Step& step = *TRY(test.requester.queue(KP_OP_WRITE, near, far));
  TRY(test.requester.post());
  TRY(test.pause(kMillisecond));
  TRY(test.drainSends(true));
  TRY(awaitEvent(test, "SQ_DRAINED event", test.requester, bitOf(KP_EVENT_SQ_DRAINED)));
  if (far.shadow->differs(far.offset, far.length)) TRY(test.await(*step.sent));
  TRY(test.requester.moveTo(KP_QPS_RTS));
  TRY(test.requester.queue(KP_OP_WRITE, near.first(1), far.first(1)));
  return test.requester.run();
}

Status drainIsSilentUnlessAsked(Fixture& test) {
  TRY(test.connectByHand());
  TRY(test.drainSends(false));
  return expectNoneOf(test, test.requester.connection(), ~0U);
}

constexpr Case kEventCases[] = {
    {"none_in_rts", firstPacketInRts, 0, kInfiniBand},
    {"none_for_flush", flushRaisesNothing},
    {"none_for_others", refusalConcernsOnlyItsQp, kWrite, kMrs},
    {"none_for_sqd", drainIsSilentUnlessAsked, 0, kInfiniBand},
    {"sq_drained", idleQueueIsDrained, 0, kInfiniBand},
    {"sq_drained_late", busyQueueIsDrained, 0, kInfiniBand},
    {"sq_drained_whole", drainSplitsNoMessage, 0, kInfiniBand | kMrs},
    {"last_wqe", lastWqeIsAnnounced, 0, kSharedReceives},
    {"established", firstPacketInRtr, 0, kInfiniBand},
    {"bad_key", refusalIsAnnounced<true>, kWrite, kMrs},
    {"bad_range", refusalIsAnnounced<false>, kWrite | kRead, kMrs},
};

}  // namespace

constinit const Family kEvents{"events", kEventCases};

}  // namespace krping::conform
