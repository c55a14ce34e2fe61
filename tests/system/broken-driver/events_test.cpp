// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// On a driver that raises asynchronous events. Every timeout here is longer than the harness's patience, so a
// run that ends has heard the event.

#include "tests/system/broken-driver/every_workload.hpp"
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/workloads.hpp"

namespace krping::test {
namespace {

class Event : public SystemTest {
 protected:
  ~Event() override { guest::plant("none"); }

  // The server's outcome and the client's.
  std::array<Outcome, 2> strike(const std::string& workload, const std::string& bug) const {
    Job serving = listen(server("timeout=1h"));
    Job driving(client("timeout=1h," + workload + kEndless));
    awaitTraffic();
    guest::plant(bug);
    return {serving.wait(), driving.wait()};
  }
};

// It is all that a responder learns of a READ that it refuses.
TEST_F(Event, OfAQueuePairIsInTheReason) {
  guest::imitate("events");
  const auto [served, driven] = strike("ping", "old_key_kept");
  EXPECT_THAT(served, Failed(EIO, "remote access error"));
  EXPECT_THAT(driven, Failed(EIO, "QP access error"));
  guest::imitate("none");
}

TEST_F(Event, OfACompletionQueueIsInTheReason) {
  EXPECT_THAT(strike("ping", "_cq_overruns"), testing::Each(Failed(EIO, "CQ error")));
}

TEST_F(Event, OfASharedReceiveQueueIsInTheReason) {
  EXPECT_THAT(strike("slat,srq", "_srq_breaks"), testing::Contains(Failed(EIO, "SRQ error")));
}

TEST_F(Event, ThatIsFatalEndsEveryRunAndFreesTheModule) {
  std::vector<Job> ends = startEveryWorkload("timeout=1h");
  guest::plant("_device_dies");
  for (Job& end : ends) EXPECT_THAT(end.wait(), Failed(EIO, "device fatal error"));
  ends.clear();
  EXPECT_THAT(log(), Not(HasSubstr("their memory is kept")));
  execute("rmmod rdma_krping");
}

}  // namespace
}  // namespace krping::test
