// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What rows, lists and `strict` do to a run.
#include <set>

#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using Expecting = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, Expecting, kFabrics, fabricName);

std::string conformWith(const std::string& options) { return "conform,addr=192.0.2.1," + options; }
std::string stressWith(const std::string& options = "") {
  return "stress,addr=192.0.2.1,size=2k,count=800,txdepth=2,seed=1," + options;
}

constexpr const char* kTwice = "only=keys.register_twice";

TEST_P(Expecting, ARowExcusesItsSymptomOnItsDriverAndKernel) {
  fabric.nameDriver("qedr");
  fabric.defects.registersValidRegions = true;
  const Outcome excused = run(conformWith(kTwice), "qedr 6.1-6.12 keys data+accepted xfail bug 7\x1b");
  EXPECT_THAT(excused, AllOf(Passed(), Reports("expected_failures", "1"), Reports("driver_id", "qedr")));
  EXPECT_THAT(excused.report, HasSubstr(" [accepted]\nok 1 keys.register_twice.write # XFAIL bug 7\\x1b\n"));

  for (const char* row :
       {"qedr * keys data xfail a", "mlx5 * keys accepted xfail a", "qedr 6.13- keys accepted xfail a",
        "qedr:user * keys accepted xfail a", "qedr * rights accepted xfail a",
        "* * keys.register_twice * pass a\nqedr * keys accepted xfail b"})
    EXPECT_THAT(run(conformWith(kTwice), row),
                AllOf(Failed(EIO, "to be refused"), Reports("symptom", "accepted")))
        << row;
}

TEST_P(Expecting, EachOfManyRowsCounts) {
  fabric.defects.registersValidRegions = true;
  std::string others;
  for (int row = 0; row < 100; ++row) others += "* * rights data xfail another\n";
  const std::string row = "* * keys accepted flaky this\n";
  for (const std::string& rows : {row + others, others + row})
    EXPECT_THAT(run(conformWith(kTwice), rows).report, testing::EndsWith(" # XFAIL this (a race)\n"));
}

TEST_P(Expecting, ASuspicionExcusesNothing) {
  fabric.defects.registersValidRegions = true;
  EXPECT_THAT(run(conformWith(kTwice), "* * keys accepted suspect reg_mr() is lax"),
              Failed(EIO, "; the driver's source suggests this fault: reg_mr() is lax"));
  EXPECT_THAT(run(conformWith(kTwice), "* * keys data suspect reg_mr() is lax")["reason"],
              Not(HasSubstr("suggests")));
}

TEST_P(Expecting, StrictFailsOnACertainFaultThatIsGone) {
  const std::string strict = conformWith(kTwice) + ",strict";
  EXPECT_THAT(run(conformWith(kTwice), "* * keys accepted xfail a"),
              AllOf(Passed(), Reports("unexpected_passes", "1")));
  EXPECT_THAT(run(strict, "* * keys accepted xfail a"),
              AllOf(Failed(EIO, "XPASS"), Reports("symptom", "passed")));
  const Outcome race = run(strict, "* * keys accepted flaky a");
  EXPECT_THAT(race, Passed());
  EXPECT_THAT(race.report, testing::EndsWith(" # XPASS this time: a (a race)\n"));
}

TEST_P(Expecting, ASkipRowLeavesItsCasesOut) {
  const Outcome outcome = run(conformWith("only=keys.next"), "* * keys.*.source * skip it hangs");
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("passed", "1")));
  EXPECT_THAT(outcome.report, HasSubstr(" keys.next.source # SKIP it hangs"));
}

TEST_P(Expecting, ABadRowRefusesAnyRun) {
  for (const std::string& command : {conformWith(""), stressWith(), server()})
    EXPECT_THAT(run(command, "\n* * keys wrong xfail a"), Failed(EINVAL, "line 2: 'wrong' is no symptom"));
}

TEST_P(Expecting, OnlyAndSkipTakeLists) {
  const Outcome outcome = run(conformWith("only=keys.next+keys.unknown+keys.wrap,skip=*.source+keys.wrap"));
  EXPECT_THAT(outcome.report, testing::EndsWith("\n1..2\nok 1 keys.next.write\nok 2 keys.unknown.write\n"));
  EXPECT_THAT(run(conformWith("only=keys+kyes")), Failed(EINVAL, "kyes"));
  EXPECT_THAT(run(conformWith("skip=kyes")), Failed(EINVAL, "kyes"));
  EXPECT_THAT(run(conformWith("only=keys,skip=*")), Failed(EINVAL, "leaves no case"));
  EXPECT_THAT(run(stressWith("skip=stress.kyes")), Failed(EINVAL, "kyes"));
}

TEST_P(Expecting, OpsLeavesOperationsOut) {
  std::set<kp_opcode> seen;
  fabric.faults.onTransfer = [&](fake::Transfer& transfer) {
    if (!transfer.data.empty()) seen.insert(transfer.opcode);
  };
  EXPECT_THAT(run(stressWith("ops=write+send")), Passed());
  EXPECT_THAT(seen, testing::ElementsAre(KP_OP_WRITE, KP_OP_SEND));
  EXPECT_THAT(run(stressWith("ops=write+sned")), Failed(EINVAL, "not 'sned'"));
}

TEST_P(Expecting, StressGoesOnAfterAnExcusedFaultAndFindsTheNext) {
  fabric.defects.registersValidRegions = true;
  const Outcome plain = run(stressWith());
  ASSERT_THAT(plain, AllOf(Failed(EIO), Reports("failed_case", "stress.keys.register_twice.write"),
                           Reports("symptom", "accepted")));

  const char* const row = "* * stress.keys.register_twice accepted xfail known";
  EXPECT_THAT(run(stressWith(), row),
              AllOf(Passed(), Reports("iterations", "800"),
                    Reports("expected_failure_1", "stress.keys.register_twice.write [accepted] known")));
  // A row for the conformance case keeps the walk off that step.
  EXPECT_THAT(run(stressWith(), "* * keys.register_twice accepted xfail known"),
              AllOf(Passed(), Reports("expected_failures", "0")));

  fabric.defects.localInvalidationIgnoresTag = true;
  EXPECT_THAT(run(stressWith(), row), Reports("failed_case", "stress.invalidate.local_stale_key.write"));
}

TEST_P(Expecting, AnExcusedFieldIsCountedOnceAndTheDataIsStillChecked) {
  fabric.defects.fetchesHaveNoLength = true;
  const char* const row = "* * stress.read* byte_len xfail known";
  EXPECT_THAT(run(stressWith("ops=read"), row), AllOf(Passed(), Reports("expected_failures", "1")));
  fabric.faults.onTransfer = [](fake::Transfer& transfer) {
    transfer.placed /= transfer.opcode == KP_OP_READ ? 2 : 1;
  };
  EXPECT_THAT(run(stressWith("ops=read"), row), AllOf(Failed(EILSEQ), Reports("symptom", "data")));
}

TEST_P(Expecting, WorkloadsSteerRoundAnExcusedOperation) {
  fabric.defects.inlineCarriesNothing = fabric.defects.refusesLocalInvalidation = true;
  const char* const rows = "* * basic.inline data xfail a\n* * basic.local_inv post_refused xfail b";
  for (const char* workload : {"slat,count=3,validate", "count=3,validate"}) {
    EXPECT_THAT(runPair("", workload).client, Reports("result", "fail")) << workload;
    EXPECT_THAT(runPair("", workload, rows).client, Passed()) << workload;
  }
  EXPECT_THAT(runPair("", "fr=3,count=3", rows).client, Failed(EOPNOTSUPP, "(basic.local_inv)"));
}

TEST_P(Expecting, BothEndsReportTheSymptomThatOneSaw) {
  fabric.defects.refusesLocalInvalidation = true;
  const Pair pair = runPair("", "fr=3,count=3");
  EXPECT_THAT(pair.client, Reports("symptom", "post_refused"));
  EXPECT_THAT(pair.server, Reports("symptom", "post_refused"));
}

}  // namespace
}  // namespace krping::test
