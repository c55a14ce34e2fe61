// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A message that finds no receive waits for one or fails, as the connection was told. It is never lost.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// Time for more than seven retries, which must mean "for ever".
constexpr u64 kWhile = 80 * kMillisecond;

// Posts what is queued, of which only `blocked` lacks its receive, and supplies that late.
Status runWithLateReceive(Fixture& test, Step& blocked) {
  TRY(test.requester.post());
  TRY(test.pause(kWhile));
  blocked.describe(test.doing());
  if (blocked.sent->back())
    return fail(symptomOfStatus(blocked.sent->wc.status),
                "expected it to wait for a receive, found that it completed with '{}'",
                kp_status_name(blocked.sent->wc.status));
  TRY(test.responder.postReceive(blocked));
  return test.requester.finish();
}

// A WRITE's last packet is the one that waits, so it resumes in the middle.
Status waitsForItsReceive(Fixture& test) {
  TRY(test.needSendSges(2));
  const auto [near, far] = TRY(test.registered(3 * test.mtu()));
  const std::array gather{near.last(test.mtu() + 5), near.first(test.mtu() + 9)};
  Step* step = TRY(test.requester.queue(test.opcode(), gather, far.first(MrRanges(gather).bytes())));
  return runWithLateReceive(test, step->withoutReceive());
}

Status inlineDataWaits(Fixture& test) {
  TRY(test.needInline(1));
  Step* step = TRY(test.queueUse(TRY(test.responder.registered(std::min(33U, test.inlineBytes())))));
  return runWithLateReceive(test, step->inlined().withoutReceive());
}

// What is ahead of the SEND and what is behind it each happen once.
Status neighboursHappenOnce(Fixture& test) {
  const u32 length = test.tries(kAtomics) ? kWord : 2 * test.mtu() + 8;
  const auto [near, far] = TRY(test.registered(2 * length));
  TRY(test.requester.queue(test.opcode(), near.first(length), far.first(length)));
  Step* send = TRY(test.requester.queue(KP_OP_SEND, {}, {}));
  TRY(test.requester.queue(test.opcode(), near.last(length), far.last(length)));
  return runWithLateReceive(test, send->withoutReceive());
}

// As a storage host posts the registration for its next command.
Status registrationHappensOnce(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.requester.shadow(page()));
  MrRange memory = TRY(test.requester.map(*TRY(test.requester.mr(1)), *shadow, 0, kWord));
  Step* send = TRY(test.requester.queue(KP_OP_SEND, {}, {}));
  TRY(test.requester.queueRegistration(memory, test.allAccess()));
  return runWithLateReceive(test, send->withoutReceive());
}

// A fence waits for the READs ahead of it, and not for one behind it that the first try has started.
Status fenceLooksOnlyAhead(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  Step* send = TRY(test.requester.queue(KP_OP_SEND, {}, {}));
  TRY(test.requester.queue(KP_OP_READ, near, far));
  return runWithLateReceive(test, send->fenced().withoutReceive());
}

// The MR is closed while the WRITE's last packet waits. What came earlier may have landed.
Status keyDiesMeanwhile(Fixture& test) {
  const MrRange target = TRY(test.proven(2 * test.mtu() + kWord));
  Step& write = TRY(test.queueUse(target))->withoutReceive().violating(Violation::protection, Place::remote);
  test.expectErrors();
  TRY(test.requester.post());
  TRY(test.pause(kWhile / 4));
  TRY(test.responder.invalidate(target));
  TRY(test.responder.postReceive(write));
  write.describe(test.doing());
  TRY(test.awaitStatus(*write.sent, *test.refusalOf(write).status));
  target.shadow->acceptAsItIs(target.offset, 2 * test.mtu());
  return {};
}

template <u8 retries>
Status givesUp(Fixture& test) {
  QpAttr attr = test.usualAttr();
  attr.rnrRetries = retries;
  TRY(test.connect(attr));
  TRY(test.queueUse(TRY(test.responder.registered(kWord))))->withoutReceive();
  return test.requester.runRefused(Violation::noReceive, Place::receive);
}

Status endsTheConnection(Fixture& test) {
  TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
  return test.requester.runRefused(Violation::noReceive, Place::receive);
}

constexpr Case kRnrCases[] = {
    {"waits", waitsForItsReceive, kSend | kWriteImm, kInfiniBand},
    {"inline", inlineDataWaits, kSend, kInfiniBand},
    {"neighbours", neighboursHappenOnce, kByRkey, kInfiniBand},
    {"registration", registrationHappensOnce, 0, kInfiniBand | kFastReg},
    {"fenced", fenceLooksOnlyAhead, 0, kInfiniBand},
    {"key_dies", keyDiesMeanwhile, kWriteImm, kInfiniBand | kFastReg},
    {"no_retries", givesUp<0>, kSend, kInfiniBand},
    {"two_retries", givesUp<2>, kSend, kInfiniBand},
    {"fatal", endsTheConnection, 0, kIwarp},
};

}  // namespace

constinit const Family kReceiverNotReady{"rnr", kRnrCases};

}  // namespace krping::conform
