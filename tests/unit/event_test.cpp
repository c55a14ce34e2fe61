// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A device's asynchronous events are named in the reason, and the fatal one ends any run.
#include "tests/system/harness/workloads.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using Events = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, Events, kFabrics, fabricName);

TEST_P(Events, AfterDeviceFatalEveryRunEndsAndFreesEverything) {
  const std::string engineOwn = fabric.leaks();
  const auto expectEnd = [&](std::initializer_list<Job*> jobs) {
    fake::sleepFor(3 * kMillisecond);
    fabric.raise(KP_EVENT_DEVICE_FATAL);
    for (Job* job : jobs)
      EXPECT_THAT(job->wait(), AllOf(Failed(EIO, "device fatal error"), Reports("symptom", "event")));
    fabric.events = 0;
  };
  for (const char* workload : kWorkloads) {
    SCOPED_TRACE(workload);
    Job serving(server());
    serving.awaitConnected();
    Job driving(client(workload + std::string(kEndless)));
    expectEnd({&driving, &serving});
  }
  for (const char* workload : kSoloWorkloads) {
    SCOPED_TRACE(workload);
    Job job(fmt::format("addr=192.0.2.1,{}", workload));
    expectEnd({&job});
  }
  EXPECT_EQ(fabric.leaks(), engineOwn);
}

TEST_P(Events, AnErrorEventFailsARunWhoseDataWasRight) {
  const std::pair<kp_event, const char*> kErrors[] = {{KP_EVENT_CQ_ERR, "CQ error"},
                                                      {KP_EVENT_SRQ_ERR, "SRQ error"},
                                                      {KP_EVENT_QP_FATAL, "QP fatal error"},
                                                      {KP_EVENT_QP_ACCESS_ERR, "QP access error"}};
  for (const auto& [event, name] : kErrors) {
    const auto raiseAtFirstRead = [event](size_t length) {
      onNthTransfer(1, KP_OP_READ, length, [event](fake::Transfer&) { fabric.raise(event); });
    };
    raiseAtFirstRead(1000);
    EXPECT_THAT(runPair("", "count=3,size=1000").client, Failed(EIO, name));
    raiseAtFirstRead(8);
    EXPECT_THAT(run("conform,addr=192.0.2.1,only=basic.read"), Failed(EIO, name));
  }
}

TEST_P(Events, APortEventExplainsAFailureAndCausesNone) {
  onNthTransfer(1, KP_OP_READ, 1000, [](fake::Transfer&) { fabric.raise(KP_EVENT_GID_CHANGE); });
  passingPair("", "count=3,size=1000");
  onNthTransfer(1, KP_OP_READ, 1000, [](fake::Transfer&) {
    fabric.raise(KP_EVENT_PORT_ERR);
    fabric.faults.stall = true;
  });
  EXPECT_THAT(runPair("", "count=3,size=1000").client,
              Failed(ETIMEDOUT, "; the device raised \"port error\""));
}

}  // namespace
}  // namespace krping::test
