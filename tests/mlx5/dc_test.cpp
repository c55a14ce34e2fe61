// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// transport=dc and hardware timestamps, from the command down to the calls into rdma-core.
#include <krping/engine.h>

#include <thread>

#include "tests/mlx5/double.hpp"
#include "tests/system/harness/outcome.hpp"

namespace krping::test {
namespace {

using mlx5::adapter;
using testing::AllOf;
using testing::IsEmpty;

class Job {
 public:
  explicit Job(const std::string& options) {
    const std::string command = "addr=192.0.2.1,timeout=60," + options;
    run_ = krping_run_start(command.data(), command.size(),
                            KRPING_CALLER_NET_ADMIN | KRPING_CALLER_INITIAL_NETNS);
    while (krping_run_state(run_) == std::string("connecting")) std::this_thread::yield();
  }
  ~Job() { krping_run_release(run_); }

  Outcome sofar() const {
    std::string report(4096, '\0');
    krping_run_report(run_, report.data(), report.size());
    return {-krping_run_result(run_), report.c_str()};
  }
  Outcome wait() const {
    while (!krping_run_wait(run_, UINT64_MAX)) {
    }
    return sofar();
  }

 private:
  krping_run* run_;
};

class Mlx5 : public testing::Test {
 protected:
  Mlx5() { krping_engine_init(); }
  ~Mlx5() override {
    krping_engine_exit();
    const mlx5::Locked locked;
    EXPECT_THAT(adapter.violations, IsEmpty());
    EXPECT_THAT(adapter.live, IsEmpty());
    adapter = {};
  }

  static Outcome passing(const std::string& options) {
    const Job server("server");
    const Outcome client = Job("client," + options).wait();
    EXPECT_THAT(client, Passed());
    EXPECT_THAT(server.wait(), Passed());
    return client;
  }
};

TEST_F(Mlx5, RttIsTheTimeBetweenThePairedWritesEvenWhenTheClockWraps) {
  for (const std::string options : {"", "poll", "transport=dc", "size=5000,validate"})
    EXPECT_THAT(passing("rtt,count=5," + options),
                AllOf(Reports("clock", "hardware"), Reports("lat_min_ns", "100000"),
                      Reports("lat_max_ns", "100000")));
}

TEST_F(Mlx5, WithoutAClockRttUsesTheHosts) {
  adapter.hasClock = false;
  EXPECT_THAT(passing("rtt,count=5,transport=dc"), Reports("clock", "host"));
}

TEST_F(Mlx5, DcHasTwoInitiatorsThatConnectUnderReservedNumbers) {
  EXPECT_THAT(passing("rtt,transport=dc,count=7"),
              AllOf(Reports("iterations", "7"), Reports("transport", "dc")));
  EXPECT_EQ(adapter.created["dci"], 2);
  EXPECT_EQ(adapter.created["dct"], 1);
  EXPECT_EQ(adapter.dcRequests, 7U * 2 * 2);
  EXPECT_EQ(adapter.reservedNumbers.size(), 4U);
  EXPECT_THAT(adapter.connectedNumbers, testing::IsSupersetOf(adapter.reservedNumbers));
}

TEST_F(Mlx5, DcMovesItsDataWithoutReservedNumbersToo) {
  adapter.reservesNumbers = false;
  passing("rtt,transport=dc,qps=3,count=4,size=5000,validate");
  EXPECT_EQ(adapter.created["dci"], 3);
  EXPECT_EQ(adapter.dcRequests, 4U * 3 * 3);
}

TEST_F(Mlx5, OneTargetServesManyClients) {
  const Job server("server,persistent");
  const Job steady("client,rtt,transport=dc,delay=1ms");
  while (steady.sofar()["result"] == "running" && steady.sofar()["iterations"] == "0")
    std::this_thread::yield();
  for (int visitor = 0; visitor < 3; ++visitor)
    EXPECT_THAT(Job("client,rtt,transport=dc,count=3,validate").wait(), Passed());
  const mlx5::Locked locked;
  EXPECT_EQ(adapter.created["dct"], 1);
  EXPECT_EQ(adapter.created["srq"], 1);
}

TEST_F(Mlx5, AnAdapterWithoutDcIsASkip) {
  adapter.hasDc = false;
  const Job server("server");
  EXPECT_THAT(Job("client,rtt,transport=dc,count=1").wait(), Failed(EOPNOTSUPP));
  EXPECT_THAT(server.wait(), Failed(EOPNOTSUPP));
}

}  // namespace
}  // namespace krping::test
