// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// On a driver that stops completing requests, and does not even flush them.

#include <algorithm>

#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/workloads.hpp"

namespace krping::test {
namespace {

using StuckDriver = SystemTest;

TEST_F(StuckDriver, FreesTheWritersAndPinsTheModuleUntilItsDeviceGoes) {
  // All at once, so that their waits overlap.
  std::vector<Job> ends;
  for (const char* workload : kWorkloads) {
    const std::string where = fmt::format("port={},", guest::freshPort());
    ends.push_back(listen(server(where)));
    ends.emplace_back(client(where + workload + kEndless));
  }
  for (const char* workload : kSoloWorkloads)
    ends.emplace_back(fmt::format("{},addr={}", workload, guest::addr()));
  await("every run to be connected",
        [&] { return std::ranges::count(rows(), guest::device(), &Row::device) == std::ssize(ends); });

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

}  // namespace
}  // namespace krping::test
