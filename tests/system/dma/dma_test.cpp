// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// On an rxe that reaches memory by DMA addresses. KRPING_DMA says what watches over them:
//
//   iommu    an address that is not mapped makes rxe warn
//   bounce   the device has a copy of its own, so a missing sync spoils the data
//   debug    that too, and CONFIG_DMA_API_DEBUG warns of a mapping that breaks the rules

#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/workloads.hpp"

namespace krping::test {
namespace {

bool watchedBy(const std::string& watcher) { return guest::setting("DMA") == watcher; }

uint64_t debugNumber(const std::string& file) { return std::stoull(readFile("/sys/kernel/debug/" + file)); }

// Around each test: that the watcher is really at work, and that no mapping is left.
class Dma : public OptionsTest {
 protected:
  void SetUp() override {
    OptionsTest::SetUp();
    if (watchedBy("iommu")) {
      ASSERT_EQ(readFile("/sys/bus/pci/devices/0000:00:1f.0/iommu_group/type"), "DMA\n");
      return;
    }
    idleSlots_ = debugNumber("swiotlb/io_tlb_used");
    ASSERT_EQ(writeFile("/sys/kernel/debug/swiotlb/io_tlb_used_hiwater", "0"), 0);
  }

  void TearDown() override {
    OptionsTest::TearDown();
    if (watchedBy("iommu")) return;
    EXPECT_GT(debugNumber("swiotlb/io_tlb_used_hiwater"), idleSlots_) << "nothing was bounced";
    EXPECT_TRUE(eventually([&] { return debugNumber("swiotlb/io_tlb_used") <= idleSlots_; }))
        << "memory is still mapped";
    if (!watchedBy("debug")) return;
    // It gives up in silence when it is short of memory, and warns only of its first error.
    EXPECT_EQ(readFile("/sys/kernel/debug/dma-api/disabled"), "N\n");
    EXPECT_LT(debugNumber("dma-api/min_free_entries"), debugNumber("dma-api/num_free_entries"));
    EXPECT_EQ(debugNumber("dma-api/error_count"), 0U);
  }

  static bool brief() { return watchedBy("debug") && !guest::thorough(); }

 private:
  uint64_t idleSlots_ = 0;
};

using DmaWorkload = Dma;

TEST_P(DmaWorkload, Passes) { passingPair("", fmt::format("{},count=6", GetParam())); }

INSTANTIATE_TEST_SUITE_P(, DmaWorkload, testing::ValuesIn(kWorkloads), optionsName);
INSTANTIATE_TEST_SUITE_P(Once, DmaWorkload, testing::ValuesIn(kSingleShots), optionsName);
INSTANTIATE_TEST_SUITE_P(
    Memory, DmaWorkload,
    testing::Values("ping,validate,size=9k,mem_mode=mr", "ping,validate,size=9k,mem_mode=dma",
                    "ping,validate,size=9k,local_dma_lkey", "bw,op=read,txdepth=4,validate",
                    "io,txdepth=4,validate,size=40k,min_size=1,server_inv", "io,txdepth=4,mem_mode=dma"),
    optionsName);

TEST_F(Dma, ConformPasses) {
  const char* sample =
      brief() ? "only=basic+data.dma_lkey+data.inline+sge.uneven+pages.re*+srq.in_order" : "";
  const Outcome outcome = run(fmt::format("conform,addr={},timeout=60,{}", guest::addr(), sample));
  EXPECT_THAT(outcome, Passed());
  EXPECT_GT(outcome.number("passed"), brief() ? 20U : 310U);
}

TEST_F(Dma, StressPasses) {
  const Outcome outcome =
      run(fmt::format("stress,addr={},seed=1,count={}", guest::addr(), brief() ? 80 : 500));
  EXPECT_THAT(outcome, Passed());
  EXPECT_GT(outcome.number("refusals"), 0U);
}

// The server is left with transfers that rdma_rw has mapped, and that never complete.
TEST_F(Dma, ADeadDeviceKeepsNoMapping) {
  Job serving = listen(server());
  Job asking(client("io,count=0,size=16k,txdepth=8"));
  awaitTraffic();
  guest::plant("_device_dies");
  EXPECT_THAT((std::array{serving.wait(), asking.wait()}), testing::Each(Failed(EIO, "device fatal error")));
  guest::plant("none");
}

}  // namespace
}  // namespace krping::test
