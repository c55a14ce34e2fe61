// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Io = SystemTest;
using IoOptions = OptionsTest;

TEST_P(IoOptions, MoveValidatedData) {
  const Pair pair = passingPair("", fmt::format("io,count=60,validate,txdepth=8,seed=1,{}", GetParam()));
  EXPECT_THAT(pair.client, AllOf(Reports("iterations", "60"), Reports("lat_samples", "60")));
  EXPECT_THAT(pair.server, AllOf(Reports("iterations", "60"), Reports("data_path", "rdma_rw")));
  EXPECT_GT(pair.server.number("read_msgs"), 0U);
  EXPECT_EQ(pair.server.number("read_msgs") + pair.server.number("write_msgs"), 60U);
}

INSTANTIATE_TEST_SUITE_P(, IoOptions,
                         testing::Values("size=1", "size=200k,min_size=1", "server_inv,size=9k,min_size=512",
                                         "mem_mode=mr,min_size=1,poll", "mem_mode=dma,cq=workqueue",
                                         "qps=3,threads=2,srq,warmup=7"),
                         optionsName);

TEST_F(Io, AReadIsTheServersWrite) {
  EXPECT_THAT(passingPair("", "io,count=10,read_pct=100").server,
              AllOf(Reports("write_bytes", "40960"), Reports("read_bytes", "0")));
  EXPECT_THAT(passingPair("", "io,count=10,read_pct=0").server,
              AllOf(Reports("write_bytes", "0"), Reports("read_bytes", "40960")));
}

TEST_F(Io, TheShallowerSideSetsTheDepth) {
  EXPECT_THAT(passingPair("txdepth=3", "io,count=20,txdepth=16").client, Reports("depth", "3"));
}

// The server is left with transfers that rdma_rw has prepared, and on iWARP with their regions.
TEST_F(Io, AServerStoppedUnderLoadLeaksNothing) {
  Job serving = listen(server());
  Job asking(client("io,count=0,size=64k,txdepth=16"));
  awaitTraffic();
  EXPECT_THAT(serving.stop(), Stopped());
  EXPECT_THAT(asking.wait(), Failed(ECONNRESET));
}

}  // namespace
}  // namespace krping::test
