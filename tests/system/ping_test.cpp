// The ping between two of our own ends: sizes, memory modes, amounts and the log.

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Ping = SystemTest;
using PingSize = OptionsTest;
using PingMemory = OptionsTest;

TEST_P(PingSize, MovesEveryByte) {
  const auto [served, pinged] = passingPair("", fmt::format("count=3,validate,size={}", GetParam()));
  EXPECT_THAT(pinged, AllOf(Reports("iterations", "3"), Reports("size", GetParam())));
  EXPECT_EQ(served.number("read_bytes"), 3 * pinged.number("size"));
  EXPECT_EQ(served.number("write_bytes"), 3 * pinged.number("size"));
}
INSTANTIATE_TEST_SUITE_P(, PingSize, testing::Values("1", "64", "4097", "65535", "131072", "524288"),
                         optionsName);

// Both sides get one line, as in older scripts. 300 pings take the key's eight bits all the way round.
TEST_P(PingMemory, Validates) {
  for (const char* amount : {"size=64,count=300", "size=65535,count=3"}) {
    const std::string options = fmt::format("{},validate,{},port={}", GetParam(), amount, guest::freshPort());
    const auto [served, pinged] = passingPair(options, options);
    EXPECT_EQ(served.number("write_bytes"), pinged.number("count") * pinged.number("size"));
  }
}
INSTANTIATE_TEST_SUITE_P(, PingMemory,
                         testing::Values("mem_mode=reg", "mem_mode=mr", "mem_mode=dma", "server_inv",
                                         "read_inv", "local_dma_lkey", "mem_mode=mr,local_dma_lkey",
                                         "server_inv,read_inv,local_dma_lkey"),
                         optionsName);

TEST_F(Ping, EachSideKeepsItsOwnMemoryMode) {
  const auto [served, pinged] = passingPair("mem_mode=mr", "dmamr,count=3,validate");
  EXPECT_THAT(served, Reports("mem_mode", "mr"));
  EXPECT_THAT(pinged, Reports("mem_mode", "dma"));
}

TEST_F(Ping, ReadInvIsNativeOnlyOnIwarp) {
  EXPECT_THAT(passingPair("read_inv", "count=3,validate").server,
              Reports("read_inv", guest::isSiw() ? "native" : "emulated"));
}

TEST_F(Ping, SizeBeyondTheDeviceIsSkipped) {
  const Job serving = listen(server());
  EXPECT_THAT(run(client("count=1,size=64m")), Failed(EOPNOTSUPP));
}

TEST_F(Ping, SizeBeyondTheServersIsAConflict) {
  const auto [served, pinged] = runPair("size=64", "size=65,count=1");
  EXPECT_THAT(served, Failed(EINVAL, "size"));
  EXPECT_THAT(pinged, Failed(EINVAL, "size"));
}

TEST_F(Ping, ReportCountsTheTraffic) {
  const auto [served, pinged] = passingPair("", "count=5");
  EXPECT_THAT(pinged, AllOf(Reports("test", "ping"), Reports("role", "client"), Reports("mem_mode", "reg"),
                            Reports("device", guest::device()), Reports("reason", "")));
  for (const Outcome& side : {served, pinged})
    EXPECT_THAT(side,
                AllOf(Reports("iterations", "5"), Reports("send_msgs", "10"), Reports("send_bytes", "160"),
                      Reports("recv_msgs", "10"), Reports("recv_bytes", "160")));
  EXPECT_THAT(served, AllOf(Reports("read_msgs", "5"), Reports("write_msgs", "5")));
}

TEST_F(Ping, ReportedCommandReplaysTheRun) {
  const Pair first = passingPair("", "count=4,size=1k,validate");
  Job serving = listen(first.server["command"]);
  EXPECT_THAT(run(first.client["command"]),
              AllOf(Passed(), Reports("iterations", "4"), Reports("command", first.client["command"])));
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Ping, DurationEndsARunWithoutCount) {
  const Outcome pinged = passingPair("", "duration=300ms").client;
  EXPECT_GE(pinged.number("elapsed_ns"), 300'000'000U);
  EXPECT_GT(pinged.number("iterations"), 0U);
}

TEST_F(Ping, DelayPausesBetweenPings) {
  EXPECT_GE(passingPair("", "count=3,delay=200ms").client.number("elapsed_ns"), 400'000'000U);
}

TEST_F(Ping, DelayLongerThanTheServersTimeoutIsNotAStall) {
  EXPECT_THAT(passingPair("timeout=2", "count=2,delay=3").server, Reports("iterations", "2"));
}

TEST_F(Ping, VerboseLogsTheDataOnBothSides) {
  passingPair("verbose", "verbose,count=2");
  for (const std::string data : {"rdma-ping-0: ABCDEF", "rdma-ping-1: BCDEFG"})
    EXPECT_THAT(log(), testing::ContainsRegex("krping: .*" + data + ".*krping: .*" + data));
}

// Existing harnesses grep the log for these words.
TEST_F(Ping, PassingRunLogsItsVerdictAndNothingAlarming) {
  passingPair("debug", "debug,validate,count=2");
  EXPECT_THAT(log(), testing::ContainsRegex("krping: [^\n]*pass.*krping: [^\n]*pass"));
  EXPECT_THAT(log(), Not(AnyOf(HasSubstr(" error"), HasSubstr(" failed"), HasSubstr("mismatch"))));
}

}  // namespace
}  // namespace krping::test
