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

// On 6.1's rxe a request is done when its post returns, so this run never has to wait.
TEST_F(Recover, ARunThatIsNeverIdleLetsItsDeviceGo) {
  Job job(fmt::format("recover,with=outside,count=1,cpu=0,wait=60,addr={}", guest::addr()));
  await("traffic", [&] { return job.live()["state"] == "running" && job.live().number("commands") > 20; });
  guest::deleteDevice();
  await("the run to notice", [&] { return !job.running() || job.live()["devices_lost"] == "1"; });
  job.stop();
}

}  // namespace
}  // namespace krping::test
