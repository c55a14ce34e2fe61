// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// judge(), over everything that it can be told; and whole runs that once ended in a wrong verdict.
#include "krping/run/verdict.hpp"

#include "tests/unit/harness/control_tap.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

void forAllEvidence(const std::function<void(const Evidence&)>& expect) {
  const Status flush = secondary(fail(EIO, "flushed"));
  const Status owns[] = {{}, stopped(), flush, fail(EILSEQ, "ours"), unsupported("ours")};
  constexpr int kNoWord = -1;
  for (const Status& own : owns) {
    for (const int code : {kNoWord, 0, EIO, EINVAL, ENOMEM, EPERM, EOPNOTSUPP, ETIMEDOUT, EILSEQ, EPROTO,
                           ECONNRESET, ECONNREFUSED, ENODEV, EINTR}) {
      for (u32 bits = 0; bits < 1U << 10 && !testing::Test::HasFailure(); ++bits) {
        const auto bit = [&](int index) { return (bits >> index & 1) != 0; };
        const Message peer{.iterations = bit(0) ? 3U : 0U, .code = code, .secondary = bit(1) && code != 0};
        expect({.role = bit(2) ? Role::client : Role::server,
                .started = bit(3),
                .openEnded = bit(4),
                .peerMayValidateAlone = bit(5),
                .own = own,
                .stopRequested = bit(6),
                .line = bit(7) ? flush : Status(),
                .peerLeft = bit(8),
                .peer = code != kNoWord ? &peer : nullptr,
                .peerSpokeFirst = bit(9) && code != kNoWord});
      }
    }
  }
}

bool peerSaid(const Evidence& evidence, int code) {
  return evidence.peer != nullptr && evidence.peer->code == code;
}

TEST(Judge, APassIsBothEndsWordOrAStopAfterWork) {
  forAllEvidence([](const Evidence& evidence) {
    const bool agreed = evidence.own && peerSaid(evidence, 0);
    const bool mayEndSo = evidence.role == Role::server && evidence.started && evidence.openEnded &&
                          peerSaid(evidence, EINTR) && evidence.peer->iterations != 0 &&
                          !isCause(evidence.own) && !isStop(evidence.own);
    const bool passed = judge(evidence).has_value();
    EXPECT_TRUE(passed ? agreed || mayEndSo : !agreed && (!mayEndSo || evidence.peer->secondary));
  });
}

TEST(Judge, OnlyPlanningSkips) {
  forAllEvidence([](const Evidence& evidence) {
    const Status verdict = judge(evidence);
    const bool planned = verdictOf(evidence.own) == Verdict::skip || peerSaid(evidence, EOPNOTSUPP);
    EXPECT_TRUE(verdictOf(verdict) != Verdict::skip || (planned && !evidence.started));
    EXPECT_EQ(verdictOf(verdict) == Verdict::skip, !verdict && verdict.error().code() == EOPNOTSUPP);
  });
}

TEST(Judge, OnlyOurOwnUserStops) {
  forAllEvidence([](const Evidence& evidence) {
    const Status verdict = judge(evidence);
    EXPECT_TRUE(!isStop(verdict) || isStop(evidence.own) || evidence.stopRequested);
    EXPECT_EQ(isStop(verdict), !verdict && verdict.error().code() == EINTR);
  });
}

TEST(Judge, ACauseAtEitherEndIsNeverHidden) {
  forAllEvidence([](const Evidence& evidence) {
    const bool ours = isCause(evidence.own) && evidence.own.error().code() == EILSEQ;
    const bool theirs = !isCause(evidence.own) && peerSaid(evidence, EILSEQ) && !evidence.peer->secondary;
    const Status verdict = judge(evidence);
    EXPECT_TRUE(!(ours || theirs) || (isCause(verdict) && verdict.error().code() == EILSEQ));
  });
}

TEST(Judge, AKeyThatWentWithThePeerIsNoFaultOfTheDriver) {
  Evidence evidence{};
  evidence.role = Role::server;
  evidence.started = true;
  evidence.own = showing(symptomOfStatus(KP_WC_REM_ACCESS_ERR), fail(EIO, "refused"));
  EXPECT_EQ(judge(evidence).error().code(), EIO);
  evidence.peerLeft = true;
  EXPECT_EQ(judge(evidence).error().code(), ECONNRESET);
  const Message verdict{};
  evidence.peer = &verdict;
  EXPECT_EQ(judge(evidence).error().code(), EIO);
}

TEST(Judge, AServerOfTheFirstRevisionMayHaveValidatedAlone) {
  const Message mismatch{.code = EILSEQ};
  // One that waits for WRITEs with immediate data gives no verdict until its own timeout.
  for (const Message* peer : {&mismatch, static_cast<const Message*>(nullptr)}) {
    for (const bool may : {false, true}) {
      FixedText<256> reason;
      judge({.peerMayValidateAlone = may, .peer = peer}).error().describe(reason);
      EXPECT_EQ(reason.view().contains("validate"), may);
    }
  }
}

using Verdicts = OnBothFabrics;
INSTANTIATE_TEST_SUITE_P(, Verdicts, kFabrics, fabricName);

TEST_P(Verdicts, ADriversEopnotsuppIsNeverASkip) {
  fabric.faults.failWith = EOPNOTSUPP;
  for (const std::string test :
       {"ping", "bw,srq", "fr=3", "io", "churn", "stress", "conform,only=pages.shuffled"}) {
    const bool solo = test == "stress" || test.starts_with("conform");
    u64 failures = 0;
    for (u64 nth = 1; !HasFailure(); ++nth) {
      fabric.failedCall.clear();
      fabric.faults.failCall = fabric.calls + nth;
      const std::string options = test + ",count=2,size=256,txdepth=2,seed=1";
      const Outcome outcome = solo ? run("addr=192.0.2.1," + options) : runPair("", options).client;
      if (fabric.failedCall.empty()) break;
      // That is how vmw_pvrdma says that its SRQs are for user space.
      if (fabric.failedCall == "kp_srq_create") continue;
      EXPECT_THAT(outcome.report, Not(AnyOf(HasSubstr("result=skip"), HasSubstr("# SKIP"))))
          << fabric.failedCall;
      failures += testing::Value(outcome, Failed(EIO, "returned EOPNOTSUPP")) ? 1 : 0;
    }
    EXPECT_GT(failures, 5U) << test;
  }
}

TEST_P(Verdicts, ChurnSkipsASizeBeforeItStarts) {
  EXPECT_THAT(run(client("churn,size=4m")), Failed(EOPNOTSUPP, "contiguous"));
}

TEST_P(Verdicts, TheShortestDurationHasAnIteration) {
  for (const char* test : {"churn", "churn,warmup=1", "ping,warmup=1,delay=1ms", "bw", "io", "fr=3", "fr=1"})
    EXPECT_GE(passingPair("", fmt::format("{},duration=1us", test)).client.number("iterations"), 1U) << test;
}

TEST_P(Verdicts, AClientThatIsStoppedBeforeItsFirstIterationFailsItsServer) {
  Job serving(server());
  serving.awaitConnected();
  Job driving(client("warmup=1000000"));
  ASSERT_FALSE(driving.ended(kMillisecond));
  EXPECT_THAT(driving.stop(), Stopped());
  EXPECT_THAT(serving.wait(), Failed(ECONNRESET, "after 0 iterations"));
}

TEST_P(Verdicts, AStopDoesNotHideThatNoDataLands) {
  fabric.faults.onTransfer = [](fake::Transfer& transfer) {
    if (transfer.data.size() == 1000) transfer.placed = 0;
  };
  for (const char* test : {"rlat", "slat", "rtt,delay=0", "bw", "bw,op=read", "bw,op=send,srq,qps=2"}) {
    Job serving(server());
    serving.awaitConnected();
    Job driving(client(fmt::format("{},count=0,size=1000", test)));
    ASSERT_FALSE(driving.ended(kMillisecond));
    EXPECT_THAT(driving.stop(), Failed(EILSEQ)) << test;
    EXPECT_THAT(serving.wait(), Failed(EILSEQ)) << test;
  }
}

// Without the client's word, the server would put the refusal down to a process that was killed.
TEST_P(Verdicts, AClientDoesNotHangUpBeforeItsVerdictHasGone) {
  fabric.faults.onCompletion = [](kp_wc& wc) {
    if (wc.opcode == KP_OP_RECV && wc.byte_length == 1000) wc.status = KP_WC_REM_ACCESS_ERR;
    return true;
  };
  fabric.faults.onTransfer = [](fake::Transfer& transfer) {
    if (controlTypeOf(transfer) != MessageType::verdict || transfer.fromClient) return;
    fabric.faults.stall = true;
    fake::after(20 * kMillisecond, [] { fabric.recover(); });
  };
  fabric.faults.onCall = [](std::string_view call) {
    if (call == "kp_cm_disconnect") fabric.faults.stall = false;
    return false;
  };
  const Pair pair = runPair("", "slat,size=1000");
  EXPECT_THAT(pair.server, Failed(EIO, "remote access error"));
  EXPECT_THAT(pair.client, Failed(EIO, "remote access error"));
}

// Stops a client whose verdict has 128 WRITEs ahead of it, of which every 16th completes.
Outcome serverOfABackloggedClient(u64 timePerWrite) {
  fabric.faults = {};
  Job serving(server());
  serving.awaitConnected();
  Job driving(client("bw,count=0,qps=2,txdepth=128,cq_mod=16"));
  EXPECT_FALSE(driving.ended(2 * kMillisecond));
  fabric.faults.sendsYieldToWrites = true;
  fabric.faults.slowness = timePerWrite;
  EXPECT_THAT(driving.stop(), Stopped());
  return serving.wait();
}

TEST_P(Verdicts, AStoppedClientWaitsForItsVerdictToGoWhileItsWorkCompletes) {
  const u64 start = fake::now();
  EXPECT_THAT(serverOfABackloggedClient(40 * kMillisecond), Passed());
  EXPECT_GT(fake::now() - start, 3 * kSecond) << "the verdict was not held up";
  EXPECT_THAT(serverOfABackloggedClient(80 * kMillisecond), Failed(ECONNRESET, "left early"));
}

TEST_P(Verdicts, ANeighbourThatAnswersLateIsReached) {
  for (const u64 delay : {kMillisecond, 3 * kSecond}) {
    const u64 began = fake::now();
    fabric.faults.neighbourAnswersAt = began + delay;
    passingPair("", "count=1");
    EXPECT_LT(fake::now() - began, delay + kSecond);
  }
  fabric.faults.neighbourAnswersAt = kNever;
  const u64 began = fake::now();
  EXPECT_THAT(run(client("timeout=2")), Failed(EHOSTUNREACH));
  EXPECT_NEAR(fake::now() - began, 2 * kSecond, kSecond / 2);
}

TEST_P(Verdicts, TosIsListedByEveryTestWhereTheDriverIgnoresIt) {
  const std::string rows = "* * quirk.tos other xfail seen\n";
  for (const char* test : {"conform,only=basic.write", "stress,count=5"}) {
    const std::string command = fmt::format("{},addr=192.0.2.1,tos=8", test);
    EXPECT_THAT(run(command), AllOf(Passed(), Reports("ignored", "")));
    EXPECT_THAT(run(command, rows), AllOf(Passed(), Reports("ignored", "tos")));
  }
  EXPECT_THAT(runPair("", "count=1,tos=8", rows).client, AllOf(Passed(), Reports("ignored", "tos")));
}

TEST_P(Verdicts, ShortMessagesGoInlineWhereUserSpaceWouldMisfetchThem) {
  const std::string rows = "* * quirk.short_message loc_qp_op_err xfail seen\n";
  const auto inlineAskedFor = [&](const std::string& given) {
    fabric.createdQps.clear();
    EXPECT_THAT(runPair("", "count=2,validate", given).client, Passed());
    return fabric.createdQps.back().max_inline;
  };
  EXPECT_EQ(inlineAskedFor(rows), 0U);
  fabric.features = kUserSpace;
  EXPECT_EQ(inlineAskedFor(""), 0U);
  EXPECT_EQ(inlineAskedFor(rows), 32U);

  fabric.createdQps.clear();
  EXPECT_THAT(runPair("", "rlat,count=2", rows).client, Passed());
  ASSERT_EQ(fabric.createdQps.size(), 4U) << "each end has a control connection too";
  for (const kp_qp_init_attr& qp : fabric.createdQps) EXPECT_EQ(qp.max_inline, 32U);
}

TEST_P(Verdicts, CpuPinsTheThreadOfEveryTest) {
  fabric.faults.onCall = [](std::string_view call) { return call == "kp_thread_pin"; };
  for (const char* test : {"conform", "stress", "client,churn", "client,fr=1", "client,ping", "server"})
    EXPECT_THAT(run(fmt::format("{},addr=192.0.2.1,cpu=1", test)), Failed(EINVAL, "cpu 1 is offline"))
        << test;
}

}  // namespace
}  // namespace krping::test
