// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A request that is sent again does nothing twice. A QP that runs out of retries says so once, and gives the
// rest back.
#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// By hand, with two retries that take a fraction of a second.
Status createImpatientPair(Fixture& test) {
  TRY(test.createPair());
  test.requester.giveUpSoon();
  test.requester.attr().retry_cnt = 2;
  test.expectErrors();
  return {};
}

// The responder stays in RESET.
Status restIsFlushed(Fixture& test) {
  const u32 length = test.tries(kAtomics) ? kWord : 2 * test.mtu() + 1;
  const auto [near, far] = TRY(test.registered(length));
  TRY(createImpatientPair(test));
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  const TrackedWr& receive = *TRY(test.requester.postReceive(near));
  const Step& first = TRY(test.requester.queue(test.opcode(), near, far))->withoutReceive().unsignalled();
  TRY(test.requester.queue(KP_OP_SEND, near, far))->withoutReceive().unsignalled();
  TRY(test.requester.queue(test.opcode(), near, far))->withoutReceive();
  TRY(test.requester.post());

  for (const Step& step : test.requester.steps()) {
    step.describe(test.doing());
    TRY(test.awaitStatus(*step.sent, &step == &first ? KP_WC_RETRY_EXC_ERR : KP_WC_WR_FLUSH_ERR));
    if (&step != &first) TRY(expectOrder(*first.sent, *step.sent));
  }
  test.doing().append("RECV, once the retries have run out");
  return test.awaitStatus(receive, KP_WC_WR_FLUSH_ERR);
}

// The responder hears every try, and answers a QP that stays in RESET.
Status actsOnceUnanswered(Fixture& test) {
  const u32 length = test.tries(kAtomics) ? kWord : test.mtu() + 1;
  const auto [near, far] = TRY(test.registered(length));
  const MrRange untouched = TRY(test.responder.registered(length));
  TRY(test.createPair());
  const u32 deaf = test.requester.connection().number();
  TRY(createImpatientPair(test));
  test.responder.attr().dest_qp_num = deaf;
  TRY(test.bringUp());

  Step& step = *TRY(test.requester.queue(test.opcode(), near, far));
  if (step.sends()) TRY(test.responder.postReceive(step));
  const TrackedWr& spare = *TRY(test.responder.postReceive(untouched));
  TRY(test.requester.post());
  TRY(test.awaitStatus(*step.sent, KP_WC_RETRY_EXC_ERR));
  if (step.sends()) {
    TRY(test.responder.finishReceive(step));
  } else {
    // A busy responder may not have got to it yet.
    const u64 before = far.shadow->expectedWord(far.offset);
    step.expectEffect();
    near.shadow->acceptAsItIs(near.offset, near.length);
    TRY(test.watchFor("effect at the responder",
                      [&] { return far.shadow->wordAsItIs(far.offset) != before; }));
  }
  TRY(test.pause());
  return expectPending(spare, "for another SEND than the one that was repeated");
}

// A requester that starts again at its first sequence number stands in for an answer that was lost.
Status readIsServedAgainAfterAnEmptyWrite(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.connectByHand());
  TRY(test.requester.transfer(KP_OP_READ, near, far));
  TRY(test.requester.queue(KP_OP_WRITE, near.first(0), far.first(0)));
  TRY(test.awaitStatus(*TRY(test.requester.postAndForget()), KP_WC_SUCCESS));
  TRY(test.requester.moveTo(KP_QPS_RESET));
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  return test.requester.transfer(KP_OP_READ, near, far);
}

Status sparesOtherQps(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  QpPair& bystander = test.pair();
  TRY(createImpatientPair(test));
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
  TRY(test.awaitStatus(*TRY(test.requester.postAndForget()), KP_WC_RETRY_EXC_ERR));
  test.switchTo(bystander);
  return test.expectAllowed(memory);
}

constexpr Case kRetryCases[] = {
    {"exhausted", restIsFlushed, kTransfers | kFetchAdd},
    {"unanswered", actsOnceUnanswered, kSend | kFetchAdd},
    {"read_after_empty", readIsServedAgainAfterAnEmptyWrite},
    {"spares_others", sparesOtherQps, kSend},
};

}  // namespace

constinit const Family kRetries{"retries", kRetryCases, kInfiniBand};

}  // namespace krping::conform
