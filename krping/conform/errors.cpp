// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A failure is reported once, by its own status. It stops its QP, which then gives everything back.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kFew = 5;

using TrackedWrs = std::array<const TrackedWr*, kFew>;

// An iWARP user learns of a failure from the connection manager, and stops the QP itself.
Status stopIfIwarp(Fixture& test, const TestQp& qp) {
  if (!test.device().iwarp()) return {};
  TRY(test.loopback().await("disconnect event", [&] { return qp.connection().peerLeft(); }));
  return test.stop(qp);
}

Result<TrackedWrs> postReceives(TestQp& qp) {
  const MrRange buffer = TRY(qp.registered(kWord));
  TrackedWrs wrs{};
  for (const TrackedWr*& tracked : wrs) tracked = TRY(qp.postReceive(buffer));
  return wrs;
}

Status expectFlushed(Fixture& test, std::span<const TrackedWr* const> wrs) {
  const TrackedWr* last = nullptr;
  for (const TrackedWr* tracked : wrs) {
    TRY(test.awaitStatus(*tracked, KP_WC_WR_FLUSH_ERR));
    if (last != nullptr) TRY(expectOrder(*last, *tracked));
    last = tracked;
  }
  return {};
}

// From `first` on, signalled or not.
Status expectFlushed(Fixture& test, const Step* first) {
  for (const Step* step = first; step != nullptr; step = step->next) {
    step->describe(test.doing());
    TRY(test.awaitStatus(*step->sent, KP_WC_WR_FLUSH_ERR));
    if (step->next != nullptr) {
      TRY(test.await(*step->next->sent));
      TRY(expectOrder(*step->sent, *step->next->sent));
    }
  }
  return {};
}

Status awaitErrorState(Fixture& test, const TestQp& qp) {
  if (test.device().quirks().hidesErrorState) return {};
  test.doing().append("query_qp after a failure");
  Result<kp_qp_attr> found;
  TRY(test.loopback().await("error state", [&] {
    found = qp.connection().query(KP_QP_STATE);
    return !found || found->qp_state == KP_QPS_ERR;
  }));
  TRY(found);
  return {};
}

Status stateIsReported(Fixture& test) {
  TRY(test.stop(test.responder));
  return awaitErrorState(test, test.responder);
}

Status receivesAreFlushed(Fixture& test) {
  const TrackedWrs receives = TRY(postReceives(test.responder));
  TRY(test.stop(test.responder));
  TRY(expectFlushed(test, receives));
  return awaitErrorState(test, test.responder);
}

// They are stuck behind a SEND that has no receive.
Status requestsAreFlushed(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  const Step* first = &TRY(test.requester.queue(KP_OP_SEND, near, far))->withoutReceive();
  TRY(test.requester.queue(KP_OP_WRITE, near, far))->unsignalled();
  TRY(test.requester.queue(KP_OP_READ, near, far));
  TRY(test.requester.queue(KP_OP_WRITE, near, far))->fenced().unsignalled();
  TRY(test.requester.post());
  TRY(test.stop(test.requester));
  return expectFlushed(test, first);
}

// What ib_drain_qp() relies on.
Status latePostsAreFlushed(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.stop(test.requester));
  for (u32 round = 0; round < 2; ++round) {
    const Step* first = &TRY(test.requester.queue(KP_OP_WRITE, near, far))->unsignalled();
    TRY(test.requester.queue(KP_OP_READ, near, far));
    TRY(test.requester.post());
    TRY(expectFlushed(test, first));
    test.doing().append("RECV in the error state");
    TRY(test.awaitStatus(*TRY(test.requester.postReceive(near)), KP_WC_WR_FLUSH_ERR));
  }
  return {};
}

Status anyLatePostIsFlushed(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.stop(test.requester));
  Step& step = TRY(test.requester.queue(test.opcode(), near, far))->withoutReceive();
  step.request.rkey = far.rkey;
  TRY(test.requester.post());
  return expectFlushed(test, &step);
}

// However far each has got, it comes back once, and none succeeds behind one that has not.
Status stopInMidTransfer(Fixture& test) {
  const auto [near, far] = TRY(test.registered(std::min<u64>(256 * kKiB, test.device().maxMrLength() / 2)));
  std::array<const Step*, kFew> steps{};
  for (const Step*& step : steps) step = TRY(test.requester.queue(test.opcode(), near, far));
  test.expectErrors();
  TRY(test.requester.post());
  TRY(test.pause(kMillisecond));
  TRY(test.stop(test.responder));
  TRY(test.stop(test.requester));
  for (const auto tracked : {&Step::sent, &Step::received}) {
    const TrackedWr* last = nullptr;
    for (const Step* step : steps) {
      if (step->*tracked == nullptr) continue;
      step->describe(test.doing());
      TRY(test.await(*(step->*tracked)));
      if (last != nullptr) TRY(expectOrder(*last, *(step->*tracked)));
      if (last != nullptr && last->wc.status != KP_WC_SUCCESS) TRY(expectFailure(*(step->*tracked)));
      last = step->*tracked;
    }
  }
  TRY(test.pause());
  far.shadow->acceptAsItIs(far.offset, far.length);
  return {};
}

Status flushedKeyRequestsDoNothing(Fixture& test) {
  const MrRange open = TRY(test.proven());
  MrRange closed = TRY(test.responder.map(*TRY(test.responder.mr(1)), *open.shadow, 0, kWord));
  TRY(test.stop(test.responder));
  const Step* first = TRY(test.responder.queueRegistration(closed, test.allAccess()));
  TRY(test.responder.queueInvalidation(open.rkey));
  TRY(test.responder.post());
  TRY(expectFlushed(test, first));

  TRY(test.connect());
  TRY(test.expectAllowed(open));
  return test.expectRefused(closed);
}

Status disconnectReachesBothEnds(Fixture& test) {
  const TrackedWrs receives = TRY(postReceives(test.requester));
  test.expectErrors();
  test.doing().append("disconnecting");
  TRY(checkCall(kp_cm_disconnect(test.pair().requester.connection().cm().get()), "disconnect"));
  TRY(expectFlushed(test, receives));
  return test.loopback().await("event at the peer",
                               [&] { return test.pair().responder.connection().peerLeft(); });
}

// In one chain: a WRITE that lands, an unsignalled request that is refused, and two that must do nothing.
Status refusalStopsTheChain(Fixture& test) {
  const auto [near, far] = TRY(test.registered(4 * kWord));
  const Step* good = TRY(test.requester.queue(KP_OP_WRITE, near.first(kWord), far.first(kWord)));
  Step* bad = TRY(test.requester.queue(test.opcode(), near.part(kWord, kWord),
                                       far.part(kWord, kWord).withKeyBitsFlipped(1)));
  bad->unsignalled().violating(Violation::protection, Place::remote);
  TRY(test.requester.queue(KP_OP_WRITE, near.last(kWord), far.last(kWord)))->unsignalled();
  TRY(test.requester.queue(KP_OP_WRITE, near.last(kWord), far.last(kWord)));
  test.expectErrors();
  TRY(test.requester.post());

  good->describe(test.doing());
  TRY(test.awaitStatus(*good->sent, KP_WC_SUCCESS));
  good->expectEffect();
  bad->describe(test.doing());
  TRY(test.awaitStatus(*bad->sent, *test.refusalOf(*bad).status));
  return expectFlushed(test, bad->next);
}

Status localFaultStopsTheChain(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  const TrackedWrs receives = TRY(postReceives(test.requester));
  Step& bad = TRY(test.requester.queue(KP_OP_WRITE, near.withKeyBitsFlipped(1), far))->unsignalled();
  bad.violating(Violation::protection, Place::local);
  TRY(test.requester.queue(KP_OP_WRITE, near, far));
  test.expectErrors();
  TRY(test.requester.post());

  // Then the QP lives on, and what was behind it was never posted.
  if (bad.refusedAtThePost) return test.requester.barrier();

  bad.describe(test.doing());
  TRY(test.await(*bad.sent));
  TRY(expectFailure(*bad.sent));
  TRY(stopIfIwarp(test, test.requester));
  TRY(expectFlushed(test, bad.next));
  test.doing().append("RECV, after a WRITE with a bad lkey");
  return expectFlushed(test, receives);
}

Status refusalStopsBothEnds(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  const TrackedWrs here = TRY(postReceives(test.requester));
  const TrackedWrs there = TRY(postReceives(test.responder));
  TRY(test.expectRefused(memory.withKeyBitsFlipped(1)));
  TRY(stopIfIwarp(test, test.requester));
  TRY(stopIfIwarp(test, test.responder));
  test.doing().append("the requester's RECV, after a refusal");
  TRY(expectFlushed(test, here));
  test.doing().append("the responder's RECV, after a refusal");
  TRY(expectFlushed(test, there));
  TRY(awaitErrorState(test, test.requester));
  return awaitErrorState(test, test.responder);
}

Status otherConnectionsGoOn(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  QpPair& bystander = test.pair();
  TRY(test.connect());
  TRY(test.expectRefused(memory.withKeyBitsFlipped(1)));
  test.switchTo(bystander);
  return test.expectAllowed(memory);
}

// Of the step that has just been refused.
Status expectUsualStatuses(Fixture& test) {
  const Step& step = *test.requester.steps().begin();
  const Refusal refusal = test.refusalOf(step);
  if (refusal.usualReceiveStatus) TRY(expectStatus(*step.received, *refusal.usualReceiveStatus));
  return refusal.usualStatus ? expectStatus(*step.sent, *refusal.usualStatus) : Status();
}

Status badLkeyHasItsStatus(Fixture& test) {
  TRY(test.expectRefused(TRY(test.proven()).withKeyBitsFlipped(1)));
  return expectUsualStatuses(test);
}

// The MR goes on behind the receive, so only the receive's own length can stop the last byte.
Status overflow(Fixture& test, u32 room) {
  const auto [message, buffer] = TRY(test.registered(room + 1));
  TRY(test.requester.queue(KP_OP_SEND, message, buffer.first(room)));
  return test.requester.runRefused(Violation::shortReceive, Place::receive);
}

Status messageTooLong(Fixture& test) {
  TRY(overflow(test, 61));
  for (const u32 room : {2 * test.mtu(), 0U}) {
    TRY(test.connect());
    TRY(overflow(test, room));
  }
  return {};
}

Status tooLongHasItsStatus(Fixture& test) {
  TRY(overflow(test, kWord));
  return expectUsualStatuses(test);
}

// A queue may be deeper than was asked for, but holds on to all that it accepts. The other queue's depth
// makes room for their completions.
constexpr u32 kShallow = 6;
constexpr u32 kOverfill = 100;

Status overfill(Fixture& test, const TestQp& qp, const char* what, FunctionRef<Result<TrackedWr*>()> post) {
  Array<const TrackedWr*> accepted;
  TRY(accepted.allocate(kOverfill));
  size_t count = 0;
  for (; count < kOverfill; ++count) {
    const Result<TrackedWr*> posted = post();
    if (count >= kShallow && isRefusedPost(posted)) break;
    accepted[count] = TRY(posted);
  }
  TRY(test.stop(qp));
  test.doing().print("flushing the {} {} that a queue of {} accepted", count, what, kShallow);
  return expectFlushed(test, accepted.span().first(count));
}

Status fullReceiveQueueLosesNothing(Fixture& test) {
  QpAttr attr = test.usualAttr();
  attr.recvDepth = kShallow;
  attr.sendDepth = kOverfill;
  TRY(test.connect(attr));
  const MrRange buffer = TRY(test.responder.registered(kWord));
  return overfill(test, test.responder, "receives", [&] { return test.responder.postReceive(buffer); });
}

Status fullSendQueueLosesNothing(Fixture& test) {
  QpAttr attr = test.usualAttr();
  attr.sendDepth = kShallow;
  attr.recvDepth = kOverfill;
  TRY(test.connect(attr));
  return overfill(test, test.requester, "SENDs", [&]() -> Result<TrackedWr*> {
    const Step& send = TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
    TRY(test.requester.post());
    return send.sent;
  });
}

// A QP may get more SGEs than it asked for, but not more than the device has.
Status tooManySgesAreRefused(Fixture& test) {
  const kp_device_info& info = test.ownersDevice().info();
  Array<MrRange> list;
  TRY(list.allocate((test.tries(kSend) ? info.max_recv_sge : info.max_send_sge) + 1));
  std::ranges::fill(list, TRY(test.proven()));
  const Step* step = TRY(test.queueUse(list.span()));
  test.expectErrors();
  if (const Status posted = test.requester.post(); !posted) return isRefusedPost(posted) ? Status() : posted;
  step->describe(test.doing());
  return fail(Symptom::accepted, "expected a list of {} SGEs to be refused, found that it was posted",
              list.size());
}

constexpr Case kErrorsCases[] = {
    {"query_state", stateIsReported},
    {"flush_receives", receivesAreFlushed},
    {"flush_requests", requestsAreFlushed, 0, kInfiniBand},
    {"drain", latePostsAreFlushed, 0, kKernelVerbs | kLateFlush},
    {"late", anyLatePostIsFlushed, kSend | kImmediates | kAtomics | kSendWithInv | kReadWithInv,
     kKernelVerbs | kLateFlush},
    {"in_flight", stopInMidTransfer, kSend, kMrs | kCleanRecord},
    {"flush_keys", flushedKeyRequestsDoNothing, kWrite, kFastReg | kLateFlush},
    {"disconnect", disconnectReachesBothEnds},
    {"stops_chain", refusalStopsTheChain, kByRkey, kInfiniBand},
    {"local_stops_chain", localFaultStopsTheChain},
    {"stops_both_ends", refusalStopsBothEnds, kWrite | kRead},
    {"spares_others", otherConnectionsGoOn, kWrite},
    {"lkey_status", badLkeyHasItsStatus, kByLkey | kResult},
    {"too_long", messageTooLong},
    {"too_long_status", tooLongHasItsStatus},
    {"receive_queue_full", fullReceiveQueueLosesNothing},
    {"send_queue_full", fullSendQueueLosesNothing, 0, kInfiniBand},
    {"too_many_sges", tooManySgesAreRefused, kSend | kSource, kCleanRecord},
};

}  // namespace

constinit const Family kErrors{"errors", kErrorsCases};

}  // namespace krping::conform
