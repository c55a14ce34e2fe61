// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Runs in a guest whose rxe has the planted bugs of tests/mutants.
#include <fmt/core.h>

#include "tests/system/harness/guest.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

using guest::plant;

Ran checkWith(const std::string& bug) {
  plant(bug);
  return tool("check $KRPING_ADDR --repeat 1 --save " + scratch(bug));
}

TEST(Mutant, CheckNamesTheRungAndCompareFlagsIt) {
  ASSERT_THAT(checkWith("none"), Exits(0));

  struct Bug {
    const char* name;
    std::string rung;
    std::string firstRung;
    const char* bandwidth;
  };
  for (const Bug& bug : {Bug{"write_does_not_advance", "sizes", "sizes", "skip"},
                         Bug{"valid_region_registered", "fr", "conform", "pass"}}) {
    SCOPED_TRACE(bug.name);
    EXPECT_THAT(checkWith(bug.name), Exits(1, "first at rung " + bug.firstRung + " "));
    EXPECT_THAT(tool(fmt::format("compare {} {}", scratch("none"), scratch(bug.name))),
                testing::AllOf(Exits(1, "newly fails"), Exits(1, " " + bug.rung + "/")));

    const std::string saved = readFile(scratch(bug.name));
    EXPECT_EQ(jq(saved, ".cases[-1].result"), bug.bandwidth);
    for (const std::string& rung : {bug.rung, std::string("conform")}) {
      const std::string line =
          jq(saved, fmt::format(R"([.cases[] | select(.group == "{}").reproduce | values][0])", rung));
      plant(bug.name);
      EXPECT_THAT(runShell(line + "; status=$?; wait; exit $status"), Exits(1)) << line;
      plant("none");
      EXPECT_THAT(runShell(line + "; status=$?; wait; exit $status"), Exits(0)) << line;
    }
  }
}

}  // namespace
}  // namespace krping::test
