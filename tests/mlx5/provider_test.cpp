// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What providers grant, refuse and report, from the calls into rdma-core up to the verdict.
#include <sstream>

#include "tests/mlx5/fixture.hpp"

namespace krping::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

std::vector<std::string> failedCases(const Outcome& outcome) {
  std::vector<std::string> names;
  std::istringstream lines(outcome.report);
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with("not ok ")) names.push_back(line.substr(line.rfind(' ') + 1));
  return names;
}

// How a client ends if its queue pair's context gets an event, and from then on every post is refused.
Outcome afterEvent(const std::function<ibv_async_event(ibv_qp*)>& eventFor) {
  std::atomic<ibv_qp*> prober = nullptr;
  std::atomic<int> refusal = 0;
  adapter.onPost = [&](ibv_qp* qp, const ibv_send_wr& request) {
    if (request.opcode == IBV_WR_RDMA_WRITE) prober = qp;
    return refusal.load();
  };
  const Job server("server");
  const Job client("client,rtt,delay=1ms");
  while (prober == nullptr) std::this_thread::yield();
  {
    const mlx5::Locked locked;
    mlx5::raiseEvent(prober.load()->context, eventFor(prober));
  }
  while (!mlx5::eventsAreNoted()) std::this_thread::yield();
  refusal = EIO;
  server.wait();
  return client.wait();
}

std::string named(ibv_event_type type) { return '"' + std::string(ibv_event_type_str(type)) + '"'; }

auto ofPort(int port, ibv_event_type type) {
  return [=](ibv_qp*) { return ibv_async_event{{.port_num = port}, type}; };
}

TEST_F(Mlx5, TheReportNamesTheDriverByItsId) {
  EXPECT_THAT(passing("rtt,count=1"), Reports("driver_id", "mlx5"));
  adapter.driverId = RDMA_DRIVER_MLX4;
  EXPECT_THAT(passing("rtt,count=1"), AllOf(Reports("driver_id", "mlx4"), Reports("lat_min_ns", "100000")));
}

TEST_F(Mlx5, AsMuchIsSentInlineAsWasGranted) {
  adapter.grant = [](ibv_qp_cap& sizes) { sizes.max_inline_data = std::min(sizes.max_inline_data, 8U); };
  for (const std::string transport : {"rc", "dc"}) {
    adapter.inlineRequests = 0;
    passing("rtt,count=5,qps=1,size=32,transport=" + transport);
    EXPECT_EQ(adapter.inlineRequests, 5U) << "each probe's first WRITE, on " << transport;
  }
  const Job server("server");
  EXPECT_THAT(Job("client,rtt,count=1,inline=32").wait(), Failed(EOPNOTSUPP, "max_inline_data"));
}

TEST_F(Mlx5, AQueueThatIsShorterThanAskedForIsAFailure) {
  adapter.grant = [](ibv_qp_cap& sizes) { --sizes.max_send_wr; };
  EXPECT_THAT(Job("conform,only=basic.send").wait(), Failed(EIO, "create_qp returned ENOSPC"));
}

TEST_F(Mlx5, ARefusedPostNamesTheRequestInItsChain) {
  adapter.onPost = [](ibv_qp*, const ibv_send_wr& request) {
    return request.opcode == IBV_WR_RDMA_READ ? EINVAL : 0;
  };
  const Job server("server");
  EXPECT_THAT(Job("client,rtt,count=1").wait(), Failed(EIO, "for a READ"));
}

TEST_F(Mlx5, WithoutMaxSrqTheSharedQueueCasesAreSkipped) {
  adapter.sharedQueues = 0;
  EXPECT_THAT(Job("conform,only=srq").wait(), Failed(EOPNOTSUPP, "no shared receive queues"));
}

TEST_F(Mlx5, OnlyTestsOfBadBuffersDoWithoutScatterToCqe) {
  EXPECT_THAT(Job("conform,only=rights.missing.send").wait(), Passed());
  EXPECT_EQ(adapter.scatteringQps, 0U);
  passing("slat,count=1");
  EXPECT_NE(adapter.scatteringQps, 0U);
}

TEST_F(Mlx5, EachFaultOfItsWindowsFailsOnlyItsOwnCases) {
  EXPECT_THAT(failedCases(Job("conform,only=windows").wait()),
              UnorderedElementsAre("windows.type1.one_right.fetch_add", "windows.type2.one_right.fetch_add",
                                   "windows.type1.bind_past_region", "windows.type2.bind_past_region",
                                   "windows.type1.bind_without_right", "windows.type2.bind_without_right",
                                   "windows.type1.bind_read_only", "windows.type2.bind_read_only"));
}

TEST_F(Mlx5, RefusingTheAtomicRightFailsNoCaseThatDoesWithoutIt) {
  adapter.onPost = [](ibv_qp*, const ibv_send_wr& request) {
    const bool binds = request.opcode == IBV_WR_BIND_MW;
    return binds && (request.bind_mw.bind_info.mw_access_flags & IBV_ACCESS_REMOTE_ATOMIC) != 0 ? EINVAL : 0;
  };
  EXPECT_THAT(Job("conform,only=windows.type2,skip=*.fetch_add+*.other_rights+*.bind_*").wait(), Passed());
}

TEST_F(Mlx5, WindowsThatAreOnlyAdvertisedFailOneCaseOfEachType) {
  adapter.driverId = RDMA_DRIVER_BNXT_RE;
  adapter.allocatesWindows = false;
  const Outcome outcome = Job("conform,only=windows").wait();
  EXPECT_THAT(failedCases(outcome), UnorderedElementsAre("windows.type1.allocate", "windows.type2.allocate"));
  EXPECT_EQ(outcome.number("skipped"), outcome.number("cases") - 2);
  EXPECT_THAT(outcome, Reports("symptom", "call_failed"));
}

TEST_F(Mlx5, AFatalEventEndsTheRun) {
  EXPECT_THAT(afterEvent(ofPort(0, IBV_EVENT_DEVICE_FATAL)),
              AllOf(Failed(EIO, named(IBV_EVENT_DEVICE_FATAL)), Reports("symptom", "event")));
}

TEST_F(Mlx5, TheFatalEventOfADeviceThatIsGoneIsItsRemoval) {
  const auto removal = [](ibv_qp*) {
    adapter.listed = false;
    return ibv_async_event{.event_type = IBV_EVENT_DEVICE_FATAL};
  };
  EXPECT_THAT(afterEvent(removal), Failed(ENODEV, "removed"));
}

TEST_F(Mlx5, EventsOfQueuesAreNamed) {
  EXPECT_THAT(
      afterEvent([](ibv_qp* qp) { return ibv_async_event{{.qp = qp}, IBV_EVENT_QP_ACCESS_ERR}; })["reason"],
      HasSubstr(named(IBV_EVENT_QP_ACCESS_ERR)));
  EXPECT_THAT(afterEvent([](ibv_qp* qp) { return ibv_async_event{{.cq = qp->send_cq}, IBV_EVENT_CQ_ERR}; }),
              Failed(EIO, named(IBV_EVENT_CQ_ERR)));
  ibv_srq shared{};
  EXPECT_THAT(afterEvent([&](ibv_qp*) { return ibv_async_event{{.srq = &shared}, IBV_EVENT_SRQ_ERR}; }),
              Failed(EIO, named(IBV_EVENT_SRQ_ERR)));
}

TEST_F(Mlx5, OnlyEventsOfItsOwnPortAreNamed) {
  EXPECT_THAT(afterEvent(ofPort(1, IBV_EVENT_PORT_ERR))["reason"], HasSubstr(named(IBV_EVENT_PORT_ERR)));
  EXPECT_THAT(afterEvent(ofPort(2, IBV_EVENT_PORT_ERR))["reason"],
              AllOf(Not(IsEmpty()), Not(HasSubstr(named(IBV_EVENT_PORT_ERR)))));
}

}  // namespace
}  // namespace krping::test
