// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// On a driver that is correct, but slow where the RDMA core has a race.

#include "tests/system/harness/system_test.hpp"

namespace krping::test {
namespace {

using SlowDriver = SystemTest;

// The fixture fails the test on the kernel's warning.
TEST_F(SlowDriver, NoCompletionQueueIsFreedWhileItIsRearmed) {
  guest::plant("_slow_rearm");
  passingPair("", "churn,count=30");
  guest::plant("none");
}

}  // namespace
}  // namespace krping::test
