// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An MR opens each of its bytes, and not one more. Most lie inside a page, so a lax driver does no harm.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// Starts one byte after an aligned word does, and ends one byte before another does.
Result<MrRange> narrowMr(Fixture& test) {
  return test.owner().registered(8 * kWord - 2, test.allAccess(), TestQp::kMidPage + 1);
}

Status bothEdgesAreInside(Fixture& test) {
  const MrRange memory = TRY(narrowMr(test));
  TRY(test.expectAllowed(memory.first(1)));
  TRY(test.expectAllowed(memory.last(1)));
  TRY(test.expectAllowed(memory));
  return test.expectAllowed(TRY(test.owner().registered(1)));
}

Status oneByteBeforeTheStart(Fixture& test) {
  return test.expectRefused(TRY(narrowMr(test)).part(-1, kWord));
}

Status oneBytePastTheEnd(Fixture& test) {
  const MrRange memory = TRY(narrowMr(test));
  return test.expectRefused(memory.part(memory.length + 1 - kWord, kWord));
}

// Here the room that is left is negative.
Status whollyPastTheEnd(Fixture& test) {
  const MrRange memory = TRY(narrowMr(test));
  return test.expectRefused(memory.part(memory.length + 1, kWord));
}

// And here the last place where it could start is.
Status longerThanTheMr(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  return test.expectRefused(memory.first(memory.length + 1));
}

Status lastPacketOverruns(Fixture& test) {
  const MrRange memory = TRY(test.proven(3 * test.mtu()));
  return test.expectRefused(memory.first(memory.length + 1), Violation::outOfBounds);
}

// Same pages, same address, fewer bytes.
Status oldLengthIsGone(Fixture& test) {
  const MrRange before = TRY(test.proven(8 * kWord));
  const MrRange shorter = TRY(test.owner().reregister(before, before.first(kWord), test.allAccess()));
  TRY(test.expectAllowed(shorter));
  return test.expectRefused(shorter.part(kWord, kWord));
}

Status oldStartIsGone(Fixture& test) {
  const MrRange before = TRY(test.proven(8 * kWord));
  const MrRange later = TRY(test.owner().reregister(before, before.part(kWord, kWord), test.allAccess()));
  return test.expectRefused(later.part(-std::int64_t{kWord}, kWord));
}

// The MR still has room for the next page, and once had it.
Status oldPagesAreGone(Fixture& test) {
  const MrRange before = TRY(test.owner().registered(2 * page(), test.allAccess(), 0));
  const MrRange onePage = TRY(test.owner().reregister(before, before.first(page()), test.allAccess()));
  return test.expectRefused(onePage.part(page(), 1));
}

Status allAddressBitsCount(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  return test.expectRefused(memory.namedAs(memory.address + (u64{1} << 32)));
}

// The end of this range is a small number.
Status rangeDoesNotWrap(Fixture& test) {
  const MrRange memory = TRY(test.proven(2 * kWord));
  return test.expectRefused(memory.namedAs(u64{0} - kWord));
}

constexpr Case kBoundsCases[] = {
    {"edges", bothEdgesAreInside, kTransfers | kSource | kSink},
    {"before_start", oneByteBeforeTheStart, kByRkey | kByLkey},
    {"past_end", oneBytePastTheEnd, kByRkey | kByLkey | kWriteImm},
    {"beyond_end", whollyPastTheEnd, kWrite | kSource},
    {"too_long", longerThanTheMr, kWrite | kRead},
    {"last_packet", lastPacketOverruns, kTransfers},
    {"shrunk", oldLengthIsGone, kWrite | kRead, kFastReg},
    {"moved", oldStartIsGone, kWrite, kFastReg},
    {"dropped_page", oldPagesAreGone, kWrite, kFastReg},
    {"high_bits", allAddressBitsCount, kWrite | kSource, kCleanRecord},
    {"wrap", rangeDoesNotWrap, kWrite, kCleanRecord},
};

}  // namespace

constinit const Family kBounds{"bounds", kBoundsCases, kMrs};

}  // namespace krping::conform
