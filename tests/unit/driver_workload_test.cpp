// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// fr, io, churn and stress: they keep the rules of strict hardware, and find what they are there to find.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using fake::Transfer;
using DriverWorkloads = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, DriverWorkloads, kFabrics, fabricName);

std::string smallStress(const std::string& options) { return "stress,addr=192.0.2.1,size=2k," + options; }

void flipABit(Transfer& transfer) { transfer.data[500] ^= 0x10; }

TEST_P(DriverWorkloads, TheyPassOnASoundDevice) {
  for (const char* options :
       {"fr=1", "fr=2", "fr=3,validate", "fr=4", "fr=5,duplex,validate,size=9k", "fr=6,duplex",
        "io,validate,min_size=1", "io,server_inv,srq,qps=2", "churn,qps=4,abandon=40"}) {
    SCOPED_TRACE(options);
    passingPair("", fmt::format("{},count=50,txdepth=6", options));
  }
}

TEST_P(DriverWorkloads, ARequestThatMustFailAndDoesNotIsNoPass) {
  fabric.faults.onCompletion = [](kp_wc& completion) {
    if (completion.status != KP_WC_WR_FLUSH_ERR) completion.status = KP_WC_SUCCESS;
    return true;
  };
  for (const char* options : {"fr=2", "fr=3,validate", "fr=4", "fr=5,validate", "fr=6"}) {
    const Pair pair = runPair("", fmt::format("{},count=5", options));
    EXPECT_THAT(pair.client, Failed(EIO, "where it must fail")) << options;
    EXPECT_THAT(pair.server, Failed(EIO, "where it must fail")) << options;
  }
  EXPECT_THAT(run(smallStress("seed=1,count=500")), Failed(EIO, "was accepted despite"));
}

TEST_P(DriverWorkloads, Fr6NoticesAQueueThatSticks) {
  fabric.faults.neverFlush = true;
  Job serving(server());
  serving.awaitConnected();
  EXPECT_THAT(run(client("fr=6,count=5")), Failed(ETIMEDOUT, "no flush of the requests behind"));
  fabric.recover();
  EXPECT_THAT(serving.wait(), Failed(ETIMEDOUT));
  fake::sleepFor(5 * kSecond);
}

TEST_P(DriverWorkloads, OneFlippedBitIsAMismatch) {
  const std::pair<const char*, kp_opcode> kCases[] = {
      {"fr=1", KP_OP_WRITE}, {"fr=4", KP_OP_READ}, {"fr=5", KP_OP_READ},  {"fr=6", KP_OP_WRITE},
      {"io", KP_OP_READ},    {"io", KP_OP_WRITE},  {"churn", KP_OP_SEND},
  };
  for (const auto& [test, opcode] : kCases) {
    onNthTransfer(7, opcode, 1000, flipABit);
    const Pair pair = runPair("", fmt::format("{},size=1000,count=40,txdepth=6,validate,seed=1", test));
    EXPECT_THAT(pair.client, Failed(EILSEQ, "at offset 500")) << test;
    EXPECT_THAT(pair.server, Failed(EILSEQ, "at offset 500")) << test;
  }
}

TEST_P(DriverWorkloads, IoChecksTheInvalidatedKey) {
  fabric.faults.onCompletion = [](kp_wc& completion) {
    if ((completion.flags & KP_WC_WITH_INVALIDATE) != 0) completion.immediate ^= 1;
    return true;
  };
  EXPECT_THAT(runPair("", "io,server_inv,count=5").client, Failed(EIO, "invalidated key"));
}

TEST_P(DriverWorkloads, StressPredictsTheDevice) {
  for (int seed = 1; seed <= 3; ++seed)
    EXPECT_THAT(run(smallStress(fmt::format("count=1500,seed={}", seed))), Passed());
}

TEST_P(DriverWorkloads, StressReplaysUpToTheFailure) {
  fabric.faults.onTransfer = [](Transfer& transfer) {
    if (transfer.opcode == KP_OP_READ && transfer.data.size() % 16 == 3) --transfer.placed;
  };
  const Outcome found = run(smallStress("duration=1h,seed=4"));
  ASSERT_THAT(found, Failed(EILSEQ, "last written by the "));
  EXPECT_THAT(found.report, HasSubstr(" READ "));
  EXPECT_THAT(found["replay"], AllOf(HasSubstr("count="), Not(HasSubstr("duration"))));
  EXPECT_THAT(run(found["replay"]),
              AllOf(Reports("reason", found["reason"]), Reports("replay", found["replay"])));
}

TEST_P(DriverWorkloads, StressNamesALostCompletion) {
  fabric.faults.onCompletion = [](kp_wc& completion) { return completion.opcode != KP_OP_READ; };
  EXPECT_THAT(run(smallStress("seed=1")), Failed(ETIMEDOUT, "did not complete"));
}

TEST_P(DriverWorkloads, UserSpaceRunsAllButFr) {
  fabric.features = kUserSpace;
  EXPECT_THAT(passingPair("", "io,count=20,validate").server, Reports("data_path", "verbs"));
  passingPair("", "churn,count=5");
  EXPECT_THAT(run(smallStress("count=500,seed=1")), Passed());
  EXPECT_THAT(run(client("fr=1")), Failed(EOPNOTSUPP, "in the module"));
}

TEST_P(DriverWorkloads, ARangeOfSizesMustNotBeEmpty) {
  EXPECT_THAT(run(client("io,size=1k,min_size=2k")), Failed(EINVAL, "min_size may be at most size"));
}

}  // namespace
}  // namespace krping::test
