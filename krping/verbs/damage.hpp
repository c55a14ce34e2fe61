// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What is wrong with data that is not as it should be.
#pragma once

#include "krping/base/error.hpp"
#include "krping/base/function.hpp"

namespace krping {

struct Damage {
  enum Kind : u8 { unknown, oneBit, stale, shifted, foreign };
  // Fewer bytes than this may turn up anywhere by chance.
  static constexpr size_t kLeastSample = 4;

  // Of the bytes from `first` on. It can tell no more of their kind than `oneBit`.
  static Damage of(ConstBytes found, size_t first, FunctionRef<u8(size_t offset)> expected);
  // The first of the wrong bytes, to look for elsewhere; empty if there are too few together.
  ConstBytes sample(ConstBytes bytes) const {
    return together >= kLeastSample ? bytes.subspan(offset, together) : ConstBytes();
  }
  // Completes "8 wrong, ".
  const char* words() const;

  size_t offset = 0;
  u8 expected = 0;
  u8 found = 0;
  Kind kind = unknown;
  size_t count = 0;
  size_t together = 0;  // from the first to the last wrong one of the next 16
};

Failure dataMismatch(u64 iteration, const Damage& damage);

}  // namespace krping
