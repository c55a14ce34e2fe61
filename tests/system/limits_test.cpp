// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The module's parameter max_memory_mb, which bounds what a command or a client can take.

#include <unistd.h>

#include <sstream>

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

class MemoryLimit : public SystemTest {
 protected:
  ~MemoryLimit() override { writeFile(kParameter, before_); }
  // In KiB, with the pages that each CPU keeps to itself.
  static long freeMemory() {
    std::istringstream words(readFile("/proc/zoneinfo"));
    long pages = 0;
    for (std::string word, last; words >> word; last = word)
      if (long count = 0; (word == "count:" || (last == "pages" && word == "free")) && words >> count)
        pages += count;
    return pages * sysconf(_SC_PAGESIZE) / 1024;
  }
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

TEST_F(MemoryLimit, ABurstOfAnyKindStaysWithinAFifthOverIt) {
  if (readFile("/proc/cmdline").contains("slub_debug"))
    GTEST_SKIP() << "red zones make an object of 8 KiB take 32";
  if (guest::setting("KERNEL") == "sanitize")
    GTEST_SKIP() << "KASAN's red zones and quarantine are memory too";
  constexpr long kLimit = 48;
  limitTo(kLimit);
  const Job serving = listen(server("persistent"));
  for (const char* options : {"bw,qps=1024,txdepth=1024", "bw,qps=512,duplex,txdepth=1", "io,qps=64,size=512",
                              "fr=3,qps=64,txdepth=512", "bw,op=send,srq,qps=64,txdepth=1024",
                              "bw,op=read,qps=36,size=512k,txdepth=4"}) {
    // What the last burst took may still be coming back, and must not hide this one's.
    long most = freeMemory(), fall = 0;
    Job job(client(options));
    await("the refusal", [&] {
      const long now = freeMemory();
      most = std::max(most, now);
      fall = std::max(fall, most - now);
      return !job.running();
    });
    EXPECT_THAT(job.wait(), Failed(ENOMEM, "max_memory_mb")) << options;
    EXPECT_LT(fall, kLimit * 1024 * 6 / 5) << options;
    await("the server's run to end", [] { return rows().size() == 1; });
  }
}

}  // namespace
}  // namespace krping::test
