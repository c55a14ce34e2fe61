// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every workload, at each stage of its run, loses its writer to a signal or its device to "rdma link delete".

#include <algorithm>
#include <span>

#include "harness/system_test.hpp"
#include "harness/workloads.hpp"

namespace krping::test {
namespace {

// Each begins with a line in the log. The upset comes as soon after it as the scheduler allows.
constexpr std::array kStages{"a client has come", "connected to", "running", "closing"};

testing::Matcher<const Outcome&> EndedBy(int signal) {
  if (signal != SIGKILL) return Stopped();
  return AllOf(testing::Field(&Outcome::error, -SIGKILL), Reports("result", "stopped"));
}

class Upset : public OptionsTest {
 protected:
  struct Ends {
    Job serving;
    Job driving;
  };

  static bool verdictStands(std::string_view stage) { return stage == "closing"; }

  static Ends reach(const std::string& stage, const std::string& serverLine, const std::string& clientLine) {
    guest::Log log;
    // A server has its verdict only after its client's has arrived, and a client only after the server's.
    Ends ends{listen(serverLine + (verdictStands(stage) ? "" : ",debug")),
              Job(clientLine + (verdictStands(stage) ? ",debug,count=2" : kEndless))};
    log.await(": " + stage);
    return ends;
  }

  Ends reach(const std::string& stage) const {
    const std::string where = fmt::format("addr={},port={},", guest::addr(), guest::freshPort());
    return reach(stage, where + "server", where + "client," + GetParam());
  }
};

TEST_P(Upset, ASignalAtEachStage) {
  int signal = SIGINT;
  for (const std::string stage : kStages) {
    signal ^= SIGINT ^ SIGKILL;
    SCOPED_TRACE(stage);
    Ends first = reach(stage);
    const Outcome client = first.driving.stop(signal);
    const Outcome itsServer = first.serving.wait();
    Ends second = reach(stage);
    const Outcome server = second.serving.stop(signal ^ SIGINT ^ SIGKILL);
    const Outcome itsClient = second.driving.wait();

    if (verdictStands(stage)) {
      EXPECT_THAT((std::array{client, itsServer, server, itsClient}),
                  testing::Each(Reports("result", "pass")));
      continue;
    }
    EXPECT_THAT(client, EndedBy(signal));
    EXPECT_THAT(itsServer, Failed(ECONNRESET));
    EXPECT_THAT(server, EndedBy(signal ^ SIGINT ^ SIGKILL));
    EXPECT_THAT(itsClient,
                AnyOf(Failed(ECONNRESET), Failed(stage == kStages[0] ? ECONNREFUSED : ECONNRESET)));
  }
}

TEST_P(Upset, TheDeviceDeletedAtEachStage) {
  // Making a device again is slow. So the workloads share the stages out, and each seed moves them on by one.
  const size_t turn = std::stoull(guest::setting("SEED")) +
                      (std::ranges::find(kWorkloads, std::string_view(GetParam())) - kWorkloads.begin());
  const std::span<const char* const> stages(kStages);
  for (const std::string stage : guest::thorough() ? stages : stages.subspan(turn % stages.size(), 1)) {
    SCOPED_TRACE(stage);
    Ends ends = reach(stage);
    guest::deleteDevice();
    EXPECT_THAT(ends.driving.wait(), verdictStands(stage) ? Passed() : Failed(ENODEV));
    EXPECT_THAT(ends.serving.wait(), verdictStands(stage) ? Passed() : Failed(ENODEV));
    guest::restore();
  }
  passingPair("", fmt::format("{},count=2", GetParam()));
  execute("rmmod rdma_krping");
}

INSTANTIATE_TEST_SUITE_P(, Upset, testing::ValuesIn(kWorkloads), optionsName);

class SoloUpset : public OptionsTest {
 protected:
  // While it makes its first connection, or once data has moved.
  static Job reach(bool traffic) {
    Job job(fmt::format("{},addr={}", GetParam(), guest::addr()));
    await("the run", [&] {
      return std::ranges::any_of(rows(), [&](const Row& row) { return !traffic || !row.device.empty(); });
    });
    return job;
  }
};

TEST_P(SoloUpset, ASignal) {
  for (const bool traffic : {false, true})
    for (const int signal : {SIGINT, SIGKILL}) EXPECT_THAT(reach(traffic).stop(signal), EndedBy(signal));
}

TEST_P(SoloUpset, TheDeviceDeleted) {
  for (const bool traffic : {false, true}) {
    Job job = reach(traffic);
    guest::deleteDevice();
    EXPECT_THAT(job.wait(), Failed(ENODEV));
    guest::restore();
  }
  execute("rmmod rdma_krping");
}

INSTANTIATE_TEST_SUITE_P(, SoloUpset, testing::ValuesIn(kSoloWorkloads), optionsName);

}  // namespace
}  // namespace krping::test
