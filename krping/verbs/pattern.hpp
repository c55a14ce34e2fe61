// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Test data that tells transfers apart. No byte of it is zero, so cleared memory never passes for data.
#pragma once

#include "krping/verbs/damage.hpp"

namespace krping {

class Pattern {
 public:
  // `stream` tells connections and directions apart, `transfer` the transfers in one of them.
  Pattern(u64 seed, u64 stream, u64 transfer);

  void fill(Bytes bytes) const;
  bool matches(ConstBytes bytes) const { return firstDifference(bytes) == bytes.size(); }
  // As dataMismatch().
  Status check(ConstBytes bytes, u64 iteration) const;
  // The same, for memory that every transfer of a run has brought this to.
  Status checkLanded(ConstBytes bytes) const;

 private:
  u64 word(size_t index) const;
  u8 byte(size_t offset) const { return static_cast<u8>(word(offset / 8) >> offset % 8 * 8); }
  size_t firstDifference(ConstBytes bytes) const;
  bool has(ConstBytes sample, size_t offset) const;
  Damage assess(ConstBytes bytes, size_t first) const;

  u64 seed_;
  u64 stream_;
  u64 transfer_;
  u64 first_;
};

// For memory in which the patterns of several connections may have mixed.
Status checkFilled(ConstBytes bytes);

}  // namespace krping
