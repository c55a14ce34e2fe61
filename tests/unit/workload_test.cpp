// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What each test counts, and that it finds what it is there to find.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using fake::Transfer;
using Workloads = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, Workloads, kFabrics, fabricName);

TEST_P(Workloads, APingCountsItsTraffic) {
  const Pair pair = passingPair("", "count=5,warmup=2,size=100,validate");
  EXPECT_THAT(pair.client, AllOf(Reports("iterations", "5"), Reports("send_msgs", "10"),
                                 Reports("recv_bytes", "160"), Reports("lat_samples", "5")));
  EXPECT_THAT(pair.server,
              AllOf(Reports("iterations", "5"), Reports("read_bytes", "500"), Reports("write_bytes", "500")));
  EXPECT_THAT(fabric.log, Not(AnyOf(HasSubstr(" error"), HasSubstr(" failed"), HasSubstr("mismatch"))));
}

TEST_P(Workloads, ReadInvSaysHowItWasDone) {
  EXPECT_THAT(passingPair("read_inv", "count=2").server,
              Reports("read_inv", fabric.iwarp() ? "native" : "emulated"));
}

TEST_P(Workloads, TheDeviceMovesExactlyWhatABandwidthRunReports) {
  for (const auto& [op, opcode] :
       {std::pair{"write", KP_OP_WRITE}, {"read", KP_OP_READ}, {"send", KP_OP_SEND}}) {
    u64 moved = 0;
    fabric.faults.onTransfer = [&, opcode = opcode](Transfer& transfer) {
      moved += transfer.opcode == opcode && transfer.data.size() == 777 ? 1 : 0;
    };
    const Pair pair =
        passingPair("", fmt::format("bw,op={},size=777,count=301,warmup=10,qps=3,txdepth=16", op));
    EXPECT_EQ(moved, 311U) << op;
    EXPECT_THAT(pair.client,
                AllOf(Reports("iterations", "301"), Reports(fmt::format("{}_bytes", op), "233877")));
    EXPECT_THAT(pair.server, Reports("iterations", "301"));
  }
}

// The device takes 2 us to start on a WR, and a READ 4 us more.
TEST_P(Workloads, LatenciesAreTheFabrics) {
  const auto median = [](const char* test) {
    return passingPair("", fmt::format("{},count=50,poll", test)).client.number("lat_p50_ns");
  };
  EXPECT_NEAR(median("rlat"), 6000, 1000);
  EXPECT_NEAR(median("wlat"), 2000, 1000);
  EXPECT_NEAR(median("slat"), 2000, 1000);
}

TEST_P(Workloads, ADurationAndADelayAreKept) {
  const Outcome paced = passingPair("", "duration=1,delay=100ms").client;
  EXPECT_THAT(paced, Reports("iterations", "10"));
  EXPECT_NEAR(paced.number("elapsed_ns"), kSecond, kMillisecond);
  EXPECT_NEAR(passingPair("", "bw,size=64k,duration=5ms,txdepth=8").client.number("elapsed_ns"),
              5 * kMillisecond, kMillisecond / 4);
}

TEST_P(Workloads, HeartbeatsOutlastAPauseLongerThanTheTimeout) {
  for (const char* test : {"ping", "wlat", "rlat", "slat", "rtt"})
    passingPair("timeout=1", fmt::format("{},count=2,delay=5,timeout=2", test));
}

TEST_P(Workloads, HeartbeatsOutlastARoundOfSlowFlows) {
  fabric.faults.onCall = [](std::string_view call) {
    if (call == "kp_qp_post_send") fake::sleepFor(300 * kMillisecond);
    return false;
  };
  for (const char* test : {"rlat", "rlat,poll", "rlat,validate,size=8k"})
    passingPair("", fmt::format("{},qps=64,count=128", test));
}

TEST_P(Workloads, StoppingAnEndlessClientEndsItsServerAtOnceWithAPass) {
  for (const char* test : {"ping", "wlat", "rtt", "bw,size=64k"}) {
    Job serving(server());
    serving.awaitConnected();
    Job driving(client(fmt::format("{},count=0", test)));
    ASSERT_FALSE(driving.ended(kMillisecond));
    const u64 asked = fake::now();
    EXPECT_THAT(driving.stop(), Stopped());
    EXPECT_THAT(serving.wait(), Passed());
    EXPECT_LT(fake::now() - asked, 100 * kMillisecond) << test;
  }
}

TEST_P(Workloads, WhatTheDeviceCannotHoldIsASkipThatNamesTheLimit) {
  EXPECT_THAT(runPair("", "count=1,size=4m").client, Failed(EOPNOTSUPP, "max_fast_reg_page_list_len"));
  EXPECT_THAT(runPair("", "bw,txdepth=65536").client, Failed(EOPNOTSUPP, "max_qp_wr"));
  EXPECT_THAT(runPair("", "wlat,inline=1k").client, Failed(EOPNOTSUPP, "max_inline_data"));
}

TEST_P(Workloads, APortInUseIsToldFromAnAddressThatIsNotOurs) {
  for (const std::string& first : {server(), std::string("server")}) {
    Job listening(first);
    listening.awaitConnected();
    EXPECT_THAT(run(server()), Failed(EADDRINUSE));
    EXPECT_THAT(run("server"), Failed(EADDRINUSE));
    EXPECT_THAT(run(server("addr=198.51.100.1")), Failed(EADDRNOTAVAIL));
  }
}

TEST_P(Workloads, TheMemoryLimitIsNamed) {
  fabric.memoryLimit = 256 * kKiB;
  EXPECT_THAT(runPair("", "count=1,size=200k").client, Failed(ENOMEM, "max_memory_mb"));
}

TEST_P(Workloads, UserSpaceRunsThemWithoutFastRegistration) {
  fabric.features = kUserSpace;
  for (const char* test : {"ping", "wlat", "rlat", "slat", "rtt", "bw", "bw,op=read", "bw,op=send,duplex"})
    EXPECT_THAT(passingPair("", fmt::format("{},count=20,validate", test)).client, Reports("mem_mode", "mr"));
  EXPECT_THAT(run(client("mem_mode=reg")), Failed(EOPNOTSUPP, "use the module"));
}

TEST_P(Workloads, APersistentServerServesClientsAtOnce) {
  Job serving(server("persistent"));
  serving.awaitConnected();
  Job ping(client("count=30,validate,qps=2"));
  Job bandwidth(client("bw,count=300,validate"));
  Job latency(client("wlat,count=30"));
  for (Job* job : {&ping, &bandwidth, &latency}) EXPECT_THAT(job->wait(), Passed());
  fake::sleepFor(kSecond);
  EXPECT_THAT(serving.stop(), AllOf(Stopped(), Reports("clients", "3"), Reports("clients_failed", "0")));
}

TEST_P(Workloads, APersistentServersClientsShareItsRows) {
  const auto arraysForAClient = [](const std::string& rows) {
    Job serving(server("persistent"), kRoot, rows);
    serving.awaitConnected();
    u64 arrays = 0;
    fabric.faults.onCall = [&](std::string_view call) {
      arrays += call == "new[]" ? 1 : 0;
      return false;
    };
    EXPECT_THAT(run(client("rlat,count=1")), Passed());
    fabric.faults = {};
    return arrays;
  };
  EXPECT_EQ(arraysForAClient("# there is nothing to keep but the text\n"), arraysForAClient(""));

  Job serving(server("persistent"), kRoot, "* * basic.local_inv other xfail seen\n");
  serving.awaitConnected();
  EXPECT_THAT(run(client("count=1,read_inv")), Failed(EOPNOTSUPP, "the server"));
}

// As between a client in user space and the module.
class Windows : public testing::Test {
 protected:
  Windows() { fabric.features = KP_FEATURE_FAST_REG | KP_FEATURE_MW; }
  World world;
};

TEST_F(Windows, ACountedRunProvesThatTheRevokedKeyIsRefused) {
  for (const char* options : {"mw_type=1", "mw_type=2", "server_inv", "qps=3,warmup=1"}) {
    const Pair pair = passingPair("", fmt::format("mem_mode=mw,count=200,validate,{}", options));
    EXPECT_THAT(pair.server, AllOf(Reports("iterations", "200"), Reports("revoked_key", "refused")))
        << options;
  }
  EXPECT_THAT(passingPair("", "mem_mode=mw,duration=1ms").server, Reports("revoked_key", ""));
}

TEST_F(Windows, ARevokedKeyThatStillWorksFailsBothSides) {
  fabric.faults.onCompletion = [](kp_wc& completion) {
    if (completion.status == KP_WC_REM_ACCESS_ERR) completion.status = KP_WC_SUCCESS;
    return true;
  };
  const Pair pair = runPair("", "mem_mode=mw,count=2");
  EXPECT_THAT(pair.server, Failed(EIO, "still gets through"));
  EXPECT_THAT(pair.client, Failed(EIO, "still gets through"));
}

TEST_F(Windows, WhatCannotBindOneSaysWhatCan) {
  EXPECT_THAT(run(client("bw,mem_mode=mw")), Failed(EOPNOTSUPP, "only ping"));
  fabric.device.capabilities &= ~KP_CAP_MW_TYPE_2;
  EXPECT_THAT(run(client("mem_mode=mw")), Failed(EOPNOTSUPP, "no memory windows of type 2"));
  fabric.features = KP_FEATURE_FAST_REG;
  EXPECT_THAT(run(client("mem_mode=mw")), Failed(EOPNOTSUPP, "--user"));
}

// Each of these moves transfers of 1,000 bytes, with this opcode among them.
struct Target {
  const char* options;
  kp_opcode opcode;
};

constexpr Target kTargets[] = {
    {"ping", KP_OP_READ},
    {"ping", KP_OP_WRITE},
    {"wlat", KP_OP_WRITE},
    {"rlat", KP_OP_READ},
    {"slat", KP_OP_SEND},
    {"rtt", KP_OP_WRITE},
    {"bw,op=write", KP_OP_WRITE},
    {"bw,op=read", KP_OP_READ},
    {"bw,op=send", KP_OP_SEND},
    {"bw,duplex", KP_OP_WRITE},
    {"bw,op=send,srq,qps=2", KP_OP_SEND},
};

// In the first transfer, in the middle, and in the very last.
void expectFound(const std::function<void(Transfer&)>& harm,
                 const testing::Matcher<const Outcome&>& verdict) {
  for (const Target& target : kTargets) {
    const std::string options = fmt::format("{},size=1000,count=20,txdepth=4,validate", target.options);
    u64 transfers = 0;
    fabric.faults.onTransfer = [&](Transfer& transfer) {
      transfers += transfer.opcode == target.opcode && transfer.data.size() == 1000 ? 1 : 0;
    };
    passingPair("", options);
    for (const u64 nth : {u64{1}, transfers / 2 + 1, transfers}) {
      SCOPED_TRACE(fmt::format("{}, transfer {} of opcode {}", options, nth, int{target.opcode}));
      onNthTransfer(nth, target.opcode, 1000, harm);
      const Pair pair = runPair("", options);
      EXPECT_THAT(pair.client, verdict);
      EXPECT_THAT(pair.server, verdict);
    }
  }
}

TEST_P(Workloads, OneFlippedBitIsAMismatchOnBothSides) {
  expectFound([](Transfer& transfer) { transfer.data[500] ^= 0x10; }, Failed(EILSEQ, "at offset 500"));
  EXPECT_THAT(fabric.log, HasSubstr("data mismatch"));
}

// wlat watches the last byte, so it can only wait.
TEST_P(Workloads, DataThatNeverLandsIsNoPass) {
  const auto noticed = AnyOf(Failed(EILSEQ), AllOf(Reports("test", "wlat"), Failed(ETIMEDOUT)));
  expectFound([](Transfer& transfer) { transfer.placed = 0; }, noticed);
  expectFound([](Transfer& transfer) { --transfer.placed; }, noticed);
}

TEST_P(Workloads, ALostByteShowsEvenWhereTheLastWriteHadTheSame) {
  constexpr size_t kSize = 4000;
  for (const char* test : {"wlat", "rtt", "bw,txdepth=1"}) {
    fabric.faults.onTransfer = [last = std::vector<u8>(), done = false](Transfer& write) mutable {
      if (done || write.opcode != KP_OP_WRITE || !write.fromClient || write.data.size() != kSize) return;
      done = !last.empty();
      // Not the first byte, which rtt writes twice, nor the last, for which wlat waits.
      for (size_t offset = 1; done && offset < kSize - 1; ++offset)
        if (!write.hole || write.data[offset] == last[offset]) write.hole = offset;
      last = write.data;
    };
    EXPECT_THAT(runPair("", fmt::format("{},size={},count=3,validate", test, kSize)).client, Failed(EILSEQ));
  }
}

TEST_P(Workloads, AFailedCompletionIsNamed) {
  fabric.faults.onCompletion = [reads = 0](kp_wc& completion) mutable {
    if (completion.opcode == KP_OP_READ && ++reads == 3) completion.status = KP_WC_REM_ACCESS_ERR;
    return true;
  };
  const Pair pair = runPair("", "rlat,count=10");
  EXPECT_THAT(pair.client, AllOf(Failed(EIO, "READ completed with status remote access error"),
                                 Reports("iterations", "2")));
  EXPECT_THAT(pair.server, Failed(EIO, "remote access error"));
}

}  // namespace
}  // namespace krping::test
