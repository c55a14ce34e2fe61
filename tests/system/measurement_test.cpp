// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The latency, bandwidth and round-trip tests: what they move, and what they report.

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Measurement = SystemTest;
using Latency = OptionsTest;
using Bandwidth = OptionsTest;

constexpr uint64_t kSecond = 1'000'000'000;

void expectSoundFigures(const Outcome& side) {
  const uint64_t elapsed = side.number("elapsed_ns");
  EXPECT_EQ(side.number("ops_per_sec"), side.number("iterations") * kSecond / elapsed);
  uint64_t lower = 1;
  for (const char* key : {"lat_min_ns", "lat_p50_ns", "lat_p99_ns", "lat_p999_ns", "lat_max_ns"}) {
    EXPECT_GE(side.number(key), lower) << key;
    lower = side.number(key);
  }
  EXPECT_GE(side.number("lat_avg_ns"), side.number("lat_min_ns"));
  EXPECT_LE(side.number("lat_avg_ns"), side.number("lat_max_ns"));
  EXPECT_LE(side.number("lat_max_ns"), elapsed);
}

// rxe counts the packets that it sends; siw's travel through TCP on the loopback interface.
uint64_t deviceTraffic() {
  return std::stoull(
      readFile(guest::isSiw()
                   ? "/sys/class/net/lo/statistics/tx_bytes"
                   : fmt::format("/sys/class/infiniband/{}/ports/1/hw_counters/sent_pkts", guest::device())));
}

TEST_P(Latency, ReportsWhatItMoved) {
  const auto [served, measured] = passingPair("", fmt::format("{},count=40,warmup=6", GetParam()));
  const uint64_t bytes = 40 * measured.number("size");
  EXPECT_THAT(measured, AllOf(Reports("iterations", "40"), Reports("lat_samples", "40")));
  EXPECT_THAT(served, Reports("iterations", "40"));
  expectSoundFigures(measured);
  EXPECT_GT(measured.number("post_avg_ns"), 0U);
  EXPECT_GT(measured.number("reap_avg_ns"), 0U);

  if (measured["test"] == "rlat") {
    EXPECT_EQ(measured.number("read_bytes"), bytes);
    return;
  }
  for (const Outcome& side : {served, measured}) {
    EXPECT_EQ(side.number(measured["test"] == "wlat" ? "write_bytes" : "send_bytes"), bytes);
    EXPECT_EQ(side.number("recv_bytes"), measured["test"] == "slat" ? bytes : 0);
  }
}
INSTANTIATE_TEST_SUITE_P(, Latency,
                         testing::Values("wlat", "wlat,poll,validate,size=1",
                                         "wlat,validate,size=9001,txdepth=1", "wlat,qps=2,threads=2,dmamr",
                                         "rlat", "rlat,poll,validate,size=9001",
                                         "rlat,local_dma_lkey,cq=workqueue", "slat,inline=0",
                                         "slat,poll,validate", "slat,validate,size=9001,srq,qps=3"),
                         optionsName);

TEST_P(Bandwidth, ReportsWhatItMoved) {
  for (const std::string op : {"write", "read", "send"}) {
    const std::string line = fmt::format("bw,op={},count=301,{},port={}", op, GetParam(), guest::freshPort());
    const auto [served, measured] = passingPair(line, line);
    const uint64_t bytes = 301 * measured.number("size");
    const bool duplex = line.contains("duplex");
    SCOPED_TRACE(line);

    EXPECT_EQ(measured.number(op + "_msgs"), 301U);
    EXPECT_EQ(measured.number(op + "_bytes"), bytes);
    EXPECT_EQ(measured.number("bytes_per_sec"), bytes * kSecond / measured.number("elapsed_ns"));
    EXPECT_EQ(served.number("iterations"), 301U);
    EXPECT_EQ(served.number(op + "_bytes"), duplex ? bytes : 0);
    EXPECT_EQ(served.number("recv_bytes"), op == "send" ? bytes : 0);
    EXPECT_EQ(measured.number("recv_bytes"), op == "send" && duplex ? bytes : 0);
    expectSoundFigures(measured);
  }
}
INSTANTIATE_TEST_SUITE_P(, Bandwidth,
                         testing::Values("size=64", "validate,size=4097,warmup=50", "duplex,poll,warmup=7",
                                         "duplex,validate,srq,qps=3,threads=2,cpu=0,size=1",
                                         "txdepth=1,inline=0", "txdepth=10,post_list=7,cq_mod=3,validate"),
                         optionsName);

TEST_F(Measurement, BandwidthAgreesWithTheDevicesCounters) {
  constexpr uint64_t kBytes = uint64_t{200} * 65536;
  constexpr uint64_t kMtu = 4096;
  for (const std::string op : {"write", "read", "send"}) {
    const uint64_t before = deviceTraffic();
    const std::string where = fmt::format("port={}", guest::freshPort());
    EXPECT_EQ(passingPair(where, where + ",bw,size=64k,count=200,op=" + op).client.number(op + "_bytes"),
              kBytes);
    const uint64_t carried = (deviceTraffic() - before) * (guest::isSiw() ? 1 : kMtu);
    // The rest is headers, acknowledgements, credits and connecting.
    EXPECT_GE(carried, kBytes) << op;
    EXPECT_LT(carried, kBytes * 3 / 2) << op;
  }
}

TEST_F(Measurement, ADurationEndsARun) {
  for (const char* test : {"bw", "bw,op=send,duplex,validate", "wlat", "rtt,delay=70ms"}) {
    const std::string where = fmt::format("port={},", guest::freshPort());
    const auto [served, measured] = passingPair(where, where + test + ",duration=200ms");
    EXPECT_GE(measured.number("elapsed_ns"), kSecond / 5) << test;
    EXPECT_GT(measured.number("iterations"), 0U) << test;
    EXPECT_EQ(served.number("peer_iterations"), measured.number("iterations")) << test;
  }
}

TEST_F(Measurement, BothSidesReportTheSameCountAfterAStop) {
  Job serving = listen(server());
  Job pumping(client("bw,op=send,count=0,txdepth=4"));
  awaitTraffic(1);
  const Outcome stopped = pumping.stop();
  EXPECT_THAT(stopped, Stopped());
  EXPECT_THAT(serving.wait(), AllOf(Passed(), Reports("peer_iterations", stopped["iterations"])));
}

TEST_F(Measurement, HarnessesFindTheDeltaLine) {
  passingPair("", "bw,count=77,size=99");
  EXPECT_THAT(log(), testing::ContainsRegex("krping: delta sec [0-9]+ delta usec [0-9]+ iter 77 size 99\n"));
}

TEST_F(Measurement, AValueOverALimitIsRefusedByName) {
  const Job serving = listen(server("persistent"));
  EXPECT_THAT(run(client("rlat,txdepth=65536")),
              Failed(EOPNOTSUPP, guest::isSiw() ? "max_qp_wr" : "max_cqe"));
  EXPECT_THAT(run(client(guest::isSiw() ? "rlat,size=3m" : "ping,size=3m")),
              Failed(EOPNOTSUPP, "max_fast_reg_page_list_len"));
  EXPECT_THAT(run(client("bw,inline=4096")), Failed(EOPNOTSUPP, "max_inline_data"));
}

TEST_F(Measurement, EachProbeIsTwoWritesFromEveryInitiator) {
  const auto [target, prober] = passingPair("", "rtt,count=5,qps=3,size=1000,delay=1ms");
  EXPECT_THAT(prober,
              AllOf(Reports("iterations", "5"), Reports("lat_samples", "15"), Reports("clock", "host"),
                    Reports("write_msgs", "30"), Reports("write_bytes", "15015"),
                    Reports("read_msgs", guest::isSiw() ? "15" : "0")));
  EXPECT_THAT(target, Reports("iterations", "5"));
  expectSoundFigures(prober);
}

TEST_F(Measurement, OnePersistentTargetServesManyProbers) {
  Job target = listen(server("persistent"));
  std::vector<Job> probers;
  probers.reserve(8);
  for (int i = 0; i < 8; ++i)
    probers.emplace_back(client("rtt,count=10,delay=10ms,validate,size=5000,qps=2"));
  for (Job& prober : probers) EXPECT_THAT(prober.wait(), Passed());
  EXPECT_THAT(target.stop(), AllOf(Stopped(), Reports("clients", "8"), Reports("clients_failed", "0")));
}

TEST_F(Measurement, HeartbeatsOutlastAPauseLongerThanTheTimeout) {
  EXPECT_THAT(passingPair("timeout=3", "rtt,count=2,delay=4").client, Reports("iterations", "2"));
}

// rxe 6.1 does the work of every busy queue pair whenever a thread drops a lock.
TEST_F(Measurement, TwoHundredBusyQueuePairsStartAndStop) {
  Job serving = listen(server());
  Job pumping(client("bw,count=0,qps=200"));
  await("writes", [] {
    return std::ranges::any_of(rows(), [](const Row& row) { return row.counters[Row::kWriteMsgs] != 0; });
  });
  EXPECT_THAT(pumping.stop(), Stopped());
  EXPECT_THAT(serving.wait(), Passed());
}

// What is in flight must not hold up the heartbeats, the threads' start or the end.
TEST_F(Measurement, ABurstOfOurOwnLoadFailsNoRun) {
  const Job serving = listen(server("persistent"));
  for (const char* load : {"size=64k,qps=64,txdepth=512", "qps=200,threads=200"})
    EXPECT_THAT(run(client(fmt::format("bw,duration=1,{}", load))), Passed()) << load;
  const Outcome deep = run(client("bw,duration=1,size=1m,qps=4,txdepth=1024,duplex"));
  EXPECT_THAT(deep, Passed());
  EXPECT_LT(deep.number("depth"), 1024U);
}

TEST_F(Measurement, AServerThatValidatesMakesItsClientValidate) {
  const Job serving = listen(server("persistent,validate"));
  for (const char* test : {"slat", "wlat", "rlat", "rtt", "bw", "bw,op=send", "io"})
    EXPECT_THAT(run(client(fmt::format("{},count=20,txdepth=4", test))),
                AllOf(Passed(), Reports("validate", "1")));
}

TEST_F(Measurement, AnInvalidationThatEitherEndAsksForIsMade) {
  passingPair("server_inv=0", "io,count=20,txdepth=4,server_inv");
}

TEST_F(Measurement, TheShortestChurnMakesAConnection) {
  EXPECT_GE(passingPair("", "churn,duration=100us").client.number("iterations"), 1U);
}

TEST_F(Measurement, CpuPinsEveryTest) {
  const Job serving = listen(server("persistent"));
  for (const std::string& command :
       {client("churn,count=0,cpu=1"), client("fr=1,count=0,cpu=1"), "conform,cpu=1,addr=" + guest::addr()}) {
    Job job(command);
    await("the run", [&] { return job.live()["state"] == "running"; });
    const std::string thread = "krping/" + job.live()["run_id"];
    EXPECT_THAT(
        shell(fmt::format("cat $(grep -lx {} /proc/[0-9]*/comm 2>/dev/null | sed s/comm/status/)", thread)),
        HasSubstr("Cpus_allowed_list:\t1\n"));
    job.stop();
  }
}

// The guest's watchdogs fail the suite if a spinner starves it; here the two must also let each other run.
TEST_F(Measurement, SpinnersShareOneCpu) {
  for (const char* test : {"wlat", "slat", "bw,op=send,validate"}) {
    const std::string line = fmt::format("{},poll,cpu=0,count=500,port={}", test, guest::freshPort());
    EXPECT_THAT(passingPair(line, line).client, Reports("iterations", "500"));
  }
}

TEST_F(Measurement, BothSidesNameAConflict) {
  const auto [served, measured] = runPair("wlat", "bw");
  EXPECT_THAT(served, Failed(EINVAL, "wlat"));
  EXPECT_THAT(measured, Failed(EINVAL, "wlat"));
}

}  // namespace
}  // namespace krping::test
