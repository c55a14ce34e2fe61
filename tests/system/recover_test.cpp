// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The disturbances that the engine makes itself, and those of the host that differ with the transport.
#include "harness/system_test.hpp"
#include "harness/tool.hpp"

namespace krping::test {
namespace {

using Recover = SystemTest;

// siw may complete a request twice, or never, as its connection ends.
TEST_F(Recover, TheDriverComesThroughEachDisturbanceOrShowsItsKnownFault) {
  const Ran ran = tool(
      fmt::format("recover {} --count 3 --with qp_error,disconnect,invalidate,mtu --json", guest::addr()));
  ASSERT_THAT(ran, Exits(0));
  EXPECT_EQ(jq(ran.out, fmt::format(R"([.cases[] | select(.group == "recover") |
                  select(.figures.recover_avg_ns[0] > 0 or ({} and .expected == "xfail"))] | length)",
                                    guest::isSiw())),
            "4");
}

}  // namespace
}  // namespace krping::test
