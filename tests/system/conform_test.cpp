// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The conformance suite on a stock driver. "make mutants" shows it on broken ones.
#include <set>
#include <sstream>

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Conform = SystemTest;
using Names = std::set<std::string>;
using testing::ElementsAre;

std::string conform(const std::string& options = "") {
  return fmt::format("conform,addr={},timeout=60,{}", guest::addr(), options);
}

// The cases whose result lines contain the text. Checks the numbering against the plan on the way.
Names casesWith(const Outcome& outcome, const std::string& text = "") {
  const std::string start = fmt::format("\nKTAP version 1\n1..{}\n", outcome["cases"]);
  EXPECT_THAT(outcome.report, HasSubstr(start));
  std::istringstream lines(outcome.report.substr(outcome.report.find(start) + start.size()));
  Names names;
  uint64_t count = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("# ")) continue;
    std::string verdict;
    std::string name;
    uint64_t number = 0;
    std::istringstream(line) >> verdict >> number >> name;
    EXPECT_EQ(verdict, "ok") << line;
    EXPECT_EQ(number, ++count) << line;
    if (line.contains(text)) {
      EXPECT_TRUE(names.insert(name).second) << line;
    }
  }
  EXPECT_EQ(count, outcome.number("cases"));
  return names;
}

// With `strict`, each fault that expectations/ lists for this kernel must show, unless it is a race.
TEST_F(Conform, AStockDriverPassesWithItsKnownFaults) {
  const Outcome outcome = run(conform("strict"));
  ASSERT_THAT(outcome, AllOf(Passed(), Reports("failed", "0"), Reports("device", guest::device())));
  EXPECT_GT(outcome.number("passed"), guest::isSiw() ? 210U : 290U);
  EXPECT_EQ(outcome.number("passed") + outcome.number("skipped") + outcome.number("expected_failures"),
            casesWith(outcome).size());
  EXPECT_EQ(casesWith(outcome, " # SKIP ").size(), outcome.number("skipped"));
  EXPECT_EQ(casesWith(outcome, " # XFAIL ").size(), outcome.number("expected_failures"));
  EXPECT_EQ(casesWith(outcome, " # XPASS ").size(), outcome.number("unexpected_passes"));

  // The drivers themselves complain of the requests that they refuse.
  std::istringstream lines(log());
  for (std::string line; std::getline(lines, line);) {
    if (!line.contains("krping: ")) continue;
    EXPECT_THAT(line, Not(AnyOf(HasSubstr(" error"), HasSubstr(" failed"), HasSubstr("mismatch"))));
  }
}

TEST_F(Conform, OnlyTakesANameAFamilyOrAGlob) {
  const auto chosen = [](const std::string& only) {
    const Outcome outcome = run(conform("only=" + only));
    EXPECT_THAT(outcome, Passed());
    return casesWith(outcome);
  };
  EXPECT_THAT(chosen("keys.stale.write"), ElementsAre("keys.stale.write"));
  EXPECT_THAT(chosen("Bounds.Too-Long"), ElementsAre("bounds.too_long.read", "bounds.too_long.write"));
  EXPECT_THAT(chosen("*.too_lon?.r*"), ElementsAre("bounds.too_long.read"));
  EXPECT_EQ(chosen("srq"), chosen("srq.*"));
}

TEST_F(Conform, OnlyThatMatchesNothingIsABadCommand) {
  EXPECT_THAT(run(conform("only=key")), Failed(EINVAL, "only=key matches no case"));
}

TEST_F(Conform, ARunOfNothingButSkipsIsASkip) {
  const Outcome outcome = run(conform(guest::isSiw() ? "only=atomics" : "only=invalidate.by_read"));
  EXPECT_THAT(outcome, Failed(EOPNOTSUPP, guest::isSiw() ? "no atomics" : "no READ_WITH_INV"));
  EXPECT_EQ(outcome["skipped"], outcome["cases"]);
}

TEST_F(Conform, WorksOverIpv6AndOnAGivenPort) {
  EXPECT_THAT(run(conform(fmt::format("addr={},port={},only=data.short", guest::addr6(), port))), Passed());
}

TEST_F(Conform, AnAddressOfAnotherHostIsRefused) {
  EXPECT_THAT(run("conform,addr=192.0.2.77"), Failed(EADDRNOTAVAIL));
}

TEST_F(Conform, SeveralRunAtOnce) {
  Job first(conform("only=rights"));
  Job second(conform("only=bounds"));
  EXPECT_THAT(first.wait(), Passed());
  EXPECT_THAT(second.wait(), Passed());
}

TEST_F(Conform, AStoppedRunBailsOut) {
  Job suite(conform());
  await("the first case", [] { return !rows().empty() && !rows()[0].device.empty(); });
  const Outcome outcome = suite.stop();
  EXPECT_THAT(outcome, AllOf(Stopped(), Reports("failed", "0")));
  EXPECT_THAT(outcome.report, HasSubstr("\nBail out! stopped by the user\n"));
}

TEST_F(Conform, TheDevicesRemovalFailsNoCase) {
  Job suite(conform());
  await("the first case", [] { return !rows().empty() && !rows()[0].device.empty(); });
  guest::deleteDevice();
  EXPECT_THAT(suite.wait(), AllOf(Failed(ENODEV), Reports("failed", "0")));
  guest::restore();
}

TEST_F(Conform, UserSpaceRunsWhatNeedsNoKernelVerbs) {
  Process program("krping run --user " + conform() + " 2>/dev/null");
  const Outcome outcome{program.wait(), program.output()};
  ASSERT_THAT(outcome, Passed());
  EXPECT_GT(outcome.number("passed"), 120U);
  EXPECT_THAT(casesWith(outcome, "# SKIP it needs kernel verbs"), testing::Contains("keys.stale.write"));
}

}  // namespace
}  // namespace krping::test
