// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// recover: a sound device comes through every disturbance, and each way of failing at it is named.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using Recover = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, Recover, kFabrics, fabricName);

std::string recover(const std::string& options) { return "recover,addr=192.0.2.1,size=2k,seed=1," + options; }

void awaitTraffic(Job& job) {
  job.awaitConnected();
  ASSERT_FALSE(job.ended(kMillisecond));
}

TEST_P(Recover, EachDisturbanceIsSurvivedAndTimed) {
  for (const char* options :
       {"", "with=qp_error", "with=disconnect", "with=invalidate", "cq=direct", "qps=1"}) {
    SCOPED_TRACE(options);
    const Outcome outcome = run(recover(fmt::format("count=6,{}", options)));
    ASSERT_THAT(outcome, AllOf(Passed(), Reports("iterations", "6"), Reports("disturbances", "6")));
    EXPECT_GT(outcome.number("commands"), 20U);
    EXPECT_GT(outcome.number("recover_min_ns"), 0U);
    EXPECT_THAT(outcome.number("recover_avg_ns"), AllOf(testing::Ge(outcome.number("recover_min_ns")),
                                                        testing::Le(outcome.number("recover_max_ns"))));
  }
}

TEST(RecoverInAnyOrder, ItPasses) {
  for (u64 seed = 1; seed <= 20; ++seed) {
    const World world(seed % 2 == 0 ? Personality::roce : Personality::iwarp, seed);
    EXPECT_THAT(run(fmt::format("recover,addr=192.0.2.1,size=512,count=3,seed={}", seed)), Passed());
  }
}

TEST_P(Recover, ItRefusesWhatItCannotDo) {
  EXPECT_THAT(run(recover("with=link")), Failed(EINVAL, "krping recover makes those of the host"));
  EXPECT_THAT(run(recover("with=outside+disconnect")), Failed(EINVAL, "no others"));
  fabric.features = kUserSpace;
  EXPECT_THAT(run(recover("with=invalidate")), Failed(EOPNOTSUPP, "use the module"));
  EXPECT_THAT(run(recover("count=4")), Passed());
}

TEST_P(Recover, AFlushThatIsLostFails) {
  u32 flushes = 0;
  fabric.faults.onCompletion = [&](kp_wc& wc) { return wc.status != KP_WC_WR_FLUSH_ERR || ++flushes != 3; };
  EXPECT_THAT(run(recover("with=qp_error")), Failed(ETIMEDOUT, "have never completed"));
}

TEST_P(Recover, AcknowledgedDataThatIsWrongFails) {
  for (const kp_opcode opcode : {KP_OP_READ, KP_OP_WRITE}) {
    u32 seen = 0;
    fabric.faults.onTransfer = [&](fake::Transfer& transfer) {
      if (transfer.opcode == opcode && ++seen >= 40) transfer.data.back() ^= 4;
    };
    EXPECT_THAT(run(recover("")), Failed(EILSEQ, "1 wrong, by one bit"));
  }
}

TEST_P(Recover, AFailureThatNothingExplainsIsNotRecoveredFrom) {
  u32 seen = 0;
  fabric.faults.onCompletion = [&](kp_wc& wc) {
    if (wc.opcode == KP_OP_READ && ++seen == 1) wc.status = KP_WC_REM_OP_ERR;
    return true;
  };
  EXPECT_THAT(run(recover("")), Failed(EIO, "READ completed with status"));
}

TEST_P(Recover, ADeviceThatGoesEndsItUnlessThatIsAwaited) {
  Job job(recover("count=0"));
  awaitTraffic(job);
  fabric.removeDevice();
  EXPECT_THAT(job.wait(), Failed(ENODEV, "removed"));
}

TEST_P(Recover, OutsideItWaitsForTheDeviceToComeBack) {
  Job job(recover("with=outside,count=1"));
  awaitTraffic(job);
  fabric.removeDevice();
  EXPECT_FALSE(job.ended(kSecond));
  EXPECT_EQ(fabric.live["kp_device"], 0);
  fabric.removed = false;
  const Outcome outcome = job.wait();
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("devices_lost", "1")));
  EXPECT_GE(outcome.number("recover_max_ns"), kSecond / 2);
}

TEST_P(Recover, OutsideItGivesUpAfterWait) {
  Job job(recover("with=outside,count=1,wait=2"));
  awaitTraffic(job);
  fabric.removeDevice();
  EXPECT_THAT(job.wait(), AllOf(Reports("result", "fail"), Failed(ENODEV, "reconnecting")));
}

}  // namespace
}  // namespace krping::test
