// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What takes too long for CI: very many runs, at once and in turn.

#include <algorithm>
#include <iostream>
#include <list>
#include <random>
#include <thread>

#include "tests/system/harness/named.hpp"
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/workloads.hpp"

namespace krping::test {
namespace {

using namespace std::chrono_literals;
using Soak = SystemTest;

int64_t meminfoKib(const std::string& name) {
  const std::string meminfo = readFile("/proc/meminfo");
  return std::stoll(meminfo.substr(meminfo.find(name + ":") + name.size() + 1));
}

// Everything that the kernel holds, less its threads' stacks.
int64_t usedKib() {
  writeFile("/proc/sys/vm/drop_caches", "3");
  std::this_thread::sleep_for(2s);  // for what is freed after a grace period
  return meminfoKib("MemTotal") - guest::freeKib() - meminfoKib("KernelStack");
}

// Runs in configfs, so that no writer's process counts towards their memory.
class ManyRuns : public SystemTest, public testing::WithParamInterface<int> {};

TEST_P(ManyRuns, IdleListenersAreSmall) {
  const int64_t before = usedKib();
  std::list<Named> listeners;
  for (int index = 0; index < GetParam(); ++index)
    listeners.emplace_back(std::to_string(index), server(fmt::format("port={}", guest::freshPort())));
  for (const Named& listener : listeners) listener.awaitState("listening");
  const int64_t each = (usedKib() - before) / GetParam();
  std::cout << fmt::format("{} idle listeners: {} KiB each, besides the stack\n", GetParam(), each);
  EXPECT_LT(each, 64);
}

TEST_P(ManyRuns, PingAtOnce) {
  const int64_t before = usedKib();
  std::list<Named> servers, clients;
  for (int index = 0; index < GetParam() / 2; ++index) {
    const std::string where = fmt::format("port={},timeout=5m", guest::freshPort());
    servers.emplace_back(fmt::format("server{}", index), server(where)).awaitState("listening");
    clients.emplace_back(fmt::format("client{}", index), client(where + ",validate,delay=10"))
        .awaitState("running");
  }
  awaitTraffic(GetParam());
  std::cout << fmt::format("{} pinging runs: {} KiB each, besides the stack\n", GetParam(),
                           (usedKib() - before) / GetParam());
  for (const Named& pinging : clients) {
    pinging.set("run", "0");
    pinging.awaitState("done");
    EXPECT_THAT(pinging.report(), Reports("result", "stopped"));
  }
  for (const Named& serving : servers) {
    serving.awaitState("done");
    EXPECT_THAT(serving.report(), Reports("result", "pass"));
  }
}

INSTANTIATE_TEST_SUITE_P(, ManyRuns, testing::Values(100, 1000), testing::PrintToStringParamName());

TEST_F(Soak, NeitherAWriterNorAClientGetsPastTheLimitOfRuns) {
  std::list<Named> servers;
  servers.emplace_back("visited", server("persistent")).awaitState("listening");
  while (servers.size() < 4096)
    servers.emplace_back(std::to_string(servers.size()), server(fmt::format("port={}", guest::freshPort())));
  servers.back().awaitState("listening");
  EXPECT_THAT(run(client("count=1")), Failed(ENOMEM, "limit of 4096 runs"));

  // That leaves room for a client, but not for the run that would serve it.
  servers.pop_back();
  EXPECT_THAT(run(client("count=1")), Failed(ENOMEM, "the server refused: the limit of 4096 runs"));
  servers.pop_back();
  EXPECT_THAT(run(client("count=1")), Passed());
}

TEST_F(Soak, FiveThousandShortPairsPass) {
  for (int pair = 0; pair < 5000 && !HasFailure(); ++pair) {
    const std::string line =
        fmt::format("{},count=2,port={}", kWorkloads[pair % kWorkloads.size()], guest::freshPort());
    passingPair(line, line);
  }
}

TEST_F(Soak, AHundredLoadsAndUnloads) {
  for (int load = 0; load < 100 && !HasFailure(); ++load) {
    const std::string line = fmt::format("count=1,validate,port={}", guest::freshPort());
    passingPair(line, line);
    shell("rmmod rdma_krping && modprobe rdma_krping");
  }
}

// Three pairs at any time. Now and then one end of one of them is stopped, and another pair takes its place.
TEST_F(Soak, TenMinutesOfMixedRunsWithRandomStops) {
  struct Ends {
    Job serving;
    Job driving;
  };
  std::mt19937 random(1);
  std::list<Ends> pairs;
  uint64_t stops = 0;
  for (const auto end = std::chrono::steady_clock::now() + 10min;
       std::chrono::steady_clock::now() < end && !HasFailure();) {
    const std::string where = fmt::format("port={},timeout=30,", guest::freshPort());
    pairs.push_back(
        {listen(server(where)), Job(client(where + kWorkloads[random() % kWorkloads.size()] + kEndless))});
    await("the client's request", [] { return std::ranges::count(rows(), "listen", &Row::state) == 0; });
    std::this_thread::sleep_for(random() % 300 * 1ms);
    if (pairs.size() < 3) continue;

    const auto victim = std::next(pairs.begin(), static_cast<long>(random() % pairs.size()));
    const bool stopsClient = random() % 2 != 0;
    const int signal = random() % 2 != 0 ? SIGINT : SIGKILL;
    EXPECT_THAT((stopsClient ? victim->driving : victim->serving).stop(signal), Reports("result", "stopped"));
    EXPECT_THAT((stopsClient ? victim->serving : victim->driving).wait(),
                AnyOf(Failed(ECONNRESET), Failed(ECONNREFUSED)));
    pairs.erase(victim);
    ++stops;
  }
  std::cout << stops << " pairs were stopped\n";
}

}  // namespace
}  // namespace krping::test
