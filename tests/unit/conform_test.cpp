// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The conformance runner's verdicts, and that its cases keep the rules of real hardware.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using Conform = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, Conform, kFabrics, fabricName);

std::string conformOnly(const std::string& only = "*") { return "conform,addr=192.0.2.1,only=" + only; }

TEST_P(Conform, ASoundDevicePassesWithoutExcuses) {
  const Outcome outcome = run(conformOnly());
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("failed", "0"), Reports("expected_failures", "0")));
  EXPECT_GT(outcome.number("passed"), fabric.iwarp() ? 350U : 600U);

  forgiveMeantRefusals();
  EXPECT_THAT(fabric.log, Not(AnyOf(HasSubstr(" error"), HasSubstr(" failed"), HasSubstr("mismatch"))));
}

TEST_P(Conform, OnlyTheCasesOfRefusedPostsBreakARule) {
  EXPECT_THAT(run(conformOnly() + ",skip=errors.*queue_full+errors.too_many_sges+srq.full+posting.bad_*+"
                                  "posting.granted_inline+posting.unoffered+states.*_in_*+uc.cannot"),
              Passed());
}

TEST_P(Conform, AFailureSaysWhatWasDoneExpectedAndFound) {
  onNthTransfer(1, KP_OP_READ, 4097, [](fake::Transfer& transfer) { transfer.placed = 4096; });
  const Outcome outcome = run(conformOnly("data.mtu_edges") + ",seed=1");
  EXPECT_THAT(outcome, AllOf(Failed(EIO, "data.mtu_edges.read: READ of 4097 bytes"), Reports("failed", "1"),
                             Failed(EIO,
                                    "data mismatch in the requester's memory at offset 4096 (page 1 offset "
                                    "0), last written by the READ of step 1: expected 0x")));
  EXPECT_THAT(outcome.report, HasSubstr("\nnot ok 2 data.mtu_edges.read\nok 3 data.mtu_edges.send\n"));
}

TEST_P(Conform, AFaultyDriverIsSparedTheCasesThatCouldCrashIt) {
  onNthTransfer(1, KP_OP_WRITE, 62, [](fake::Transfer& transfer) { transfer.placed = 0; });
  const Outcome outcome = run(conformOnly("bounds"));
  EXPECT_THAT(outcome, Failed(EIO, "bounds.edges.write"));
  EXPECT_THAT(outcome.report, HasSubstr(" bounds.wrap.write # SKIP it could crash"));
}

TEST_P(Conform, LostCompletionsFailThreeCasesAndEndTheRun) {
  fabric.faults.onCompletion = [](kp_wc& wc) {
    return wc.status != KP_WC_SUCCESS || wc.opcode != KP_OP_RECV;
  };
  const Outcome outcome = run(conformOnly("data"));
  EXPECT_THAT(outcome, AllOf(Failed(EIO, "data.short.send: SEND of 1 bytes"), Reports("failed", "3"),
                             Failed(EIO, "no receive completion within 10s")));
  EXPECT_THAT(outcome.report, HasSubstr("\nBail out! the driver has stalled in 3 cases\n"));
}

TEST_P(Conform, ADriverThatNeverFlushesFailsOneCaseAndEndsTheRun) {
  fabric.faults.neverFlush = true;
  const Outcome outcome = run(conformOnly("completions"));
  EXPECT_THAT(outcome, AllOf(Failed(ETIMEDOUT, "did not flush"), Reports("failed", "1")));
  EXPECT_THAT(outcome.report, HasSubstr("\nBail out! "));
  fabric.recover();
}

TEST_P(Conform, AnExcuseCoversOneDriverAndOneSymptom) {
  const auto reportAs = [](u32 status) {
    fabric.faults.onCompletion = [status](kp_wc& wc) {
      if (wc.status == KP_WC_LOC_PROT_ERR) wc.status = status;
      return true;
    };
    return run(conformOnly("errors.lkey_status.source"));
  };
  EXPECT_THAT(reportAs(KP_WC_LOC_QP_OP_ERR), Failed(EIO, "errors.lkey_status.source"));
  fabric.nameDriver("rxe");
  EXPECT_THAT(reportAs(KP_WC_LOC_QP_OP_ERR),
              AllOf(Passed(), Reports("expected_failures", "1"), Reports("passed", "0")));
  EXPECT_THAT(reportAs(KP_WC_LOC_LEN_ERR), Failed(EIO, "errors.lkey_status.source"));
}

TEST_P(Conform, AMendedDriverShowsUp) {
  fabric.nameDriver("rxe");
  const Outcome outcome = run(conformOnly("invalidate.local_other_domain"));
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("unexpected_passes", "1"), Reports("expected_failures", "0")));
  EXPECT_THAT(outcome.report, HasSubstr("ok 1 invalidate.local_other_domain # XPASS "));
}

TEST(ConformOnRoce, ACaseThatStallsADriverRunsOnlyByName) {
  const World world;
  fabric.nameDriver("rxe");
  EXPECT_THAT(run(conformOnly("rnr")).report, HasSubstr(" rnr.registration # SKIP it is known to stall"));
  EXPECT_THAT(run(conformOnly("rnr.registration")), Reports("passed", "1"));
}

void failEachCallOf(const std::string& name) {
  const std::string engineOwn = fabric.leaks();
  for (u64 nth = 2; !testing::Test::HasFailure(); ++nth) {  // the first allocates the run
    fabric.failedCall.clear();
    fabric.faults.failCall = fabric.calls + nth;
    const Outcome outcome = run(conformOnly(name));
    if (fabric.failedCall.empty()) break;
    SCOPED_TRACE(fmt::format("call {}, {}", nth, fabric.failedCall));
    // A second try without inline data may mend the first; and nobody needs a farewell.
    const bool harmless = fabric.failedCall == "kp_qp_create" || fabric.failedCall == "kp_cm_disconnect" ||
                          fabric.failedCall.starts_with("kp_qp_post");
    EXPECT_TRUE(outcome["result"] == "fail" || (harmless && outcome["result"] == "pass")) << outcome.report;
    if (fabric.failedCall == "new") {
      EXPECT_THAT(outcome, Failed(ENOMEM)) << "our own want of memory is no fault of the driver's";
    }
    EXPECT_EQ(fabric.leaks(), engineOwn);
  }
}

TEST_P(Conform, AFailedCallIsNeverASkipAndLeaksNothing) {
  failEachCallOf("keys.stale.send");
  failEachCallOf("cm.reject");
  failEachCallOf(fabric.iwarp() ? "cq.shared_with_srq.send" : "ud.attach");
}

TEST_P(Conform, TheLogNamesEachCaseBeforeItRuns) {
  const std::string prefix =
      fmt::format("krping: run {}: case=", run(conformOnly("keys.stale.s*"))["run_id"]);
  EXPECT_THAT(fabric.log,
              testing::StartsWith(fmt::format("{0}keys.stale.send\n{0}keys.stale.source\n", prefix)));
}

}  // namespace
}  // namespace krping::test
