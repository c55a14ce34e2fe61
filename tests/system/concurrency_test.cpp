// Many runs, and many clients of one server.

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Concurrency = SystemTest;

TEST_F(Concurrency, TwoHundredRunsAtOnce) {
  if (guest::setting("KERNEL") == "sanitize") GTEST_SKIP() << "that kernel cannot keep up with so many pings";
  constexpr size_t kPairs = 100;
  std::vector<Job> servers, clients;
  for (size_t pair = 0; pair < kPairs; ++pair) {
    const std::string options = fmt::format("port={},timeout=60", guest::freshPort());
    servers.push_back(listen(server(options)));
    clients.emplace_back(client(options + ",validate,delay=2"));
  }
  awaitTraffic(2 * kPairs);
  // A stopped client has 2 s to tell its server, and a slow guest does not end a hundred runs in that time.
  constexpr size_t kAtOnce = 10;
  for (size_t first = 0; first < kPairs; first += kAtOnce) {
    const std::span batch(&clients[first], kAtOnce);
    for (const Job& pinging : batch) pinging.signal(SIGINT);
    for (Job& pinging : batch) EXPECT_THAT(pinging.wait(), Stopped());
  }
  for (Job& serving : servers) EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Concurrency, PersistentServerServesManyAtOnce) {
  Job serving = listen(server("persistent"));
  Job endless(client("validate,delay=10ms"));
  awaitTraffic(1);

  std::vector<Job> clients;
  for (int size = 1; size <= 16; ++size)
    clients.emplace_back(client(fmt::format("validate,count=10,size={}k", size)));
  for (Job& pinging : clients) EXPECT_THAT(pinging.wait(), Passed());

  EXPECT_THAT(endless.stop(), Stopped());
  EXPECT_THAT(serving.stop(), Stopped());
}

TEST_F(Concurrency, PersistentServerOutlivesAClientThatLeft) {
  Job serving = listen(server("persistent"));
  Job leaving(client("count=1000000,delay=10ms"));
  awaitTraffic(1);
  EXPECT_THAT(leaving.stop(), Stopped());
  EXPECT_THAT(run(client("count=3,validate")), Passed());
  EXPECT_THAT(serving.stop(), Stopped());
}

TEST_F(Concurrency, StoppingAPersistentServerEndsItsClients) {
  Job serving = listen(server("persistent"));
  Job pinging(client("delay=10ms"));
  awaitTraffic(1);
  EXPECT_THAT(serving.stop(), Stopped());
  EXPECT_THAT(pinging.wait(), Failed(ECONNRESET));
}

// This locks the kernel with the older module.
TEST_F(Concurrency, BusyServerRefusesASecondClient) {
  Job serving = listen(server());
  Job first(client("validate,delay=10ms"));
  awaitTraffic();
  EXPECT_THAT(run(client("count=1")), Failed(ECONNREFUSED));
  EXPECT_THAT(first.stop(), Stopped());
  EXPECT_THAT(serving.wait(), Passed());
}

}  // namespace
}  // namespace krping::test
