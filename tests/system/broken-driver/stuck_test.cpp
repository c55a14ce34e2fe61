// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// On a driver that stops completing requests, and does not even flush them.

#include <algorithm>

#include "tests/system/broken-driver/every_workload.hpp"
#include "tests/system/harness/named.hpp"
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/workloads.hpp"

namespace krping::test {
namespace {

using StuckDriver = SystemTest;

TEST_F(StuckDriver, FreesTheWritersAndPinsTheModuleUntilItsDeviceGoes) {
  std::vector<Job> ends = startEveryWorkload();
  guest::plant("nothing_completes");
  for (Job& end : ends) EXPECT_THAT(end.wait(), Failed(ETIMEDOUT));
  ends.clear();
  EXPECT_THAT(log(), HasSubstr("their memory is kept, and the module stays pinned"));
  EXPECT_THAT(rows(), testing::IsEmpty());
  EXPECT_NE(Process("rmmod rdma_krping").wait(), 0);

  guest::plant("none");
  passingPair("", "count=3,validate");
  guest::deleteDevice();
  await("the module to be let go", [] { return readFile("/sys/module/rdma_krping/refcnt") == "0\n"; });
  EXPECT_THAT(log(), HasSubstr("the memory that was kept is free"));
  shell("rmmod rdma_krping");
}

// The teardown then asks no more for that flush, and so has nothing to keep.
TEST_F(StuckDriver, ThatFlushesNoLatePostFailsThatCaseAndPinsNothing) {
  guest::plant("nothing_completes");
  const Outcome outcome = run("conform,only=basic.drain,timeout=2,addr=" + guest::addr());
  guest::plant("none");
  EXPECT_THAT(outcome, Failed(EIO, "basic.drain: posting in the error state: no completion"));
  EXPECT_THAT(log(), Not(HasSubstr("their memory is kept")));
}

// The timeout is longer than the harness's patience.
TEST_F(StuckDriver, HoldsNeitherAKilledWriterNorTheRemovalOfItsDevice) {
  std::vector<Job> ends;
  for (int pair = 0; pair < 2; ++pair) {
    const std::string options = fmt::format("port={},timeout=1h", guest::freshPort());
    ends.push_back(listen(server(options)));
    ends.emplace_back(client(options));
  }
  awaitTraffic(4);
  for (const char* workload : kSoloWorkloads)
    for (int copy = 0; copy < 2; ++copy)
      ends.emplace_back(fmt::format("{},timeout=1h,addr={}", workload, guest::addr()));
  await("every run to be connected",
        [&] { return std::ranges::count(rows(), guest::device(), &Row::device) == std::ssize(ends); });
  guest::plant("nothing_completes");

  // A run that had waited out its drain would say ETIMEDOUT.
  for (const size_t killed : {1, 5, 7}) ends[killed].signal(SIGKILL);
  for (const size_t killed : {1, 5, 7}) EXPECT_THAT(ends[killed].wait(), Reports("result", "stopped"));
  guest::deleteDevice();
  guest::plant("none");
  for (const size_t left : {2, 3, 4, 6}) EXPECT_THAT(ends[left].wait(), Failed(ENODEV));
  await("the module to be let go", [] { return readFile("/sys/module/rdma_krping/refcnt") == "0\n"; });
}

TEST_F(StuckDriver, ACallThatHangsBlocksNothingInConfigfsAndFailsItsRun) {
  guest::plant("_call_hangs");
  const std::string command = "stress,debug,addr=" + guest::addr();
  const Named unwatched("unwatched", command);
  const Named stopped("stopped", command);
  const Named removed("removed", command);
  await("the calls",
        [] { return shell("grep -l rxe_alloc_mr /proc/[0-9]*/stack 2>/dev/null | wc -l") == "3\n"; });

  EXPECT_EQ(stopped.set("run", "0"), 0);
  EXPECT_EQ(removed.remove(), 0);
  EXPECT_THAT(stopped.report(), Reports("result", "stopped"));
  EXPECT_THAT(shell("ls " + kConfigfs), HasSubstr("unwatched"));
  // So none of that has waited for the minute to pass.
  EXPECT_THAT(unwatched.report(), Reports("result", "running"));

  guest::Log().await("a call into the driver has not returned");
  EXPECT_THAT(unwatched.report(), AllOf(Reports("result", "fail"), Reports("errno", "ETIMEDOUT")));
  guest::plant("none");
}

}  // namespace
}  // namespace krping::test
