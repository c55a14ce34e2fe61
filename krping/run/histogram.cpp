// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/histogram.hpp"

#include <algorithm>
#include <utility>

namespace krping {

LatencySummary Histogram::summarise(std::span<const Histogram> histograms) {
  LatencySummary summary{.min = ~u64{0}};
  u128 sum = 0;
  for (const Histogram& histogram : histograms) {
    for (const Counter& bucket : histogram.buckets_) summary.samples += bucket;
    summary.min = std::min<u64>(summary.min, histogram.min_);
    summary.max = std::max<u64>(summary.max, histogram.max_);
    sum += u128{histogram.sumHigh_} << 64 | histogram.sumLow_;
  }
  if (summary.samples == 0 || summary.min > summary.max) return {};
  summary.average = std::clamp(divide(sum, summary.samples), summary.min, summary.max);

  u32 bucket = 0;
  u64 below = 0;
  const auto nextPercentile = [&](u64 perMille) {
    const u64 rank = divide(u128{summary.samples} * perMille + 999, 1000);
    for (; below < rank && bucket < kBuckets; ++bucket)
      for (const Histogram& histogram : histograms) below += histogram.buckets_[bucket];
    return std::clamp(middleOf(bucket - 1), summary.min, summary.max);
  };
  summary.p50 = nextPercentile(500);
  summary.p99 = nextPercentile(990);
  summary.p999 = nextPercentile(999);
  return summary;
}

void Histogram::printBuckets(std::span<const Histogram> histograms, TextWriter& out) {
  constexpr u32 kMerged = 4;  // steps of up to 6%, which is all that a chart can show
  const char* separator = "";
  out.append("lat_histogram=");
  for (u32 first = 0; first < kBuckets; first += kMerged) {
    u64 count = 0;
    for (const Histogram& histogram : histograms)
      for (const Counter& bucket : std::span(histogram.buckets_).subspan(first, kMerged)) count += bucket;
    if (count != 0) out.print("{}{}:{}", std::exchange(separator, ","), middleOf(first + kMerged - 1), count);
  }
  out.append("\n");
}

void Histogram::printRecent(TextWriter& out) const {
  const u64 end = added_.load(std::memory_order_acquire);
  std::array<u64, kRecent> values;
  std::copy(recent_.begin(), recent_.end(), values.begin());
  // The writer may have lapped the oldest of them meanwhile.
  const u64 reached = added_.load(std::memory_order_acquire) + 1;
  const char* separator = "";
  out.print("lat_recent_seq={}\nlat_recent_ns=", end);
  for (u64 index = reached - std::min<u64>(reached, kRecent); index < end; ++index)
    out.print("{}{}", std::exchange(separator, ","), values[index % kRecent]);
  out.append("\n");
}

}  // namespace krping
