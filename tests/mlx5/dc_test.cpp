// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// transport=dc and hardware timestamps, from the command down to the calls into rdma-core.
#include "tests/mlx5/fixture.hpp"

namespace krping::test {
namespace {

TEST_F(Mlx5, RttIsAWholeRoundTripEvenWhenTheClockWraps) {
  for (const std::string options : {"", "poll", "transport=dc", "size=5000,validate"})
    EXPECT_THAT(passing("rtt,count=5," + options),
                AllOf(Reports("clock", "hardware"), Reports("lat_min_ns", "100000"),
                      Reports("lat_max_ns", "100000")));
}

TEST_F(Mlx5, WithoutAClockRttUsesTheHosts) {
  adapter.hasClock = false;
  EXPECT_THAT(passing("rtt,count=5,transport=dc"), Reports("clock", "host"));
}

TEST_F(Mlx5, DcHasTwoInitiatorsThatConnectUnderReservedNumbers) {
  EXPECT_THAT(passing("rtt,transport=dc,count=7"),
              AllOf(Reports("iterations", "7"), Reports("transport", "dc")));
  EXPECT_EQ(adapter.created["dci"], 2);
  EXPECT_EQ(adapter.created["dct"], 1);
  EXPECT_EQ(adapter.dcRequests, 7U * 2 * 3);
  EXPECT_EQ(adapter.reservedNumbers.size(), 4U);
  EXPECT_THAT(adapter.connectedNumbers, testing::IsSupersetOf(adapter.reservedNumbers));
}

TEST_F(Mlx5, DcMovesItsDataWithoutReservedNumbersToo) {
  adapter.reservesNumbers = false;
  passing("rtt,transport=dc,qps=3,count=4,size=5000,validate");
  EXPECT_EQ(adapter.created["dci"], 3);
  EXPECT_EQ(adapter.dcRequests, 4U * 3 * 4);
}

TEST_F(Mlx5, OneTargetServesManyClients) {
  const Job server("server,persistent");
  const Job steady("client,rtt,transport=dc,delay=1ms");
  while (steady.sofar()["result"] == "running" && steady.sofar()["iterations"] == "0")
    std::this_thread::yield();
  for (int visitor = 0; visitor < 3; ++visitor)
    EXPECT_THAT(Job("client,rtt,transport=dc,count=3,validate").wait(), Passed());
  const mlx5::Locked locked;
  EXPECT_EQ(adapter.created["dct"], 1);
  EXPECT_EQ(adapter.created["srq"], 1);
}

TEST_F(Mlx5, AnAdapterWithoutDcIsASkip) {
  adapter.hasDc = false;
  const Job server("server");
  EXPECT_THAT(Job("client,rtt,transport=dc,count=1").wait(), Failed(EOPNOTSUPP));
  EXPECT_THAT(server.wait(), Failed(EOPNOTSUPP));
}

}  // namespace
}  // namespace krping::test
