// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/damage.hpp"

namespace krping {

Damage Damage::of(ConstBytes found, size_t first, FunctionRef<u8(size_t offset)> expected) {
  constexpr size_t kLongestSample = 16;
  Damage damage{first, expected(first), found[first]};
  for (size_t offset = first; offset < found.size(); ++offset) {
    if (found[offset] == expected(offset)) continue;
    ++damage.count;
    if (offset < first + kLongestSample) damage.together = offset - first + 1;
  }
  const u32 flipped = damage.expected ^ damage.found;
  if (damage.count == 1 && (flipped & (flipped - 1)) == 0) damage.kind = oneBit;
  return damage;
}

const char* Damage::words() const {
  constexpr std::array kWords{"of no known origin", "by one bit", "stale", "shifted", "another transfer's"};
  return kWords[kind];
}

Failure dataMismatch(u64 iteration, const Damage& damage) {
  return fail(EILSEQ, "data mismatch in iteration {} at offset {}: expected {x}, found {x}; {} wrong, {}",
              iteration, damage.offset, damage.expected, damage.found, damage.count, damage.words());
}

}  // namespace krping
