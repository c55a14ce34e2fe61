// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An atomic changes its one word as the arithmetic says, and returns what was there.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

struct Operands {
  u64 initial;
  u64 compareOrAdd;
};

Status apply(Fixture& test, const MrRange& word, Operands operands) {
  word.shadow->store(word.offset, operands.initial);
  TRY(test.queueUse(word))->request.compare_add = operands.compareOrAdd;
  return test.requester.run();
}

Status carries(Fixture& test) {
  constexpr Operands kSums[] = {
      {0, 1},       {0xff, 1}, {0xffff'ffff, 1},  {~u64{0}, 1},
      {5, ~u64{0}}, {7, 0},    {1, u64{1} << 32}, {0x0123'4567'89ab'cdef, 0x8000'0000'8000'0000},
  };
  const MrRange word = TRY(test.responder.registered(kWord));
  for (const Operands& operands : kSums) TRY(apply(test, word, operands));
  return {};
}

Status swapsWhenEqual(Fixture& test) {
  const MrRange word = TRY(test.responder.registered(kWord));
  for (const u64 value : {u64{0}, ~u64{0}, test.random().next()}) TRY(apply(test, word, {value, value}));
  TRY(test.queueUse(word))->request.swap = 0;
  return test.requester.run();
}

Status keepsWhenAnyBitDiffers(Fixture& test) {
  const MrRange word = TRY(test.responder.registered(kWord));
  for (u32 bit = 0; bit < 64; bit += 3) {
    const u64 value = test.random().next();
    TRY(apply(test, word, {value, value ^ u64{1} << bit}));
  }
  return apply(test, word, {1, 0});
}

Status findsItsWord(Fixture& test) {
  const MrRange memory = TRY(test.owner().registered(3 * page()));
  const u32 secondPage = page() - TestQp::kMidPage;
  for (const u32 at :
       {0U, kWord, secondPage - kWord, secondPage, secondPage + page() + 24, memory.length - kWord})
    TRY(test.expectAllowed(memory.part(at, kWord)));
  return {};
}

// More of them than may be outstanding. Each returns the sum of those before it.
Status pipelined(Fixture& test) {
  const auto [results, word] = TRY(test.registered(Fixture::kDepth * kWord, kWord));
  for (u32 at = 0; at < results.length; at += kWord)
    TRY(test.requester.queue(test.opcode(), results.part(at, kWord), word));
  return test.requester.run();
}

Status misaligned(Fixture& test) {
  const MrRange memory = TRY(test.proven(64));
  return test.expectRefused(memory.part(4, kWord), Violation::misaligned);
}

constexpr Case kAtomicsCases[] = {
    {"carries", carries, kFetchAdd},
    {"equal", swapsWhenEqual, kCompareSwap},
    {"unequal", keepsWhenAnyBitDiffers, kCompareSwap},
    {"placement", findsItsWord, kAtomics | kResult},
    {"pipelined", pipelined, kAtomics},
    {"misaligned", misaligned, kFetchAdd},
};

}  // namespace

constinit const Family kAtomicOperations{"atomics", kAtomicsCases};

}  // namespace krping::conform
