// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Features that work by themselves, and that stress has found to fail together.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// The two posts have to meet within one round trip.
constexpr u32 kMeetings = 64;

// How a storage target sends a short answer.
Status inlineInvalidation(Fixture& test) {
  TRY(test.needInline(kWord));
  const auto [message, landing] = TRY(test.registered(kWord));
  const MrRange lent = TRY(test.responder.registered(kWord));
  TRY(test.requester.queue(KP_OP_SEND_WITH_INV, message, landing))->inlined().request.rkey = lent.rkey;
  return test.requester.run();
}

// A send queue that waits for its own READ must go on answering the peer's.
Status fencesBothWays(Fixture& test) {
  const std::array qps{&test.requester, &test.responder};
  std::array<MrRange, 2> memory;
  for (size_t index = 0; index < 2; ++index) memory[index] = TRY(qps[index]->registered(size_t{3} * kWord));
  for (u32 round = 0; round < kMeetings; ++round) {
    for (size_t index = 0; index < 2; ++index) {
      const MrRange sink = memory[index].part(kWord, kWord);
      TRY(qps[index]->queue(KP_OP_READ, sink, memory[1 - index].first(kWord)));
      TRY(qps[index]->queue(KP_OP_WRITE, sink, memory[1 - index].last(kWord)))->fenced();
    }
    for (TestQp* qp : qps) TRY(qp->post());
    for (TestQp* qp : qps)
      for (const Step& step : qp->steps()) TRY(test.await(*step.sent));
    for (TestQp* qp : qps) TRY(qp->finish());
  }
  return {};
}

constexpr Case kCombinedCases[] = {
    {"inline_invalidation", inlineInvalidation, 0, kFastReg},
    {"fences_both_ways", fencesBothWays},
};

}  // namespace

constinit const Family kCombined{"combined", kCombinedCases};

}  // namespace krping::conform
