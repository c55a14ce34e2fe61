// Runs that are cut short: by a signal, by the peer, by losing the device, by rmmod.

#include <algorithm>
#include <cstring>

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

// A server and its client, in full flow.
struct Running {
  Running(const std::string& server, const std::string& client) : serving(listen(server)), pinging(client) {
    awaitTraffic();
  }
  Job serving;
  Job pinging;
};

class StopSignal : public SystemTest, public testing::WithParamInterface<int> {
 protected:
  static void expectStops(Job& job) {
    const Outcome outcome = job.stop(GetParam());
    EXPECT_EQ(outcome.error, GetParam() == SIGKILL ? -SIGKILL : EINTR);
    EXPECT_THAT(outcome, Reports("result", "stopped"));
  }
};

TEST_P(StopSignal, StopsAListener) {
  Job serving = listen(server());
  expectStops(serving);
}

TEST_P(StopSignal, StopsAServerAndFailsItsClient) {
  Running pair(server(), client());
  expectStops(pair.serving);
  EXPECT_THAT(pair.pinging.wait(), Failed(ECONNRESET));
}

TEST_P(StopSignal, StopsAnEndlessClientAndPassesItsServer) {
  Running pair(server(), client());
  expectStops(pair.pinging);
  EXPECT_THAT(pair.serving.wait(), Passed());
}

INSTANTIATE_TEST_SUITE_P(, StopSignal, testing::Values(SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGKILL),
                         [](const auto& info) { return sigabbrev_np(info.param); });

using Ending = SystemTest;

TEST_F(Ending, ClientStoppedShortOfItsCountFailsItsServer) {
  Running pair(server(), client("count=1000000000"));
  const Outcome pinged = pair.pinging.stop();
  EXPECT_THAT(pinged, Stopped());
  EXPECT_GT(pinged.number("iterations"), 0U);
  EXPECT_THAT(pair.serving.wait(), Failed(ECONNRESET));
}

TEST_F(Ending, SignalCutsALongDelayShort) {
  const Job serving = listen(server());
  Job pinging(client("delay=1h"));
  await("the first ping", [] {
    return std::ranges::count(rows(), 2U, [](const Row& row) { return row.counters[Row::kRecvMsgs]; }) == 2;
  });
  EXPECT_THAT(pinging.stop(), Stopped());
}

TEST_F(Ending, SignalStopsAClientThatWaitsForItsServer) {
  Job pinging(client("wait=1h"));
  await("the client's row", [] { return !rows().empty(); });
  EXPECT_THAT(pinging.stop(), Stopped());
}

// A shell gets SIGCHLD while its echo is blocked.
TEST_F(Ending, OtherSignalsDoNotStopARun) {
  Job serving = listen(server());
  for (int number : {SIGCHLD, SIGWINCH, SIGUSR1, SIGALRM}) serving.signal(number);
  EXPECT_THAT(run(client("count=10")), Passed());
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Ending, StopSignalIsSeenBehindAnIgnoredOne) {
  Job serving = listen(server());
  serving.signal(SIGCHLD);
  ASSERT_THAT(run(server()), Failed(EADDRINUSE));
  EXPECT_THAT(serving.stop(), Stopped());
}

TEST_F(Ending, DeviceDeletedUnderAListener) {
  Job serving = listen(server());
  guest::deleteDevice();
  EXPECT_THAT(serving.wait(), Failed(ENODEV));
}

TEST_F(Ending, DeviceDeletedUnderAWildcardListener) {
  Job serving = listen(fmt::format("server,port={}", port));
  guest::deleteDevice();
  EXPECT_THAT(serving.wait(), Failed(ENODEV));
}

TEST_F(Ending, DeviceDeletedUnderTraffic) {
  Running pair(server(), client("validate"));
  guest::deleteDevice();
  EXPECT_THAT(pair.serving.wait(), Failed(ENODEV));
  EXPECT_THAT(pair.pinging.wait(), Failed(ENODEV));
}

TEST_F(Ending, DeviceDeletedUnderAPersistentWildcardServer) {
  Running pair(fmt::format("server,persistent,port={}", port), client());
  guest::deleteDevice();
  EXPECT_THAT(pair.serving.wait(), Failed(ENODEV));
  EXPECT_THAT(pair.pinging.wait(), Failed(ENODEV));
}

TEST_F(Ending, ModuleUnloadsAfterARunAndLoadsByItsAlias) {
  passingPair("", "count=3");
  execute("rmmod rdma_krping");
  EXPECT_THROW(readFile(kProc), std::system_error);
  shell("modprobe krping");
  const std::string again = fmt::format("port={},count=3", guest::freshPort());
  passingPair(again, again);
}

TEST_F(Ending, ModuleStaysWhileARunLives) {
  Job serving = listen(server());
  EXPECT_NE(Process("rmmod rdma_krping").wait(), 0);
  EXPECT_THAT(run(client("count=3")), Passed());
  EXPECT_THAT(serving.wait(), Passed());
}

}  // namespace
}  // namespace krping::test
