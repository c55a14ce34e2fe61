// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the program makes of a report.
#include "agent.hpp"

namespace krping::test {
namespace {

const std::string kPassed = "result=pass\ncases=1\nKTAP version 1\n1..1\n";
const std::string kShows = kPassed + "# a.b: found 7\nok 1 a.b # XFAIL known\n";
const std::string kHides = kPassed + "ok 1 a.b # XPASS known\n";

TEST(Verdict, FollowsTheResultAndNotTheErrno) {
  EXPECT_THAT(conformWith({"result=fail\nerrno=EOPNOTSUPP\n"}, EOPNOTSUPP, ""), Exits(1, ": fail"));
  EXPECT_THAT(conformWith({"result=skip\nerrno=EIO\n"}, EIO, ""), Exits(4, ": skip"));
}

TEST(Verdict, AKnownFaultIsNoPlainPass) {
  EXPECT_THAT(conformWith({kShows}, 0, ""), Exits(0, "\n0 passed, 0 failed, 0 skipped, 1 XFAIL\n"));
  EXPECT_THAT(conformWith({kHides}, 0, ""), Exits(0, "\n0 passed, 0 failed, 0 skipped, 1 XPASS\n"));
  const std::string shows = scratchFile("shows.json", conformWith({kShows}, 0, "--json").out);
  const std::string hides = scratchFile("hides.json", conformWith({kHides}, 0, "--json").out);
  EXPECT_EQ(
      jq(readFile(shows), ".cases"),
      R"([{"name":"a.b","result":"pass","reason":"XFAIL known","expected":"xfail","symptom":"found 7"}])");
  EXPECT_THAT(tool("compare " + hides + " " + shows), Exits(1, "XFAIL known: found 7"));
}

TEST(Verdict, OfRepeatedRunsIsTheGravest) {
  EXPECT_EQ(
      jq(conformWith({kHides, kShows, kHides}, 0, "--repeat 3 --json").out, "[.runs, .cases[].expected]"),
      R"([3,"xfail"])");
  const Ran failed = conformWith({kHides, "result=fail\n", kHides}, 0, "--repeat 3 --json");
  EXPECT_EQ(failed.status, 1);
  EXPECT_EQ(jq(failed.out, "[.runs, .result]"), R"([2,"fail"])");
}

}  // namespace
}  // namespace krping::test
