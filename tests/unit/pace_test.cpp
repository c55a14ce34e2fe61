// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `rate`, and what a run says that it has cost.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

class Paced : public testing::TestWithParam<const char*> {
 protected:
  static Outcome runWith(const std::string& options) {
    return passingPair("", fmt::format("{},{}", GetParam(), options)).client;
  }

  World world;
};

INSTANTIATE_TEST_SUITE_P(, Paced,
                         testing::Values("ping", "wlat", "rlat", "rlat,poll", "slat", "rtt", "bw",
                                         "bw,op=send,poll", "bw,duplex,validate"),
                         [](const auto& info) { return testName(info.param); });

TEST_P(Paced, KeepsToItsRateOverAllConnections) {
  for (const int qps : {1, 4}) {
    const Outcome outcome = runWith(fmt::format("rate=1000,count=200,warmup=8,qps={}", qps));
    const double rounds = std::string_view(GetParam()) == "rtt" ? qps : 1;
    EXPECT_NEAR(static_cast<double>(outcome.number("ops_per_sec")) * rounds, 1000, 20) << qps;
    EXPECT_THAT(outcome, Reports("rate", "1000"));
    EXPECT_LT(outcome.number("lat_p99_ns"), 300 * kMicrosecond);
  }
}

// The warm-ups are less than a round of the connections, a whole one, and a broken one.
TEST_P(Paced, NoConnectionsWarmUpIsInTheTimeOfEitherEnd) {
  for (const int warmup : {3, 8, 11}) {
    const Pair pair =
        passingPair("", fmt::format("{},rate=100,qps=8,count=19,warmup={}", GetParam(), warmup));
    const double turns = std::string_view(GetParam()) == "rtt" ? 19 * 8 : 19;
    for (const Outcome& end : {pair.client, pair.server})
      EXPECT_NEAR(static_cast<double>(end.number("elapsed_ns")), turns * 10 * kMillisecond, 2 * kMillisecond)
          << warmup << " " << end["role"];
  }
}

TEST_P(Paced, ItsDurationBeginsWhenAllAreWarm) {
  const Outcome outcome = runWith("rate=10,qps=8,duration=2,warmup=8");
  EXPECT_NEAR(static_cast<double>(outcome.number("elapsed_ns")), 2 * kSecond, 100 * kMillisecond);
}

TEST_P(Paced, EndsWithItsDuration) {
  const Outcome outcome = runWith("rate=100,duration=1");
  EXPECT_NEAR(static_cast<double>(outcome.number("iterations")), 100, 2);
}

TEST_P(Paced, WaitsForNoTurnThatComesAfterItsDuration) {
  const Outcome outcome = runWith("rate=10,qps=8,duration=2");
  EXPECT_NEAR(static_cast<double>(outcome.number("elapsed_ns")), 2 * kSecond, 100 * kMillisecond);
}

TEST_P(Paced, APauseLongerThanTheTimeoutIsNoStall) { runWith("rate=1,count=3,timeout=300ms"); }

// It holds up a tenth of the run. Timed from its own post, only a queue's worth of requests would show it.
TEST_P(Paced, AStallIsInTheLatencyOfAllThatItHoldsUp) {
  fake::after(500 * kMillisecond, [] { fabric.faults.stall = true; });
  fake::after(700 * kMillisecond, [] { fabric.recover(); });
  const Outcome outcome = runWith("rate=1000,count=2000,txdepth=4");
  EXPECT_GT(outcome.number("lat_p99_ns"), 170 * kMillisecond);
  EXPECT_LT(outcome.number("lat_p50_ns"), kMillisecond);
  EXPECT_NEAR(static_cast<double>(outcome.number("ops_per_sec")), 1000, 20);
}

TEST_P(Paced, ALinkThatStaysCutTimesOut) {
  fake::after(100 * kMillisecond, [] { fabric.faults.stall = true; });
  EXPECT_THAT(runPair("", fmt::format("{},rate=1000,count=9000", GetParam())).client, Failed(ETIMEDOUT));
}

TEST(WarmUp, IsNotInTheTimeOfATargetThatSeesNoTransfer) {
  const World world;
  for (const char* test : {"bw", "bw,op=read", "bw,qps=3", "rlat"}) {
    const Pair pair = passingPair("", fmt::format("{},count=600,warmup=6000", test));
    EXPECT_EQ(pair.server["elapsed_ns"], pair.client["elapsed_ns"]) << test;
  }
}

// The simulated threads cost nothing, so all of it is the completions'.
TEST(CpuCost, IsEachEndsOwnForEachIterationAndIsToldToThePeer) {
  const World world;
  fabric.reapingTime = 1000;
  const Pair pair = passingPair("", "bw,op=send,count=4000,warmup=4000,cq_mod=4,qps=2");
  const auto cost = [](const Outcome& end) { return static_cast<double>(end.number("cpu_ns_per_op")); };
  // A receive for each, or a completion for four; and a credit for 64.
  EXPECT_NEAR(cost(pair.server), 1000 + 1000.0 / 64, 3);
  EXPECT_NEAR(cost(pair.client), 250 + 1000.0 / 64, 3);
  EXPECT_EQ(pair.client["peer_cpu_ns_per_op"], pair.server["cpu_ns_per_op"]);
  EXPECT_EQ(pair.server["peer_cpu_ns_per_op"], pair.client["cpu_ns_per_op"]);
}

TEST(LogLine, OfBwHasGigabitsAndCallsQueueingByItsName) {
  const World world;
  const Outcome outcome = passingPair("", "bw,size=64k,count=100").client;
  const u64 bytes = outcome.number("bytes_per_sec");
  EXPECT_THAT(fabric.log,
              HasSubstr(fmt::format(", {} MB/s, {}.{:02} Gb/s, in the queue p50", bytes / 1'000'000,
                                    bytes / 125'000'000, bytes / 1'250'000 % 100)));
}

}  // namespace
}  // namespace krping::test
