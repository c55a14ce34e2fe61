// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <list>

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Churn = SystemTest;

TEST_F(Churn, TimesEachStep) {
  const Pair pair = passingPair("", "churn,count=24,qps=6,size=5k");
  EXPECT_THAT(pair.client, AllOf(Reports("iterations", "24"), Reports("abandoned", "0")));
  EXPECT_THAT(pair.server, AllOf(Reports("iterations", "24"), Reports("recv_bytes", "122880")));
  for (const std::string step : {"address", "route", "qp", "connect", "ping", "teardown"}) {
    EXPECT_GT(pair.client.number(step + "_p50_ns"), 0U) << step;
    EXPECT_LE(pair.client.number(step + "_max_ns"), pair.client.number("lat_max_ns")) << step;
  }
}

TEST_F(Churn, AbandonedConnectionsHarmNoOthers) {
  const Pair pair = passingPair("", "churn,count=40,qps=4,abandon=50,seed=1");
  EXPECT_GT(pair.client.number("abandoned"), 0U);
  EXPECT_EQ(pair.client.number("abandoned") + pair.server.number("iterations"), 40U);
}

TEST_F(Churn, ABurstOfConnectionsOverflowsNoBacklog) {
  EXPECT_THAT(passingPair("", "churn,count=96,qps=96,timeout=2m").server, Reports("iterations", "96"));
}

TEST_F(Churn, AStoppedServerFailsItsClient) {
  Job serving = listen(server());
  Job churning(client("churn,count=0,qps=4"));
  awaitTraffic();
  EXPECT_THAT(serving.stop(), Stopped());
  EXPECT_THAT(churning.wait(), Failed(ECONNRESET));
}

TEST_F(Churn, APersistentServerServesEachOfABurstOnce) {
  constexpr int kClients = 128;
  Job serving = listen(server("persistent,timeout=5m"));
  std::list<Job> clients;
  for (int started = 0; started < kClients; ++started) clients.emplace_back(client("count=1,timeout=5m"));
  for (Job& job : clients) EXPECT_THAT(job.wait(), Passed());
  await("the clients' runs to end", [] { return rows().size() == 1; });
  EXPECT_THAT(serving.stop(), AllOf(Stopped(), Reports("clients", "128"), Reports("clients_failed", "0"),
                                    Reports("iterations", "128")));
}

}  // namespace
}  // namespace krping::test
