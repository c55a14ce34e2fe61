// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The module's parameter max_memory_mb, which bounds what a command or a client can take.

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

class MemoryLimit : public SystemTest {
 protected:
  ~MemoryLimit() override { writeFile(kParameter, before_); }
  static void limitTo(int mebibytes) { ASSERT_EQ(writeFile(kParameter, std::to_string(mebibytes)), 0); }

 private:
  static constexpr const char* kParameter = "/sys/module/rdma_krping/parameters/max_memory_mb";
  const std::string before_ = readFile(kParameter);
};

TEST_F(MemoryLimit, RefusesARunByNameAndGivesItsMemoryBack) {
  limitTo(8);
  const Pair pair = runPair("", "count=1,size=1m,qps=8");
  EXPECT_THAT(pair.client, Failed(ENOMEM, "8 MiB (max_memory_mb)"));
  EXPECT_THAT(pair.server, Failed(ENOMEM, "8 MiB (max_memory_mb)"));
  passingPair("", "count=1,size=1m,qps=2");
}

TEST_F(MemoryLimit, CountsQueuesAsWellAsBuffers) {
  limitTo(1);
  EXPECT_THAT(runPair("", "bw,count=1,size=1,txdepth=2000,qps=64").server, Failed(ENOMEM, "max_memory_mb"));
}

}  // namespace
}  // namespace krping::test
