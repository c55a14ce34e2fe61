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
  const auto [message, connectQueue] = TRY(test.registered(kWord));
  const MrRange lent = TRY(test.responder.registered(kWord));
  TRY(test.requester.queue(KP_OP_SEND_WITH_INV, message, connectQueue))->inlined().request.rkey = lent.rkey;
  return test.requester.run();
}

// A send queue that waits for its own READ must go on answering the peer's.
Status fencesBothWays(Fixture& test) {
  const std::array sides{&test.requester, &test.responder};
  std::array<MrRange, 2> memory;
  for (size_t side = 0; side < 2; ++side) memory[side] = TRY(sides[side]->registered(size_t{3} * kWord));
  for (u32 round = 0; round < kMeetings; ++round) {
    for (size_t side = 0; side < 2; ++side) {
      const MrRange sink = memory[side].part(kWord, kWord);
      TRY(sides[side]->queue(KP_OP_READ, sink, memory[1 - side].first(kWord)));
      TRY(sides[side]->queue(KP_OP_WRITE, sink, memory[1 - side].last(kWord)))->fenced();
    }
    for (TestQp* side : sides) TRY(side->post());
    for (TestQp* side : sides)
      for (const Step& step : side->steps()) TRY(test.await(*step.sent));
    for (TestQp* side : sides) TRY(side->finish());
  }
  return {};
}

constexpr Case kCases[] = {
    {"inline_invalidation", inlineInvalidation, 0, kFastReg},
    {"fences_both_ways", fencesBothWays},
};

}  // namespace

constinit const Family kCombined{"combined", kCases};

}  // namespace krping::conform
