// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using FastReg = SystemTest;
using FastRegOptions = OptionsTest;

testing::Matcher<const std::string&> Quiet() {
  return Not(AnyOf(HasSubstr(" error"), HasSubstr(" failed"), HasSubstr("mismatch")));
}

TEST_P(FastRegOptions, Pass) {
  const Outcome outcome = passingPair("", fmt::format("{},count=40", GetParam())).client;
  EXPECT_THAT(outcome, AllOf(Reports("iterations", "40"), Reports("validated", "data")));
  EXPECT_GT(outcome.number("read_msgs"), 0U);
  EXPECT_THAT(log(), Quiet());
}

INSTANTIATE_TEST_SUITE_P(, FastRegOptions,
                         testing::Values("fr=1,size=9k", "fr=3,size=64k", "fr=3,size=20k,validate,txdepth=1",
                                         "fr=4,poll", "fr=5,qps=3,threads=2", "fr=5,size=33k,duplex,validate",
                                         "fr=6,txdepth=3", "fr=6,size=9k,duplex,validate,qps=2"),
                         optionsName);

TEST_F(FastReg, AnExpectedErrorIsReportedAndNotLogged) {
  for (const char* test : {"fr=2", "fr=4", "fr=6,count=5"})
    EXPECT_THAT(passingPair("", test).client["expected_status"],
                AnyOf("local QP operation error", "WR flushed"))
        << test;
  EXPECT_THAT(log(), Quiet());
}

TEST_F(FastReg, ReadWithInvalidateSaysHowItWasDone) {
  EXPECT_THAT(
      passingPair("", "fr=5,count=9").client,
      AllOf(Reports("read_inv", guest::isSiw() ? "native" : "emulated"), Reports("read_bytes", "576")));
}

TEST_F(FastReg, WithoutACountItRunsUntilStopped) {
  Job serving = listen(server());
  Job registering(client("fr=6"));
  await("a hundred WRITEs", [] {
    return std::ranges::any_of(rows(), [](const Row& row) { return row.counters[Row::kWriteMsgs] > 100; });
  });
  const Outcome outcome = registering.stop();
  EXPECT_THAT(outcome, AllOf(Stopped(), Reports("expected_status", "")));
  EXPECT_GT(outcome.number("ops_per_sec"), 0U);
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(FastReg, RpingServesTheFirstFour) {
  const testing::Matcher<const Outcome&> served = AllOf(Passed(), Reports("validated", "completions"));
  for (int test = 1; test <= 6; ++test) {
    const int rpingPort = guest::freshPort();
    const Process peer(fmt::format("rping -s -a {} -p {}", guest::addr(), rpingPort));
    guest::awaitListener(rpingPort);
    EXPECT_THAT(run(client(fmt::format("fr={},count=3,port={}", test, rpingPort))),
                test <= 4 ? served : Failed(EOPNOTSUPP, "fr=4"))
        << test;
  }
}

}  // namespace
}  // namespace krping::test
