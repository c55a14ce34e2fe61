// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP tries as often, and waits as long, as it was told. A busy host is slower, so no time has an upper
// bound.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u8 kAckTimeout67ms = 14;
// A kernel's timer may be early by a tick.
constexpr u64 kTick = 10 * kMillisecond;

constexpr u64 ackTime(u8 exponent) { return u64{4096} << exponent; }

// The codes double every second step, from 10 us. 0 comes after 31.
constexpr u64 rnrTime(u8 code) {
  const u32 step = code == 0 ? 32 : code;
  return (step % 2 == 0 ? 10 * kMicrosecond : 15 * kMicrosecond) << step / 2;
}
static_assert(rnrTime(12) == 640 * kMicrosecond && rnrTime(31) == 491520 * kMicrosecond);

struct Doomed {
  const TrackedWr* tracked;
  u64 postedAt;
};

Result<Doomed> postDoomedSend(Fixture& test) {
  test.expectErrors();
  TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
  const u64 now = kp_now_ns();
  return Doomed{TRY(test.requester.postAndForget()), now};
}

// The run's timeout starts when the time is up.
Status expectFailureAfter(Fixture& test, Doomed send, kp_status status, u64 least) {
  const TrackedWr& tracked = *send.tracked;
  const u64 start = send.postedAt;
  TRY(test.pause(least - std::min(least, kp_now_ns() - start)));
  TRY(test.awaitStatus(tracked, status));
  if (tracked.at - start >= least) return {};
  return fail(Symptom::other, "expected it to fail after {}us or more, found that it failed after {}us",
              least / kMicrosecond, (tracked.at - start) / kMicrosecond);
}

// The case has missed a deadline that it gave the device, which may now do either of two things.
Failure tooBusy(Fixture& test) {
  test.expectErrors();
  return unsupported("the host is too busy for it");
}

// The responder stays in RESET.
Result<Doomed> sendToNobody(Fixture& test, u8 timeout, u8 retries) {
  TRY(test.createPair());
  test.requester.attr().timeout = timeout;
  test.requester.attr().retry_cnt = retries;
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  const Doomed sent = TRY(postDoomedSend(test));
  test.doing().print("a SEND to nobody, with timeout {} and retry_cnt {}", timeout, retries);
  return sent;
}

// Half a timeout is allowed for coarse timers.
template <u8 timeout, u8 retries>
Status retriesRunOut(Fixture& test) {
  const Doomed sent = TRY(sendToNobody(test, timeout, retries));
  return expectFailureAfter(test, sent, KP_WC_RETRY_EXC_ERR,
                            ackTime(timeout) > kTick ? retries * ackTime(timeout) + ackTime(timeout) / 2 : 0);
}

Status timeoutZeroIsEndless(Fixture& test) {
  const TrackedWr& sent = *TRY(sendToNobody(test, 0, 0)).tracked;
  TRY(test.pause(5 * kTick));
  TRY(expectPending(sent, "for ever"));
  TRY(test.stop(test.requester));
  return test.awaitStatus(sent, KP_WC_WR_FLUSH_ERR);
}

// A QP with nothing outstanding has nothing to time out.
Status idleQpStaysUp(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  test.requester.attr().timeout = kAckTimeout67ms;
  test.requester.attr().retry_cnt = 0;
  TRY(test.bringUp());
  test.expectErrors();
  for (const u64 rest : {2 * ackTime(kAckTimeout67ms), u64{0}}) {
    const u64 start = kp_now_ns();
    const Status done = test.requester.transfer(KP_OP_SEND, near, far);
    if (!done && done.error().symptom() == symptomOfStatus(KP_WC_RETRY_EXC_ERR) &&
        kp_now_ns() - start > ackTime(kAckTimeout67ms) / 2)
      return tooBusy(test);
    TRY(done);
    TRY(test.pause(rest));
  }
  return {};
}

// Everything is lost the first time. Between two messages that span packets are the ones under test.
Status lostRequestsAreSentAgain(Fixture& test) {
  constexpr u8 kTimeout = kAckTimeout67ms + 1;
  const u32 slot = 2 * test.mtu() + kWord;
  const u32 length = test.tries(kAtomics) ? kWord : slot;
  const auto [near, far] = TRY(test.registered(4 * slot));
  TRY(test.createPair());
  test.requester.attr().timeout = kTimeout;
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  TRY(test.responder.advanceTo(KP_QPS_INIT));
  for (u32 index = 0; index < 4; ++index) {
    const bool outer = index % 3 == 0;
    TRY(test.requester.queue(outer ? KP_OP_SEND : test.opcode(),
                             near.part(index * slot, outer ? slot : length),
                             far.part(index * slot, outer ? slot : length)));
  }
  const u64 start = kp_now_ns();
  TRY(test.requester.post());
  TRY(test.pause());
  TRY(test.responder.advanceTo(KP_QPS_RTS));
  if (kp_now_ns() - start > kTransportRetries * ackTime(kTimeout) / 2) return tooBusy(test);
  return test.requester.finish();
}

Result<Doomed> sendWithoutReceive(Fixture& test, u8 code, u8 retries) {
  TRY(test.createPair());
  test.requester.attr().rnr_retry = retries;
  test.requester.attr().min_rnr_timer = 1;  // only the responder's counts
  test.responder.attr().min_rnr_timer = code;
  TRY(test.bringUp());
  return postDoomedSend(test);
}

// All at once. The shorter ones would be lost in a tick.
Status everyRnrDelay(Fixture& test) {
  const auto codeOf = [](size_t index) { return static_cast<u8>((32 - index) % 32); };
  std::array<Doomed, 11> sends{};
  for (size_t index = 0; index < sends.size(); ++index)
    sends[index] = TRY(sendWithoutReceive(test, codeOf(index), 1));
  for (size_t index = 0; index < sends.size(); ++index) {
    test.doing().print("a SEND without a receive, with min_rnr_timer {} and one retry", codeOf(index));
    TRY(expectFailureAfter(test, sends[index], KP_WC_RNR_RETRY_EXC_ERR, rnrTime(codeOf(index)) - kTick));
  }
  return {};
}

constexpr u8 kRnrDelay82ms = 26;

Status everyRnrRetry(Fixture& test) {
  const Doomed sent = TRY(sendWithoutReceive(test, kRnrDelay82ms, 2));
  return expectFailureAfter(test, sent, KP_WC_RNR_RETRY_EXC_ERR, 2 * (rnrTime(kRnrDelay82ms) - kTick));
}

// Each message has its one retry, whatever the last has used.
Status rnrRetriesAreRenewed(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  test.requester.attr().rnr_retry = 1;
  test.responder.attr().min_rnr_timer = kRnrDelay82ms;
  TRY(test.bringUp());
  for (u32 round = 0; round < 2; ++round) {
    Step& step = TRY(test.requester.queue(KP_OP_SEND, near, far))->withoutReceive();
    const u64 start = kp_now_ns();
    TRY(test.requester.post());
    TRY(test.pause());
    TRY(test.responder.postReceive(step));
    if (kp_now_ns() - start > rnrTime(kRnrDelay82ms) - kTick) return tooBusy(test);
    TRY(test.requester.finish());
  }
  return {};
}

constexpr Case kTimerCases[] = {
    {"no_retries", retriesRunOut<kAckTimeout67ms, 0>},
    {"two_retries", retriesRunOut<kAckTimeout67ms, 2>},
    {"seven_retries", retriesRunOut<8, 7>},
    {"endless", timeoutZeroIsEndless},
    {"idle", idleQpStaysUp},
    {"resend", lostRequestsAreSentAgain, kTransfers | kFetchAdd},
    {"rnr_delays", everyRnrDelay},
    {"rnr_retries", everyRnrRetry},
    {"rnr_renewed", rnrRetriesAreRenewed},
};

}  // namespace

constinit const Family kTimers{"timers", kTimerCases, kInfiniBand};

}  // namespace krping::conform
