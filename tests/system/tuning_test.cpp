// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The benchmarks' other operations and their settings, from the module and from user space.
#include "harness/system_test.hpp"
#include "harness/user_job.hpp"

namespace krping::test {
namespace {

// A client of that side, and a server of the other: each backend then plays each part.
class Tuned : public SystemTest, public testing::WithParamInterface<Side> {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    serving_.emplace(GetParam() == kUser ? kModule : kUser, server("persistent"));
    guest::awaitListener(port);
  }
  void TearDown() override {
    serving_->interrupt();
    EXPECT_THAT(serving_->wait(), Stopped());
    SystemTest::TearDown();
  }

  Outcome measure(const std::string& options) const {
    return GetParam() == kUser ? UserJob(kUser, client(options)).wait() : run(client(options));
  }
  static uint64_t packetsSent() {
    return std::stoull(
        readFile(fmt::format("/sys/class/infiniband/{}/ports/1/hw_counters/sent_pkts", guest::device())));
  }

 private:
  std::optional<UserJob> serving_;
};

INSTANTIATE_TEST_SUITE_P(, Tuned, testing::Values(kModule, kUser),
                         [](const auto& info) { return info.param == kUser ? "user" : "module"; });

TEST_P(Tuned, AtomicsAndImmediateDataPassOrAreASkipOnIwarp) {
  for (const char* test :
       {"rlat,op=fetch_add,poll", "rlat,op=compare_swap,validate", "bw,op=fetch_add,duplex,validate",
        "bw,op=compare_swap", "wlat,op=write_imm,validate,size=5k", "slat,op=send_imm,rxdepth=1",
        "bw,op=write_imm,duplex", "bw,op=send_imm,validate,sges=3"}) {
    const Outcome outcome = measure(fmt::format("{},count=60", test));
    if (guest::isSiw())
      EXPECT_THAT(outcome, AnyOf(Failed(EOPNOTSUPP, "iWARP has no"), Failed(EOPNOTSUPP, "no atomics")))
          << test;
    else
      EXPECT_THAT(outcome, AllOf(Passed(), Reports("iterations", "60"))) << test;
  }
}

TEST_P(Tuned, DatagramsArriveOverEitherIp) {
  if (guest::isSiw()) {
    EXPECT_THAT(measure("bw,transport=ud"), Failed(EOPNOTSUPP, "iWARP has no UD"));
    return;
  }
  // With a receive for each, and time enough, none has a reason to be lost.
  for (const char* test : {"slat,validate,size=4096", "slat,op=send_imm,poll,size=1", "bw,duplex,rxdepth=60",
                           "bw,validate,rxdepth=60,qps=2"})
    EXPECT_THAT(measure(fmt::format("{},transport=ud,count=60,timeout=100", test)),
                AllOf(Passed(), Reports("lost_msgs", "0")))
        << test;

  const std::string where = fmt::format("addr={},port={}", guest::addr6(), guest::freshPort());
  Job target = listen(server(where));
  const Outcome flooder = measure(where + ",bw,transport=ud,rxdepth=1,count=500,timeout=4");
  const Outcome flooded = target.wait();
  EXPECT_THAT(flooder, Passed());
  EXPECT_EQ(flooded.number("recv_msgs") + flooder.number("lost_msgs"), 500U);
}

TEST_P(Tuned, TheQpHasTheSettingsThatWereAskedFor) {
  const std::string options =
      "bw,op=read,size=32k,count=20,validate,rd_atomic=3,retry=5,rnr_retry=2,ack_timeout=21,";
  if (guest::isSiw()) {
    EXPECT_THAT(
        measure(options + "mtu=256,rd_atomic=4,manual_qp"),
        AllOf(Passed(), Reports("rd_atomic", "4"), Reports("ignored", "mtu,retry,rnr_retry,ack_timeout")));
    return;
  }
  // rxe rounds rd_atomic up to a power of two.
  const uint64_t before = packetsSent();
  EXPECT_THAT(measure(options + "mtu=256"),
              AllOf(Passed(), Reports("mtu", "256"), Reports("rd_atomic", "4"), Reports("retry", "5"),
                    Reports("rnr_retry", "2"), Reports("ack_timeout", "21")));
  EXPECT_GE(packetsSent() - before, 20U * 32768 / 256);
  EXPECT_THAT(measure("wlat,count=5,size=9k,sges=4,validate"), AllOf(Passed(), Reports("mtu", "4096")));
}

TEST_P(Tuned, EightMebibytesGoInLargerPagesWhereThereAreAny) {
  for (const char* test : {"bw,validate", "rlat"})
    EXPECT_THAT(measure(fmt::format("{},size=8m,count=2,timeout=60", test)),
                guest::isSiw() ? Failed(EOPNOTSUPP, "max_fast_reg_page_list_len") : Passed());
}

TEST_P(Tuned, NoRequestIsAheadOfItsTime) {
  for (const char* test : {"rlat", "slat,poll", "bw,qps=2", "ping"}) {
    const Outcome outcome = measure(fmt::format("{},rate=200,count=40", test));
    EXPECT_THAT(outcome, AllOf(Passed(), Reports("lat_samples", "40"))) << test;
    EXPECT_LE(outcome.number("ops_per_sec"), 200U) << test;
  }
}

// In these modes the posts are made by callbacks, so the run's own thread would not come to this.
TEST_P(Tuned, TheCpusCostHasWhatIsDoneAwayFromTheRunsThread) {
  for (const char* mode : {"softirq", "workqueue"}) {
    const Outcome outcome = measure(fmt::format("rlat,count=1000,cq={}", mode));
    // A process's post may be preempted, which takes time but none of its CPU time.
    EXPECT_GE(outcome.number("cpu_ns_per_op"),
              GetParam() == kModule ? outcome.number("post_avg_ns") * 9 / 10 : 1)
        << mode;
    EXPECT_GT(outcome.number("peer_cpu_ns_per_op"), 0U) << mode;
  }
}

TEST_P(Tuned, TheWritersCpusAreInherited) {
  const auto cpusOf = [&](const std::string& options) {
    return UserJob(GetParam(), client("bw,count=9,qps=2,threads=2," + options), "taskset -c 1")
        .wait()["cpus"];
  };
  EXPECT_EQ(cpusOf(""), "1");
  EXPECT_EQ(cpusOf("cpu=0-0"), "0");
  EXPECT_EQ(cpusOf("cpu=1+0"), "0-1");
}

using ManualQp = SystemTest;

TEST_F(ManualQp, IsUnknownToRdmaCm) {
  const std::string tracing = "/sys/kernel/debug/tracing/";
  if (access((tracing + "events/rdma_cma").c_str(), F_OK) != 0) GTEST_SKIP() << "the kernel has no tracing";
  const auto madeByRdmaCm = [&](const std::string& options) {
    const std::string where = fmt::format("port={},", guest::freshPort());
    shell(fmt::format(
        "cd {}; echo 0 >options/record-cmd; echo >trace; echo 1 >events/rdma_cma/cm_qp_create/enable",
        tracing));
    passingPair(where + options, where + "bw,op=read,validate,count=9,qps=3," + options);
    return shell(fmt::format("cd {}; echo 0 >events/rdma_cma/cm_qp_create/enable; grep -c cm_qp_create trace",
                             tracing));
  };
  EXPECT_EQ(std::stoi(madeByRdmaCm("")), 8);
  EXPECT_EQ(std::stoi(madeByRdmaCm("manual_qp")), 2);  // the control connection's
}

}  // namespace
}  // namespace krping::test
