// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A CQ that several QPs share names the right one in each completion.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kSharers = 3;

Result<QpAttr> onSharedCq(Fixture& test, Endpoint& endpoint, u32 sharers = kSharers, bool pooled = false) {
  QpAttr attr = test.usualAttr();
  if (pooled) attr.cqMode = KP_CQ_SOFTIRQ;
  attr.cq = TRY(
      endpoint.createCq({.entries = sharers * Qp::cqEntries(attr), .mode = attr.cqMode, .pooled = pooled}));
  return attr;
}

Status takeTurns(Fixture& test, const QpAttr& requester, const QpAttr& responder) {
  const auto [near, far] = TRY(test.registered(test.mtu()));
  std::array<QpPair*, kSharers> pairs{};
  for (QpPair*& pair : pairs) {
    TRY(test.connect(requester, responder));
    pair = &test.pair();
  }
  for (u32 turn = 0; turn < 2 * kSharers; ++turn) {
    test.switchTo(*pairs[turn % kSharers]);
    TRY(test.requester.transfer(test.opcode(), near, far));
    if (!TRY(test.responder.idle()))
      return fail(Symptom::order,
                  "expected the receive to complete on the QP that the message came by, found another");
  }
  const u32 events = requester.cq->events() | responder.cq->events();
  return events == 0 ? Status() : eventRaised(events);
}

Status servesEachQp(Fixture& test) {
  const QpAttr requester = TRY(onSharedCq(test, test.loopback().requester()));
  return takeTurns(test, requester, TRY(onSharedCq(test, test.loopback().responder())));
}

Status servesAnSrq(Fixture& test) {
  const QpAttr requester = TRY(onSharedCq(test, test.loopback().requester()));
  QpAttr responder = TRY(onSharedCq(test, test.loopback().responder()));
  responder.srq = TRY(test.createSrq(kSharers))->get();
  return takeTurns(test, requester, responder);
}

// All send at once, and then one of them fails.
template <bool pooled>
Status servesACrowd(Fixture& test) {
  constexpr u32 kCrowd = 8;
  constexpr u32 kEach = 4;
  const auto [near, far] = TRY(test.registered(kWord));
  const QpAttr requester = TRY(onSharedCq(test, test.loopback().requester(), kCrowd, pooled));
  const QpAttr responder = TRY(onSharedCq(test, test.loopback().responder(), kCrowd, pooled));
  std::array<QpPair*, kCrowd> pairs{};
  for (QpPair*& pair : pairs) {
    TRY(test.connect(requester, responder));
    pair = &test.pair();
  }
  std::array<const TrackedWr*, size_t{kCrowd} * kEach> receives{};
  for (size_t turn = 0; turn < receives.size(); ++turn) {
    test.switchTo(*pairs[turn % kCrowd]);
    receives[turn] = TRY(test.responder.postReceive(far));
    TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
    TRY(test.requester.postAndForget());
  }
  for (size_t turn = 0; turn < receives.size(); ++turn) {
    TRY(test.awaitStatus(*receives[turn], KP_WC_SUCCESS));
    if (turn >= kCrowd) TRY(expectOrder(*receives[turn - kCrowd], *receives[turn]));
  }
  const TrackedWr& flushed = *TRY(test.responder.postReceive(far));
  TRY(test.stop(test.responder));
  TRY(test.awaitStatus(flushed, KP_WC_WR_FLUSH_ERR));
  test.switchTo(*pairs[0]);
  return test.requester.transfer(KP_OP_SEND, near, far);
}

// A driver for hardware takes a QP's completions out of the CQ when it is reset or destroyed, and moves the
// others up. This one is in the midst of its work: it has a receive waiting, and a SEND that waits for one.
template <bool destroys>
Status leavingSparesOthers(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(kWord));
  QpAttr shared = test.usualAttr();
  shared.cq =
      TRY(test.loopback().responder().createCq({.entries = 2 * Qp::cqEntries(shared), .mode = KP_CQ_RAW}));
  shared.cq->held = true;
  std::array<QpPair*, 2> pairs{};
  for (QpPair*& pair : pairs) {
    TRY(test.createPair(test.usualAttr(), shared));
    TRY(test.bringUp());
    pair = &test.pair();
  }
  std::array<const TrackedWr*, 7> receives{};
  for (size_t turn = 0; turn < receives.size(); ++turn) {
    test.switchTo(*pairs[turn % 2]);
    receives[turn] = TRY(test.responder.postReceive(buffer));
    TRY(test.requester.queue(KP_OP_SEND, {}, {}))->withoutReceive();
    TRY(test.requester.run());
  }
  test.switchTo(*pairs[1]);
  TRY(test.responder.postReceive(buffer));
  TRY(test.responder.queue(KP_OP_SEND, {}, {}))->withoutReceive();
  TRY(test.responder.postAndForget());
  TRY(test.pause());
  test.expectErrors();
  if (destroys)
    test.responder.connection().destroyUndrained();
  else
    TRY(test.responder.moveTo(KP_QPS_RESET));
  TRY(test.requester.queue(KP_OP_SEND, message, {}))->withoutReceive();
  TRY(test.requester.postAndForget());
  TRY(test.pause());

  test.switchTo(*pairs[0]);
  shared.cq->held = false;
  for (size_t turn = 0; turn < receives.size(); turn += 2) {
    TRY(test.awaitStatus(*receives[turn], KP_WC_SUCCESS));
    if (turn != 0) TRY(expectOrder(*receives[turn - 2], *receives[turn]));
  }
  return {};
}

constexpr Case kSharedCqCases[] = {
    {"shared", servesEachQp, kSend},
    {"shared_with_srq", servesAnSrq, kSend, kSharedReceives},
    {"crowd", servesACrowd<false>},
    // The pool keeps its CQs until the device goes.
    {"pooled", servesACrowd<true>, 0, kKernelVerbs | kThorough | kCleanRecord},
    {"reset_spares_others", leavingSparesOthers<false>, 0, kInfiniBand},
    {"destroy_spares_others", leavingSparesOthers<true>, 0, kInfiniBand | kCleanRecord},
};

}  // namespace

constinit const Family kCq{"cq", kSharedCqCases};

}  // namespace krping::conform
