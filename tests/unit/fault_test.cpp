// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Whatever goes wrong, and whenever: each side ends in time with a true verdict, and gives everything back.
#include "krping/run/workload.hpp"
#include "tests/system/harness/workloads.hpp"
#include "tests/unit/harness/control_tap.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping {

inline void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.client; }

}  // namespace krping

namespace krping::test {
namespace {

// Tries one moment after another, each with a seed of its own, until the run has ended before its moment.
void sweepMoments(u64 step, const std::function<bool(u64 moment, u64 seed)>& stillRan) {
  for (u64 moment = 0, seed = 1; !testing::Test::HasFailure(); moment += step + moment / 16, ++seed) {
    SCOPED_TRACE(fmt::format("after {} ns", moment));
    if (!stillRan(moment, seed)) return;
  }
}

class Faults : public testing::TestWithParam<std::tuple<Sample, Personality>> {
 protected:
  static const Sample& workload() { return std::get<Sample>(GetParam()); }

  struct Stage : World {
    explicit Stage(u64 seed = 0) : World(std::get<Personality>(GetParam()), seed) {
      fabric.features = workload().features;
      fabric.device.capabilities |= KP_CAP_MW_TYPE_1 | KP_CAP_MW_TYPE_2;
    }
  };

  static Pair runBoth() { return runPair(workload().server, workload().client); }

  static void atEveryMoment(const std::function<void(Job& server, Job& client)>& upsetAndJudge) {
    sweepMoments(7 * kMicrosecond, [&](u64 moment, u64 seed) {
      const Stage stage(seed);
      Job serving(server(std::string("wait=5,") + workload().server));
      serving.awaitConnected();
      Job driving(client(workload().client));
      if (driving.ended(moment)) return false;
      upsetAndJudge(serving, driving);
      return true;
    });
  }
};

std::vector<std::tuple<Sample, Personality>> samplesOnTheirFabrics() {
  std::vector<std::tuple<Sample, Personality>> all;
  for (const Sample& sample : samplesFor(Sample::kFaults)) {
    all.emplace_back(sample, Personality::roce);
    if (sample.needs != Sample::Needs::noIwarp) all.emplace_back(sample, Personality::iwarp);
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(, Faults, testing::ValuesIn(samplesOnTheirFabrics()), [](const auto& info) {
  return testName(std::get<Sample>(info.param).client) +
         ("_" + fabricName({std::get<Personality>(info.param), 0}));
});

testing::Matcher<const Outcome&> FailedWith(std::initializer_list<int> errors) {
  std::vector<testing::Matcher<const Outcome&>> matchers;
  for (const int error : errors)
    matchers.push_back(error == 0 ? Passed() : error == EINTR ? Stopped() : Failed(error));
  return testing::AnyOfArray(matchers);
}

TEST_P(Faults, AnyOrderOfEventsPasses) {
  for (u64 seed = 0; seed < 40 && !HasFailure(); ++seed) {
    const Stage stage(seed);
    passingPair(workload().server, workload().client);
  }
}

// How far a session has come, by the control messages that have arrived.
struct Progress {
  void watch() {
    fabric.faults.onTransfer = [this](fake::Transfer& transfer) {
      last = controlTypeOf(transfer);
      lastFromClient = transfer.fromClient;
      dones += last == MessageType::done ? 1 : 0;
      verdicts += last == MessageType::verdict ? 1 : 0;
    };
  }

  std::optional<MessageType> last;  // unless the test's own data came after it
  bool lastFromClient = false;
  int dones = 0;  // of each of these, the client's comes first
  int verdicts = 0;
  bool disconnected = false;
};

void expectBoth(const Pair& pair, const testing::Matcher<const Outcome&>& verdict) {
  EXPECT_THAT(pair.client, verdict);
  EXPECT_THAT(pair.server, verdict);
}

void judgeRefusedPost(const Pair& pair, bool isSend, const Progress& then, bool churns) {
  // What is left is the drain's markers, which are posted again, and a receive that nothing will need.
  if (then.verdicts == 2 || (then.verdicts == 1 && !isSend)) return expectBoth(pair, Passed());
  // The server has both ends' word, and cannot give its own.
  if (then.verdicts == 1) {
    EXPECT_THAT(pair.client, Failed(ECONNRESET, "left early"));
    EXPECT_THAT(pair.server, Passed());
    return;
  }
  // A request that must fail may be refused at once.
  if (pair.client["expected_status"] == "refused at the post") return expectBoth(pair, Passed());

  // Once the client is done, a receive may go unused; and churn drains connections in mid-test.
  const bool mayBeSpare = (!isSend && then.dones != 0) || (churns && then.disconnected);
  if (mayBeSpare && pair.client.error == 0) return expectBoth(pair, Passed());
  const auto named = Failed(EIO, "returned EINVAL");
  const auto cutOff = Failed(ECONNRESET);
  // A client gives its word before it looks at the receive that it has posted for the server's.
  const auto unaware = !isSend && then.dones == 2 ? Passed() : cutOff;
  EXPECT_THAT(std::pair(pair.client, pair.server),
              AnyOf(testing::Pair(named, AnyOf(named, cutOff, unaware)), testing::Pair(cutOff, named)));
}

TEST_P(Faults, EveryCallAndAllocationFailsInTurn) {
  const bool churns = workloadIn(workload().client).ops->singleFlow;
  for (u64 nth = 1; !HasFailure(); ++nth) {
    const Stage stage;
    Progress now;
    Progress then;
    now.watch();
    const u64 doomed = fabric.calls + nth;
    fabric.faults.onCall = [&](std::string_view call) {
      now.disconnected |= call == "kp_cm_disconnect";
      if (fabric.calls == doomed) then = now;
      return fabric.calls == doomed;
    };
    const Pair pair = runBoth();
    fabric.faults = {};
    const std::string& call = fabric.failedCall;
    if (call.empty()) break;
    SCOPED_TRACE(fmt::format("call {}, {}", nth, call));
    if (call.contains("_post")) {
      judgeRefusedPost(pair, call == "kp_qp_post_send", then, churns);
      continue;
    }
    if (call == "new") {
      EXPECT_THAT((std::array{pair.client, pair.server}), testing::Contains(Failed(ENOMEM)));
    }
    // A second try without inline data may mend the first; and nobody needs a farewell.
    const bool harmless = call == "kp_qp_create" || call == "kp_cm_disconnect";
    if (harmless && pair.client.error == 0)
      expectBoth(pair, Passed());
    else
      expectBoth(pair, FailedWith({ENOMEM, EIO, ECONNREFUSED, ECONNRESET, EINTR}));
  }
}

// A refusal flushes the client's receives, which may complete before the connection manager says why.
TEST(ChurnFaults, ARefusalIsNotTakenForTheFlushThatItCauses) {
  u64 refusals = 0;
  for (u64 seed = 1; seed <= 10; ++seed) {
    for (u64 nth = 1; !HasFailure(); ++nth) {
      const World world(Personality::iwarp, seed);
      fabric.faults.failCall = fabric.calls + nth;
      const Pair pair = runPair("", "churn,count=2");
      if (fabric.failedCall.empty()) break;
      if (fabric.failedCall != "new") continue;
      EXPECT_THAT(pair.client, testing::Not(Failed(EIO))) << "seed " << seed << ", call " << nth;
      refusals += pair.client["reason"].starts_with("the server refused") ? 1 : 0;
    }
  }
  EXPECT_GT(refusals, 10U);
}

TEST(SiwFaults, AResetIsNotTakenForALocalError) {
  for (u64 seed = 1; seed <= 20 && !HasFailure(); ++seed) {
    const World world(Personality::iwarp, seed);
    fabric.nameDriver("siw");
    fabric.faults.onCompletion = [](kp_wc& completion) {
      if (completion.status == KP_WC_WR_FLUSH_ERR) completion.status = KP_WC_LOC_QP_OP_ERR;
      return true;
    };
    Job serving(server("wait=5"));
    serving.awaitConnected();
    Job driving(client("count=1000"));
    ASSERT_FALSE(driving.ended(seed * 20 * kMicrosecond));
    EXPECT_THAT(serving.stop(), Stopped());
    EXPECT_THAT(driving.wait(), FailedWith({ECONNRESET, ECONNREFUSED}));
  }
}

TEST(VerdictFaults, AClientThatLeavesAfterItsPassIsNotTakenForABadDevice) {
  for (u64 seed = 1; seed <= 20 && !HasFailure(); ++seed) {
    const World world(seed % 2 != 0 ? Personality::iwarp : Personality::roce, seed);
    // The server is still waiting for this when the client has said its word.
    fabric.faults.onCompletion = [](kp_wc& completion) {
      return completion.opcode != KP_OP_RECV || completion.byte_length != 1000;
    };
    Job serving(server());
    serving.awaitConnected();
    Job driving(client("bw,op=send,size=1000,count=1"));
    ASSERT_FALSE(driving.ended(kSecond));
    EXPECT_THAT(driving.stop(), Stopped());
    EXPECT_THAT(serving.wait(), Failed(ECONNRESET));
  }
}

TEST(SoloFaults, EveryCallAndAllocationFailsInTurn) {
  for (const Sample& sample : samplesFor(Sample::kFaults, true)) {
    const char* test = sample.client;
    for (u64 nth = 1; !HasFailure(); ++nth) {
      const World world;
      fabric.features = sample.features;
      fabric.faults.failCall = fabric.calls + nth;
      const Outcome outcome = run(fmt::format("addr=192.0.2.1,{}", test));
      SCOPED_TRACE(fmt::format("{}: call {}, {}", test, nth, fabric.failedCall));
      EXPECT_THAT(outcome, fabric.failedCall.empty() ? Passed() : FailedWith({0, ENOMEM, EIO}));
      if (fabric.failedCall == "new") {
        EXPECT_THAT(outcome, Failed(ENOMEM));
      }
      if (fabric.failedCall.empty()) break;
    }
  }
}

// siw would wait 10 s for an answer to that request.
TEST(SoloFaults, AStopAtAnyMomentLeavesNoRequestOnItsWay) {
  for (const Sample& sample : samplesFor(Sample::kFaults, true)) {
    if (sample.features == kUserSpace) continue;  // the fabric's iWARP device has no MWs
    const char* test = sample.client;
    SCOPED_TRACE(test);
    sweepMoments(3 * kMicrosecond, [&](u64 moment, u64 seed) {
      const World world(Personality::iwarp, seed);
      Job job(fmt::format("addr=192.0.2.1,{}", test));
      if (job.ended(moment)) return false;
      EXPECT_THAT(job.stop(), FailedWith({EINTR, 0}));
      EXPECT_EQ(fabric.strandedRequests, 0U);
      return true;
    });
  }
}

TEST(WaitFaults, AStopThatMeetsARefusalIsStillAStop) {
  for (const Personality personality : {Personality::roce, Personality::iwarp}) {
    for (u64 moment = 0; moment < 300 * kMicrosecond && !HasFailure(); moment += kMicrosecond / 2) {
      const World world(personality, moment);
      Job waiting(client("wait=1h"));
      ASSERT_FALSE(waiting.ended(moment));
      EXPECT_THAT(waiting.stop(), Stopped()) << "after " << moment << " ns";
    }
  }
}

TEST_P(Faults, AStopAtAnyMomentEndsBothSidesAtOnce) {
  for (const bool stopsClient : {true, false}) {
    atEveryMoment([&](Job& serving, Job& driving) {
      const u64 asked = fake::now();
      EXPECT_THAT((stopsClient ? driving : serving).stop(), FailedWith({EINTR, 0}));
      EXPECT_LT(fake::now() - asked, 3 * kSecond);
      Job& other = stopsClient ? serving : driving;
      if (!other.ended(3 * kSecond)) {
        EXPECT_EQ(other.state(), "listening");
      } else {
        EXPECT_THAT(other.wait(), FailedWith({ECONNRESET, ECONNREFUSED, 0}));
      }
    });
  }
}

TEST_P(Faults, ADeviceRemovedAtAnyMomentIsSaidToBe) {
  atEveryMoment([](Job& serving, Job& driving) {
    fabric.removeDevice();
    EXPECT_THAT(driving.wait(), FailedWith({ENODEV, 0}));
    EXPECT_THAT(serving.wait(), FailedWith({ENODEV, 0}));
  });
}

TEST_P(Faults, ALinkCutAtAnyMomentTimesOut) {
  atEveryMoment([](Job& serving, Job& driving) {
    fabric.faults.stall = true;
    const u64 cut = fake::now();
    EXPECT_THAT(driving.wait(), FailedWith({ETIMEDOUT, 0}));
    // After the client's last word, all that a server knows is that something is missing.
    EXPECT_THAT(serving.wait(), AnyOf(FailedWith({ETIMEDOUT, 0}), Failed(EIO, "arrived")));
    EXPECT_LT(fake::now() - cut, 15 * kSecond);
  });
}

// These only make room for more, which a run that is about to end does not need. In a ping-pong it is the
// answer that shows a transfer to have arrived.
bool onlyMakesRoom(const kp_wc& wc, const Workload& workload) {
  const std::string_view name = cqeOf<Cqe>(wc).name;
  if (wc.opcode == KP_OP_RECV) return wc.byte_length == 0;  // a credit
  if (name == "a control message" || name == "a credit's SEND") return true;
  const bool pingPong = workload.headline == Headline::latency && workload.uses(Setting::inlineBytes);
  return pingPong && (name == "SEND" || name == "WRITE");
}

TEST_P(Faults, ALostCompletionIsNoticedUnlessItOnlyMakesRoom) {
  // By the wait for it, by the next one, or by the count at the end.
  const testing::Matcher<const Outcome&> noticed =
      AnyOf(Failed(ETIMEDOUT), AllOf(Failed(EIO), Reports("symptom", "order")), Failed(EIO, "arrived"));
  const Workload& descriptor = workloadIn(workload().client);
  for (u64 nth = 1; !HasFailure(); ++nth) {
    const Stage stage;
    Progress now;
    now.watch();
    u64 seen = 0;
    bool spare = false;
    Progress lost;  // if it is the RECV of a control message
    fabric.faults.onCompletion = [&](kp_wc& wc) {
      if (wc.status != KP_WC_SUCCESS || ++seen != nth) return true;
      spare = onlyMakesRoom(wc, descriptor);
      if (wc.opcode == KP_OP_RECV) lost = now;
      return false;
    };
    const Pair pair = runBoth();
    fabric.faults = {};
    if (seen < nth) break;
    SCOPED_TRACE(fmt::format("completion {}", nth));
    if ((spare || pair.client["lost_msgs"] == "1") && pair.client.error == 0) {
      expectBoth(pair, Passed());
    } else if (lost.last == MessageType::verdict && !lost.lastFromClient) {
      EXPECT_THAT(pair.client, Failed(ETIMEDOUT, "no verdict"));
      EXPECT_THAT(pair.server, Passed());
    } else if (lost.last == MessageType::hello || lost.last == MessageType::verdict) {
      // One end may give up first, with no turn in which to say why.
      const auto orLeft = AnyOf(noticed, Failed(ECONNRESET, "left early"));
      EXPECT_THAT(std::pair(pair.client, pair.server),
                  AnyOf(testing::Pair(noticed, orLeft), testing::Pair(orLeft, noticed)));
    } else {
      expectBoth(pair, noticed);
    }
  }
}

TEST_P(Faults, ADriverThatNeverFlushesKeepsItsMemoryUntilItDoes) {
  const Stage stage;
  if ((fabric.features & KP_FEATURE_NO_DRAIN) != 0)
    return static_cast<void>(passingPair(workload().server, workload().client));
  fabric.faults.neverFlush = true;
  const Pair pair = runBoth();
  EXPECT_THAT(pair.client, Failed(ETIMEDOUT));
  EXPECT_THAT(pair.server, Failed(ETIMEDOUT));
  EXPECT_THAT(fabric.leaks(), HasSubstr("kp_buffer"));
  EXPECT_THAT(fabric.log, HasSubstr("stays pinned"));
  fabric.recover();
  passingPair(workload().server, workload().client);
}

}  // namespace
}  // namespace krping::test
