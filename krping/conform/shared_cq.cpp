// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A CQ that several QPs share names the right one in each completion.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kSharers = 3;

Result<QpAttr> onSharedCq(Fixture& test, Endpoint& endpoint) {
  QpAttr attr = test.usualAttr();
  attr.cq = TRY(endpoint.createCq(kSharers * Qp::cqEntries(attr), attr.cqMode));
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
  Srq* srq = TRY(test.loopback().keep<Srq>());
  TRY(srq->create(test.responder.qp().device(), kSharers));
  const QpAttr requester = TRY(onSharedCq(test, test.loopback().requester()));
  QpAttr responder = TRY(onSharedCq(test, test.loopback().responder()));
  responder.srq = srq->get();
  return takeTurns(test, requester, responder);
}

constexpr Case kSharedCqCases[] = {
    {"shared", servesEachQp, kSend},
    {"shared_with_srq", servesAnSrq, kSend, kSharedReceives},
};

}  // namespace

constinit const Family kCq{"cq", kSharedCqCases};

}  // namespace krping::conform
