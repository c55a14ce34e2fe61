// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Latencies in constant space. Each power of two has 64 buckets, so a bucket's middle is within 0.8% of
// whatever fell into it. One writer at a time; anybody may read.
#pragma once

#include <bit>

#include "krping/base/math.hpp"
#include "krping/base/sync.hpp"
#include "krping/base/text.hpp"

namespace krping {

struct LatencySummary {
  u64 samples = 0;
  u64 min = 0;
  u64 average = 0;
  u64 p50 = 0;
  u64 p99 = 0;
  u64 p999 = 0;
  u64 max = 0;
};

class Histogram {
 public:
  static constexpr u32 kPrecisionBits = 6;
  static constexpr u32 kBuckets = (64 - kPrecisionBits + 1) << kPrecisionBits;

  static constexpr u32 bucketOf(u64 value) {
    const u32 shift = static_cast<u32>(std::bit_width(value | 1U << kPrecisionBits)) - (kPrecisionBits + 1);
    return (shift << kPrecisionBits) + static_cast<u32>(value >> shift);
  }
  static constexpr u64 middleOf(u32 bucket) {
    const u32 shift = bucket >> kPrecisionBits > 1 ? (bucket >> kPrecisionBits) - 1 : 0;
    return (u64{bucket - (shift << kPrecisionBits)} << shift) + (u64{1} << shift) / 2;
  }

  [[gnu::always_inline]] void add(u64 value) {
    buckets_[bucketOf(value)] += 1;
    if (value < min_) [[unlikely]]
      min_ = value;
    if (value > max_) [[unlikely]]
      max_ = value;
    const u64 low = sumLow_ + value;
    if (low < value) [[unlikely]]
      sumHigh_ += 1;
    sumLow_ = low;
    const u64 added = added_.load(std::memory_order_relaxed);
    recent_[added % kRecent] = value;
    added_.store(added + 1, std::memory_order_release);
  }

  // Of all the histograms together. A percentile is the nearest rank's.
  static LatencySummary summarise(std::span<const Histogram> histograms);
  // The report's keys for `samples`: the buckets of all together, and the latest values of this one.
  static void printBuckets(std::span<const Histogram> histograms, TextWriter& out);
  void printRecent(TextWriter& out) const;

 private:
  static constexpr size_t kRecent = 32;

  Counter min_ = ~u64{0};
  Counter max_;
  Counter sumLow_;
  Counter sumHigh_;
  std::atomic<u64> added_ = 0;
  std::array<Counter, kRecent> recent_;
  std::array<Counter, kBuckets> buckets_;
};

}  // namespace krping
