// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a run may cost its host: time to stop, memory, and requests in flight. The clock is the fabric's.
#include <deque>

#include "krping/workloads/common/in_flight.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using Host = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, Host, kFabrics, fabricName);

constexpr const char* kEndless[] = {
    "client,ping", "client,bw,qps=8,count=0",      "client,churn,count=0", "client,io,count=0",
    "conform",     "stress,count=0,qps=8,size=256"};

// Both ends of a test, on a driver that has just stopped completing and will not flush.
class Stuck {
 public:
  explicit Stuck(const std::string& test) {
    if (test.starts_with("client")) ends.emplace_back(server("timeout=1h")).awaitConnected();
    EXPECT_FALSE(ends.emplace_back(test + ",addr=192.0.2.1,timeout=1h").ended(2 * kMillisecond));
    fabric.faults.stall = fabric.faults.neverFlush = true;
    fake::sleepFor(10 * kSecond);
  }

  std::deque<Job> ends;
};

TEST(StuckDriver, HoldsNoStoppedRun) {
  for (const char* test : kEndless) {
    const World world;
    Stuck stuck(test);
    const u64 asked = fake::now();
    EXPECT_THAT(stuck.ends.back().stop(), Stopped()) << test;
    EXPECT_LT(fake::now() - asked, 3500 * kMillisecond) << test;
    EXPECT_THAT(fabric.log, HasSubstr("stays pinned"));
  }
}

TEST(StuckDriver, HoldsUpNoRemoval) {
  for (const char* test : kEndless) {
    const World world;
    Stuck stuck(test);
    const u64 asked = fake::now();
    fabric.removeDevice();
    for (Job& end : stuck.ends) EXPECT_THAT(end.wait(), Failed(ENODEV)) << test;
    EXPECT_LT(fake::now() - asked, 2500 * kMillisecond) << test;
    EXPECT_THAT(fabric.leaks(), Not(HasSubstr("kp_device")));
  }
}

TEST_P(Host, ARemovalDoesNotExcuseADriverThatHasNotFlushed) {
  fabric.faults.neverFlush = true;
  Job serving(server());
  serving.awaitConnected();
  Job driving(client("count=1"));
  ASSERT_FALSE(driving.ended(3 * kSecond));
  fabric.removeDevice();
  EXPECT_THAT(driving.wait(), Failed(ENODEV, "before it had flushed"));
}

TEST_P(Host, ACallThatDoesNotReturnEndsItsRunAllTheSame) {
  fabric.faults.onCall = [](std::string_view call) {
    if (call == "kp_cm_open_device") fake::sleepFor(100 * kSecond);
    return false;
  };
  Job unwatched(client());
  Job stopped(client());
  fake::sleepFor(kSecond);
  const u64 asked = fake::now();
  EXPECT_THAT(stopped.stop(), Stopped());
  EXPECT_LT(fake::now() - asked, 2 * kSecond);

  for (const char* state : {"connecting", "done"}) {
    fake::sleepFor(40 * kSecond);
    krping_engine_watch();
    EXPECT_EQ(unwatched.state(), state);
  }
  fake::sleepFor(40 * kSecond);
  EXPECT_THAT(unwatched.wait(), Failed(ETIMEDOUT, "has not returned"));
}

TEST(DeletedNetwork, FailsItsOwnRunsAndNoOthers) {
  for (const char* test : kEndless) {
    const World world;
    Job bystander(server("port=9"));
    fabric.network = 2;
    Job serving(server());
    serving.awaitConnected();
    Job driving(std::string(test) + ",addr=192.0.2.1");
    ASSERT_FALSE(driving.ended(2 * kMillisecond)) << test;
    krping_engine_network_deleted(2);
    for (Job* end : {&serving, &driving})
      EXPECT_THAT(end->wait(), Failed(ENODEV, "the network namespace was deleted")) << test;
    EXPECT_THAT(bystander.stop(), Stopped());
  }
}

TEST_P(Host, WhatAClientMakesAServerHoldIsInTheBudget) {
  // Each side's histograms, and each side's threads, come to more than this.
  fabric.memoryLimit = 8 * kMiB;
  EXPECT_THAT(runPair("", "bw,duplex,qps=300,txdepth=1").server,
              AllOf(Failed(ENOMEM, "max_memory_mb"), Failed(ENOMEM, "a table")));
  fabric.memoryLimit = 12 * kMiB;
  passingPair("", "bw,qps=64,txdepth=1,count=64");
  EXPECT_THAT(runPair("threads=64", "bw,qps=64,threads=64,txdepth=1").client, Failed(ENOMEM, "a thread"));
}

TEST_P(Host, ASoftDevicesPacketsAreInTheBudget) {
  fabric.memoryLimit = 28 * kMiB;
  const std::string many = "rlat,qps=20,size=512k,count=20";
  const std::string deep = "bw,size=512k,txdepth=64,count=200";
  passingPair("", many);
  EXPECT_THAT(passingPair("", deep).client, Reports("depth", "64"));

  fabric.device.capabilities |= KP_CAP_SOFTWARE;
  EXPECT_THAT(runPair("", many).client, Failed(ENOMEM, "packets"));
  EXPECT_LT(passingPair("", deep).client.number("depth"), 28U);
}

TEST_P(Host, AHostThatIsShortOfMemoryIsSpared) {
  fabric.memoryAvailable = 512 * kKiB;
  passingPair("", "count=1");
  EXPECT_THAT(runPair("", "bw,txdepth=4096").client, Failed(ENOMEM, "the host can spare"));
}

TEST_P(Host, ADeepQueueOnASlowDeviceDoesNotOutlastTheDuration) {
  fabric.faults.slowness = 20 * kMillisecond;
  for (const char* test : {"bw,txdepth=1024,duplex", "io,txdepth=200", "fr=5,txdepth=400"}) {
    const Outcome outcome = passingPair("", fmt::format("{},size=512k,duration=1", test)).client;
    EXPECT_LT(outcome.number("elapsed_ns"), 1500 * kMillisecond) << test;
  }
}

TEST_P(Host, TheFirstRequestsStarveNoHeartbeatOnADeviceThatCrawls) {
  fabric.faults.sendsYieldToWrites = true;
  fabric.faults.slowness = 10 * kMillisecond;
  passingPair("", "bw,size=64,txdepth=4096,duration=1");
  fabric.faults.slowness = 100 * kMillisecond;
  passingPair("", "bw,size=64k,txdepth=4096,duration=1");
}

TEST_P(Host, AQuickDeviceGetsAllOfItsDepth) {
  EXPECT_THAT(passingPair("", "bw,size=1k,txdepth=8000,count=20000").client, Reports("depth", "8000"));
}

TEST(InFlight, ALongLinkIsNotTakenForAQueue) {
  Counter quickest = kNever;
  InFlightLimit limit({.size = kMiB}, Device(), quickest, 1000);
  EXPECT_EQ(limit.limit(), 2U);
  for (int round = 0; round < 9; ++round) limit.completed(limit.limit(), 600 * kMillisecond);
  EXPECT_EQ(limit.limit(), 1000U);
  for (int round = 0; round < 10; ++round) limit.completed(limit.limit(), 900 * kMillisecond);
  EXPECT_EQ(limit.limit(), 2U);
}

}  // namespace
}  // namespace krping::test
