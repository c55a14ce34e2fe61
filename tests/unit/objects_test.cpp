// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// QPs that are connected by hand, datagrams and shared CQs: what their cases catch, and what a device may
// lack.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

constexpr const char* kObjectCases =
    "queries+registration+qp+attributes+states+uc+ud+ah+multicast+cq+srq+cm+limits+timers+raw_cq+events";

class Objects : public testing::Test {
 protected:
  Outcome conformTo(const std::string& cases, const std::string& more = "") {
    const Outcome outcome = run("conform,addr=192.0.2.1,only=" + cases + more);
    forgiveMeantRefusals();
    return outcome;
  }
  // Alters each good receive's completion.
  static void onReceive(const std::function<void(kp_wc&)>& alter) {
    fabric.faults.onCompletion = [alter](kp_wc& wc) {
      if (wc.status == KP_WC_SUCCESS && wc.opcode == KP_OP_RECV) alter(wc);
      return true;
    };
  }

  World world;
};

TEST_F(Objects, NoneIsSkippedOnADeviceThatHasThemAll) {
  fabric.maxInline = 512;
  fabric.deviceAttr.page_size_cap |= 1024 * kMiB;
  for (const char* mode : {"softirq", "direct"})
    EXPECT_THAT(conformTo(kObjectCases, std::string(",thorough,cq=") + mode),
                AllOf(Passed(), Reports("skipped", "0")));
  EXPECT_THAT(run("conform,addr6=2001:db8::1,only=ud"), AllOf(Passed(), Reports("skipped", "0")));
}

TEST_F(Objects, WhatTheDeviceLacksIsSkipped) {
  fabric.habits.lacksUc = true;
  EXPECT_THAT(conformTo("uc"), Failed(EOPNOTSUPP, "no UC transport"));
  fabric.device.max_multicast_groups = 0;
  EXPECT_THAT(conformTo("ud.attach"), Failed(EOPNOTSUPP, "no multicast"));
  fabric.habits.lacksUd = true;
  EXPECT_THAT(conformTo("ud.send"), Failed(EOPNOTSUPP, "no UD transport"));
}

TEST_F(Objects, EachFieldOfADatagramsCompletionIsChecked) {
  onReceive([](kp_wc& wc) { wc.byte_length -= 40; });
  EXPECT_THAT(conformTo("ud.send"), Failed(EIO, "byte_len 41, found 1"));
  onReceive([](kp_wc& wc) { wc.arrival.has_grh = false; });
  EXPECT_THAT(conformTo("ud.send"), Failed(EIO, "with the flag GRH"));
  onReceive([](kp_wc& wc) { ++wc.arrival.src_qp; });
  EXPECT_THAT(conformTo("ud.send"), Failed(EIO, "src_qp"));
}

TEST_F(Objects, ACompletionThatNamesAnotherQpOfItsCqIsCaught) {
  const auto nameTheFirstReceiver = [] {
    onReceive(
        [first = uintptr_t{0}](kp_wc& wc) mutable { wc.qp_id = first = first != 0 ? first : wc.qp_id; });
  };
  nameTheFirstReceiver();
  EXPECT_THAT(conformTo("cq.shared.send"), Failed(EIO, "names the wrong queue pair"));
  nameTheFirstReceiver();
  EXPECT_THAT(conformTo("cq.shared_with_srq.send"), Failed(EIO, "found another"));
  onReceive([](kp_wc& wc) { wc.qp_id = ~uintptr_t{0}; });
  EXPECT_THAT(conformTo("cq.shared_with_srq.send"), Failed(EIO, "names the wrong queue pair"));
}

TEST_F(Objects, EachKindOfBystanderIsJudged) {
  for (const char* kind : {"stress.srq", "stress.uc", "stress.ud"}) {
    const std::string walk = fmt::format("stress,addr=192.0.2.1,size=2k,count=300,seed=1,only={}", kind);
    fabric.faults.onCompletion = nullptr;
    EXPECT_THAT(run(walk), Passed());
    onReceive([](kp_wc& wc) { wc.byte_length += wc.byte_length != 0 ? 1 : 0; });
    EXPECT_THAT(run(walk), AllOf(Failed(EIO, "a bystander's message"), Reports("failed_case", kind),
                                 Reports("symptom", "byte_len")));
  }
}

TEST_F(Objects, AWalkMovesQpsByHandUnlessItIsToldNotTo) {
  const auto stepsByHand = [](const char* options) {
    u64 steps = 0;
    fabric.faults.onCall = [&](std::string_view call) {
      return steps += call == "kp_qp_modify" ? 1 : 0, false;
    };
    EXPECT_THAT(run(fmt::format("stress,addr=192.0.2.1,size=2k,count=300,seed=1,qps=12,only=stress.write{}",
                                options)),
                Passed());
    fabric.faults.onCall = nullptr;
    return steps;
  };
  EXPECT_GT(stepsByHand("+stress.by_hand"), stepsByHand(""));
  EXPECT_GT(stepsByHand("+stress.reset"), stepsByHand("+stress.by_hand"));
}

}  // namespace
}  // namespace krping::test
