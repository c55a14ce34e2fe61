// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A guest of two nodes, with a CPU each. Its network card is on the second.
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/user_job.hpp"

namespace krping::test {
namespace {

class Numa : public SystemTest, public testing::WithParamInterface<Side> {
 protected:
  struct Seen {
    Outcome outcome;
    std::string cpus;
    std::array<int64_t, 2> mebibytes;  // that each node has given
  };

  static int64_t freeOn(int node) { return guest::freeKib(node) / 1024; }

  // The server keeps to node 0, and the client holds 64 MiB.
  Seen look(const std::string& options, const std::string& launcher = "") {
    Job serving = listen(server("numa=0"));
    const std::array before{freeOn(0), freeOn(1)};
    UserJob job(GetParam(), client("rlat,size=64m,count=0,delay=1h,timeout=100," + options), launcher);
    await("the server", [&] { return serving.live()["state"] == "running"; });
    await("the first READ", [&] { return packets() - packetsBefore_ >= 64 * 256; });
    Seen seen{.mebibytes = {before[0] - freeOn(0) - 64, before[1] - freeOn(1)}};
    const std::string server = "krping/" + serving.live()["run_id"];
    seen.cpus = shell(fmt::format(
        R"(for t in /proc/[0-9]*/task/*; do case $(cat $t/comm 2>/dev/null) in {}) ;; krping/*|krping-cq) grep -h Cpus_allowed_list $t/status; esac; done | cut -f2 | sort -u)",
        server));
    job.interrupt();
    seen.outcome = job.wait();
    serving.wait();
    packetsBefore_ = packets();
    return seen;
  }

 private:
  static uint64_t packets() {
    return std::stoull(
        readFile(fmt::format("/sys/class/infiniband/{}/ports/1/hw_counters/rcvd_pkts", guest::device())));
  }

  uint64_t packetsBefore_ = packets();
};

INSTANTIATE_TEST_SUITE_P(, Numa, testing::Values(kModule, kUser),
                         [](const auto& info) { return info.param == kUser ? "user" : "module"; });

TEST_P(Numa, ThreadsAndBuffersGoToTheCardsNode) {
  const Seen seen = look("");
  EXPECT_THAT(seen.outcome, AllOf(Reports("numa", "1"), Reports("cpus", "1")));
  EXPECT_EQ(seen.cpus, "1\n");
  EXPECT_GT(seen.mebibytes[1], seen.mebibytes[0] + 32);
}

TEST_P(Numa, BuffersGoThereEvenIfTheThreadsMayNot) {
  const Seen seen = look("", "taskset -c 0");
  EXPECT_THAT(seen.outcome, AllOf(Reports("numa", "1"), Reports("cpus", "0")));
  EXPECT_EQ(seen.cpus, "0\n");
  EXPECT_GT(seen.mebibytes[1], seen.mebibytes[0] + 32);
}

TEST_P(Numa, AnotherNodeOrNoneMayBeChosen) {
  const Seen seen = look("numa=0");
  EXPECT_EQ(seen.cpus, "0\n");
  EXPECT_GT(seen.mebibytes[0], seen.mebibytes[1] + 32);

  const Job serving = listen(server("persistent"));
  EXPECT_THAT(UserJob(GetParam(), client("rlat,count=1,numa=any")).wait(),
              AllOf(Reports("numa", ""), Reports("cpus", "0-1")));
  EXPECT_THAT(UserJob(GetParam(), client("rlat,count=1,numa=2")).wait(), Failed(EINVAL, "numa=2"));
}

}  // namespace
}  // namespace krping::test
