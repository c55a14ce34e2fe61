// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/base/math.hpp"
#include "krping/run/meter.hpp"
#include "tests/unit/harness/property.hpp"

namespace krping::test {
namespace {

TEST(Histogram, PercentilesAreWithinOnePercentOfTheExactOnes) {
  expectAlways(
      [] {
        Random random(below(kNever));
        const u64 widest = random.between(1, 64);
        std::vector<u64> samples(1 + below(3000));
        std::vector<Histogram> histograms(1 + below(3));
        u128 sum = 0;
        for (u64& sample : samples) {
          sum += sample = random.next() >> (64 - random.between(1, widest));
          histograms[random.below(histograms.size())].add(sample);
        }
        std::ranges::sort(samples);
        const LatencySummary summary = Histogram::summarise(histograms);
        RC_ASSERT(summary.samples == samples.size());
        RC_ASSERT(summary.min == samples.front());
        RC_ASSERT(summary.max == samples.back());
        RC_ASSERT(summary.average == static_cast<u64>(sum / samples.size()));
        for (const auto& [perMille, found] :
             {std::pair{500, summary.p50}, {990, summary.p99}, {999, summary.p999}}) {
          const u64 exact = samples[(samples.size() * perMille + 999) / 1000 - 1];
          RC_ASSERT(std::max(exact, found) - std::min(exact, found) <= exact / 100);
        }
      },
      100);
}

TEST(Histogram, HoldsTheExtremes) {
  std::vector<Histogram> histograms(1);
  EXPECT_EQ(Histogram::summarise(histograms).samples, 0U);
  for (const u64 sample : {u64{0}, kNever, kNever}) histograms[0].add(sample);
  EXPECT_EQ(Histogram::summarise(histograms).average, kNever / 3 * 2);
  EXPECT_GE(Histogram::summarise(histograms).p50, kNever / 100 * 99);
}

TEST(Meter, CountsAWeekAt800Gbps) {
  constexpr u64 kMessagesPerSecond = 1'562'500'000;  // of 64 bytes
  constexpr u64 kHour = 3600;
  Meter meter;
  meter.start(kSecond);
  for (u64 hour = 1; hour <= 7 * 24; ++hour) {
    meter.count(Traffic::write, 64, kMessagesPerSecond * kHour);
    meter.complete((1 + hour * kHour) * kSecond, 64 * kMessagesPerSecond * kHour, kMessagesPerSecond * kHour);
  }
  const Totals totals = Meter::total({&meter, 1});
  EXPECT_EQ(totals.bytes[static_cast<size_t>(Traffic::write)], 60'480'000'000'000'000U);
  EXPECT_EQ(perSecond(totals.payloadBytes, totals.elapsed), 100'000'000'000U);
  EXPECT_EQ(perSecond(totals.iterations, totals.elapsed), kMessagesPerSecond);
}

}  // namespace
}  // namespace krping::test
