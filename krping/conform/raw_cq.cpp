// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A CQ that its owner arms and polls, as RDS and IPoIB do. The responder's receives complete on it.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kMostHeld = 256;

class RawCq {
 public:
  explicit RawCq(Fixture& test) : test_(test) {}

  // Only reap() and poll() take anything from it.
  Status connect(u32 entries = 2 * Fixture::kDepth, u32 vector = 0) {
    TRY(test_.device().require(KP_OP_READ));
    if (buffer_.length == 0) buffer_ = TRY(test_.responder.registered(kWord));
    QpAttr sender = test_.usualAttr();
    sender.sendDepth = kMostHeld + 1;
    QpAttr receiver = test_.usualAttr();
    receiver.recvDepth = kMostHeld + 1;
    Endpoint& endpoint = test_.loopback().responder();
    receiver.cq = TRY(endpoint.createCq({.entries = Qp::cqEntries(test_.usualAttr()), .mode = KP_CQ_RAW}));
    receiver.recvCq = cq_ = TRY(endpoint.createCq({.entries = entries, .vector = vector, .mode = KP_CQ_RAW}));
    cq_->overcommit();
    cq_->held = true;
    notified_ = 0;
    return test_.connect(sender, receiver);
  }
  kp_cq* get() const { return cq_->get(); }
  const SharedCq& cq() const { return *cq_; }

  // Empty SENDs. Gives the last one's receive.
  Result<const TrackedWr*> post(u32 count, u8 flags = 0) {
    Step* last = nullptr;
    for (u32 index = 0; index < count; ++index) {
      last = &TRY(test_.requester.queue(KP_OP_SEND, {}, buffer_))->unsignalled();
      last->request.flags |= flags;
      TRY(test_.responder.postReceive(*last));
    }
    const TrackedWr* received = last->received;
    TRY(test_.requester.postAndForget());
    return received;
  }
  Result<const TrackedWr*> deliver(u32 count = 1, u8 flags = 0) {
    const TrackedWr* received = TRY(post(count, flags));
    TRY(test_.requester.barrier());
    return received;
  }
  Result<u32> poll(u32 most) const {
    const int count = kp_cq_poll_some(get(), most);
    if (count == -EOVERFLOW)
      return fail(Symptom::extraCompletion, "expected poll_cq to give at most {}, found more", most);
    TRY(checkCall(count, "poll_cq"));
    return count;
  }
  Status reap(const TrackedWr& last, kp_status status = KP_WC_SUCCESS) const {
    Result<u32> polled;
    TRY(test_.watchFor("receive completion", [&] {
      while ((polled = poll(KP_CQ_LONGEST_POLL)) && *polled != 0) continue;
      return !polled || last.back();
    }));
    TRY(polled);
    return expectStatus(last, status);
  }

  Status arm(u32 flags) const { return checkCall(kp_cq_arm(get(), flags), "req_notify_cq"); }
  Status expectNotified(const char* after) {
    test_.doing().print("after {}", after);
    ++notified_;
    TRY(test_.watchFor("notification", [&] { return kp_cq_notifications(get()) >= notified_; }));
    return expectCount();
  }
  Status expectSilence(const char* after) const {
    test_.doing().print("after {}", after);
    TRY(test_.pause());
    return expectCount();
  }

 private:
  Status expectCount() const {
    const u32 found = kp_cq_notifications(get());
    return found == notified_ ? Status()
                              : fail(Symptom::event, "expected {} notifications, found {}", notified_, found);
  }

  Fixture& test_;
  SharedCq* cq_ = nullptr;
  MrRange buffer_;
  u32 notified_ = 0;
};

u8 solicitedIfSound(const Fixture& test) {
  return test.device().quirks().losesSolicited ? 0 : KP_SEND_SOLICITED;
}

Status silentUnlessArmed(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect());
  TRY(cq.deliver());
  const TrackedWr& last = *TRY(cq.deliver(1, solicitedIfSound(test)));
  TRY(cq.expectSilence("two completions on a CQ that was never armed"));
  TRY(expectPending(last, "in its own CQ"));
  return cq.reap(last);
}

Status oneNotificationForEachArming(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect());
  for (const u8 flags : {u8{0}, solicitedIfSound(test)}) {
    TRY(cq.arm(KP_CQ_NEXT_COMP));
    TRY(cq.arm(KP_CQ_NEXT_COMP));
    TRY(cq.expectSilence("arming an empty CQ"));
    TRY(cq.deliver(1, flags));
    TRY(cq.expectNotified("a completion on an armed CQ"));
    TRY(cq.reap(*TRY(cq.deliver(2, flags))));
    TRY(cq.expectSilence("more completions, without arming again"));
  }
  return {};
}

Status plainMessageIsNotSolicited(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect());
  TRY(cq.arm(KP_CQ_SOLICITED));
  TRY(cq.reap(*TRY(cq.deliver())));
  return cq.expectSilence("a plain SEND, on a CQ that is armed for solicited ones");
}

// The flag travels in a message's last packet.
Status solicitedMessageNotifies(Fixture& test) {
  if (solicitedIfSound(test) == 0)
    return unsupported("it needs solicited SENDs, which do not work on {} (completions.other_flags.send)",
                       test.device().name());
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 5));
  RawCq cq(test);
  TRY(cq.connect());
  for (const u32 length : {1U, near.length}) {
    TRY(cq.arm(KP_CQ_SOLICITED));
    Step& step = *TRY(test.requester.queue(test.opcode(), near.first(length), far.first(length)));
    step.request.flags |= KP_SEND_SOLICITED;
    TRY(test.requester.post());
    TRY(cq.expectNotified("a solicited message, on a CQ that is armed for one"));
    TRY(cq.reap(*step.received));
    TRY(test.requester.finish());
  }
  return {};
}

template <u32 flags>
Status flushNotifies(Fixture& test) {
  const MrRange buffer = TRY(test.responder.registered(kWord));
  RawCq cq(test);
  TRY(cq.connect());
  const TrackedWr& received = *TRY(test.responder.postReceive(buffer));
  TRY(cq.arm(flags));
  TRY(test.stop(test.responder));
  TRY(cq.expectNotified("a flush, on an armed CQ"));
  return cq.reap(received, KP_WC_WR_FLUSH_ERR);
}

template <u32 first, u32 second>
Status widerArmingWins(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect());
  TRY(cq.arm(first));
  TRY(cq.arm(second));
  const TrackedWr& last = *TRY(cq.deliver());
  TRY(cq.expectNotified("a plain SEND, on a CQ that is armed in both ways"));
  return cq.reap(last);
}

// A consumer polls until this says 0, and then sleeps.
Status missedEventsAreReported(Fixture& test) {
  constexpr u32 kFlags = KP_CQ_NEXT_COMP | KP_CQ_REPORT_MISSED_EVENTS;
  RawCq cq(test);
  TRY(cq.connect());
  const TrackedWr& last = *TRY(cq.deliver());
  const int missed = kp_cq_arm(cq.get(), kFlags);
  TRY(checkCall(missed, "req_notify_cq"));
  if (missed == 0)
    TRY(cq.expectNotified("arming a CQ that held a completion, which reported nothing missed"));
  TRY(cq.reap(last));
  test.doing().append("arming a CQ that has been emptied");
  return test.watchFor("end to its reports of missed events",
                       [&] { return cq.poll(1) && kp_cq_arm(cq.get(), kFlags) == 0; });
}

// The core takes a short batch for an empty CQ. One short batch may only mean that the device was slow.
Status batchesAreAsAsked(Fixture& test) {
  constexpr std::array kBatches{1U, 0U, 2U, 3U, u32{KP_CQ_LONGEST_POLL}, 1U};
  RawCq cq(test);
  TRY(cq.connect());
  Status whole;
  for (const u64 rest : {kMillisecond, 100 * kMillisecond, kSecond}) {
    const TrackedWr& last = *TRY(cq.deliver(7 + KP_CQ_LONGEST_POLL));
    TRY(test.pause(rest));
    test.doing().append("polling a CQ that holds enough");
    whole = {};
    for (const u32 batch : kBatches)
      if (const u32 count = TRY(cq.poll(batch)); whole) whole = expectValue("the batch", batch, count);
    TRY(cq.reap(last));
    TRY(expectValue("the batch of an empty CQ", 0, TRY(cq.poll(KP_CQ_LONGEST_POLL))));
    if (whole) break;
  }
  return whole;
}

// A ring of a power of two has one entry less than it seems.
Status holdsWhatItSays(Fixture& test) {
  RawCq cq(test);
  for (const u32 entries : {1U, 31U, 32U}) {
    TRY(cq.connect(entries));
    test.doing().print("a CQ of {} entries", entries);
    TRY(expectAtLeast("its cqe", entries, kp_cq_capacity(cq.get())));
    for (u32 round = 0; round < 2; ++round)
      TRY(cq.reap(*TRY(cq.deliver(std::min(kp_cq_capacity(cq.get()), kMostHeld)))));
  }
  return {};
}

// A CQ may be larger than it says, but loses nothing in silence.
Status overrunIsReported(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect(4));
  const u32 capacity = kp_cq_capacity(cq.get());
  if (capacity >= kMostHeld) return unsupported("the device's least CQ has {} entries", capacity);
  test.expectOverrun();
  const u32 count = std::min(2 * capacity + 2, kMostHeld);
  const u64 before = test.responder.connection().completions();
  TRY(cq.post(count));
  TRY(test.pause());
  test.doing().print("{} completions for a CQ of {}", count, capacity);
  return test.watchFor("CQ error event, though completions are lost,", [&] {
    return (cq.cq().events() & bitOf(KP_EVENT_CQ_ERR)) != 0 ||
           (cq.poll(KP_CQ_LONGEST_POLL) && test.responder.connection().completions() - before == count);
  });
}

// What it holds wraps round the end of its ring each time.
Status resizeKeepsCompletions(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect(15));
  for (const u32 entries : {100U, 15U}) {
    TRY(cq.reap(*TRY(cq.deliver(std::min(kp_cq_capacity(cq.get()), kMostHeld) - 4))));
    const TrackedWr& first = *TRY(cq.deliver());
    const TrackedWr& last = *TRY(cq.deliver(9));
    test.doing().print("resizing a CQ to {} entries", entries);
    TRY(checkOptional(kp_cq_resize(cq.get(), entries), "resize_cq"));
    TRY(expectAtLeast("its cqe", entries, kp_cq_capacity(cq.get())));
    TRY(cq.reap(last));
    TRY(expectValue("the completions that it has kept", 9, first.back() ? last.rank - first.rank : 0));
    TRY(cq.reap(*TRY(cq.deliver(entries))));
  }
  return {};
}

Status resizeLosesNothing(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect());
  const TrackedWr& first = *TRY(cq.deliver());
  const TrackedWr& last = *TRY(cq.deliver(Fixture::kDepth));
  TRY(test.pause());
  test.doing().append("resizing a CQ to less than it holds");
  const int result = kp_cq_resize(cq.get(), 2);
  if (result == -EOPNOTSUPP) return checkOptional(result, "resize_cq");
  TRY(cq.reap(last));
  TRY(expectValue("the completions that it has kept", Fixture::kDepth,
                  first.back() ? last.rank - first.rank : 0));
  return expectDenied(checkCall(kp_cq_resize(cq.get(), test.device().info().max_cqe + 1), "resize_cq"),
                      "a size over max_cqe");
}

// The time runs out for a completion that stays alone.
Status moderationOnlyDelays(Fixture& test) {
  RawCq cq(test);
  TRY(cq.connect());
  TRY(checkOptional(kp_cq_moderate(cq.get(), 8, 100), "modify_cq"));
  TRY(cq.arm(KP_CQ_NEXT_COMP));
  const TrackedWr& last = *TRY(cq.deliver());
  TRY(cq.expectNotified("one completion on a moderated CQ"));
  return cq.reap(last);
}

Status everyVectorNotifies(Fixture& test) {
  RawCq cq(test);
  for (u32 vector = 0; vector < test.device().info().completion_vectors; ++vector) {
    QpPair& previous = test.pair();
    TRY(cq.connect(Fixture::kDepth, vector));
    if (vector != 0) TRY(test.disconnect(previous));
    TRY(cq.arm(KP_CQ_NEXT_COMP));
    const TrackedWr& last = *TRY(cq.deliver());
    const Status notified = cq.expectNotified("a completion");
    test.doing().print("a completion on vector {}", vector);
    TRY(notified);
    TRY(cq.reap(last));
  }
  return {};
}

constexpr Case kRawCqCases[] = {
    {"unarmed", silentUnlessArmed},
    {"once", oneNotificationForEachArming},
    {"batches", batchesAreAsAsked},
    {"vectors", everyVectorNotifies},
    {"missed_events", missedEventsAreReported, 0, kKernelVerbs},
    {"flush", flushNotifies<KP_CQ_NEXT_COMP>},
    {"capacity", holdsWhatItSays, 0, kCleanRecord},
    {"resize", resizeKeepsCompletions, 0, kCleanRecord},
    {"resize_refused", resizeLosesNothing, 0, kCleanRecord},
    {"overrun", overrunIsReported, 0, kCleanRecord},
    {"moderation", moderationOnlyDelays},
    {"unsolicited", plainMessageIsNotSolicited},
    {"solicited", solicitedMessageNotifies, kSend | kImmediates},
    {"solicited_flush", flushNotifies<KP_CQ_SOLICITED>},
    {"widened", widerArmingWins<KP_CQ_SOLICITED, KP_CQ_NEXT_COMP>},
    {"not_narrowed", widerArmingWins<KP_CQ_NEXT_COMP, KP_CQ_SOLICITED>},
};

}  // namespace

constinit const Family kRawCq{"raw_cq", kRawCqCases};

}  // namespace krping::conform
