// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Stress = SystemTest;
using StressOptions = OptionsTest;

std::string stress(const std::string& options) {
  return fmt::format("stress,addr={},{}", guest::addr(), options);
}

TEST_P(StressOptions, Pass) {
  const Outcome outcome = run(stress(fmt::format("count=400,{}", GetParam())));
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("iterations", "400"), Reports("replay", "")));
  for (const char* key : {"refusals", "send_msgs", "write_msgs", "read_msgs"})
    EXPECT_GT(outcome.number(key), 0U) << key;
}

INSTANTIATE_TEST_SUITE_P(, StressOptions,
                         testing::Values("seed=1", "seed=2,qps=5,size=1", "seed=3,qps=1,size=200k"),
                         optionsName);

TEST_F(Stress, ASeedGivesTheSameWalk) {
  const Outcome first = run(stress("count=200,seed=9"));
  const Outcome again = run(first["command"]);
  for (const char* key : {"refusals", "send_bytes", "write_bytes", "read_bytes"})
    EXPECT_EQ(first.number(key), again.number(key)) << key;
  EXPECT_NE(run(stress("count=200,seed=10")).number("write_bytes"), first.number("write_bytes"));
}

TEST_F(Stress, StopsWhenAsked) {
  Job walking(stress("count=0"));
  awaitTraffic(1);
  EXPECT_THAT(walking.stop(), AllOf(Stopped(), Reports("replay", "")));
}

}  // namespace
}  // namespace krping::test
