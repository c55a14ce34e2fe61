// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Integer arithmetic that holds for a week at 800 Gb/s. The kernel has neither floats nor libgcc.
#pragma once

#include "krping/base/types.hpp"

namespace krping {

__extension__ using u128 = unsigned __int128;

// Rounds down, and saturates. Zero for a zero divisor.
constexpr u64 divide(u128 dividend, u64 divisor) {
  if (divisor == 0) return 0;
  u128 remainder = dividend >> 64;
  if (remainder >= divisor) return ~u64{0};
  u64 quotient = 0;
  for (int bit = 63; bit >= 0; --bit) {
    remainder = remainder << 1 | (static_cast<u64>(dividend) >> bit & 1);
    const bool fits = remainder >= divisor;
    if (fits) remainder -= divisor;
    quotient = quotient << 1 | (fits ? 1 : 0);
  }
  return quotient;
}

constexpr u64 perSecond(u64 amount, u64 nanoseconds) { return divide(u128{amount} * kSecond, nanoseconds); }

constexpr u64 divideRoundingUp(u64 dividend, u64 divisor) { return (dividend + divisor - 1) / divisor; }

// Part `index` of `total` cut into `parts` that differ by at most one.
constexpr u64 share(u64 total, u64 parts, u64 index) {
  return total / parts + (index < total % parts ? 1 : 0);
}

// SplitMix64: the same seed gives the same choices in every port and release.
class Random {
 public:
  explicit constexpr Random(u64 seed) : state_(seed) {}

  constexpr u64 next() {
    u64 mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }
  constexpr u64 below(u64 bound) { return static_cast<u64>(u128{next()} * bound >> 64); }
  constexpr u64 between(u64 least, u64 most) { return least + below(most - least + 1); }

 private:
  u64 state_;
};

}  // namespace krping
