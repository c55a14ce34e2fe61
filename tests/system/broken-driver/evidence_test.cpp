// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What an engineer is handed when a planted bug is found.
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class Handover : public SystemTest {
  void TearDown() override {
    guest::plant("none");
    SystemTest::TearDown();
  }
};

TEST_F(Handover, AShrunkWalkIsShortAndFailsAlikeAndItsEvidenceIsSaved) {
  guest::plant("add_has_32_bits");
  const std::string saved = scratch("walk.json");
  const Ran ran = tool(fmt::format("stress {} --seed 1 --shrink --json --save {}", guest::addr(), saved));
  ASSERT_THAT(ran, Exits(1));
  const Outcome first = run(jq(ran.out, ".shrunk_from")), shrunk = run(jq(ran.out, ".replay"));
  EXPECT_THAT(shrunk, AllOf(Reports("result", "fail"), Reports("failed_case", first["failed_case"]),
                            Reports("symptom", first["symptom"])));
  EXPECT_LE(shrunk.number("count"), 20U);
  EXPECT_LT(shrunk.number("count"), first.number("count"));
  EXPECT_THAT(xpath(tool("report " + saved).out, "string(//pre)"),
              testing::ContainsRegex("QP [0-9]+ on rxe0: state RTS"));
}

// This rxe takes the first packet, and refuses the second. The harm shows only once the QPs are closed.
TEST_F(Handover, QpsThatAreClosedByThenStillTestify) {
  guest::plant("rkey_tag_ignored");
  const Outcome outcome = run(fmt::format("stress,addr={},seed=1", guest::addr()));
  EXPECT_THAT(outcome, Reports("symptom", "data"));
  EXPECT_THAT(outcome["evidence_1"], testing::ContainsRegex("QP [0-9]+ on rxe0: closed since"));
  EXPECT_THAT(outcome["evidence_2"], HasSubstr("us ago: "));
}

}  // namespace
}  // namespace krping::test
