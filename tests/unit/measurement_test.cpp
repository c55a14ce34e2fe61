// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The cases that judge by what a driver reports or by what the host has left: a lie fails, and noise does
// not.
#include "krping/base/math.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

class Measurements : public testing::Test {
 protected:
  static Outcome conformTo(const std::string& cases, const std::string& rows = "") {
    return run("conform,addr=192.0.2.1,only=" + cases, rows);
  }

  World world;
};

TEST_F(Measurements, EachNonsenseInAQueryIsNamed) {
  const std::map<const char*, std::function<void()>> lies{
      {"max_pd", [] { fabric.deviceAttr.max_pd = -1; }},
      {"max_mr_size", [] { fabric.deviceAttr.max_mr_size = 0; }},
      {"node_guid", [] { fabric.deviceAttr.node_guid = 0; }},
      {"sys_image_guid", [] { fabric.deviceAttr.sys_image_guid = 0; }},
      {"page_size_cap", [] { fabric.deviceAttr.page_size_cap = 2 * kMiB; }},
      {"max_srq_sge", [] { fabric.deviceAttr.max_srq_sge = 0; }},
      {"firmware", [] { fabric.deviceAttr.firmware[1] = '\1'; }},
      {"max_pkeys", [] { fabric.deviceAttr.max_pkeys = 0; }},
      {"phys_state", [] { fabric.port.phys_state = 0; }},
      {"max_mtu", [] { fabric.port.max_mtu = 1024; }},
      {"max_msg_sz", [] { fabric.port.max_msg_sz = 0; }},
      {"a speed and a width", [] { fabric.port.active_width = 3; }},
      {"link layer", [] { fabric.port.ethernet = false, fabric.port.lid = 1; }},
  };
  const auto [device, port] = std::pair{fabric.deviceAttr, fabric.port};
  for (const auto& [field, lie] : lies) {
    lie();
    EXPECT_THAT(conformTo("queries"), Failed(EIO, field));
    fabric.deviceAttr = device;
    fabric.port = port;
  }
}

TEST_F(Measurements, MemoryThatEachRoundKeepsIsALeak) {
  std::int64_t kept = 0, each = 128;
  fabric.faults.onCall = [&](std::string_view call) {
    return kept += call == "kp_cq_create" ? each : 0, false;
  };
  fabric.faults.othersMemory = [&] { return kept; };
  EXPECT_THAT(conformTo("leaks.cq"), Failed(EIO, "growing by 128 bytes a round"));
  EXPECT_THAT(conformTo("leaks.ah"), Passed());
  each = 48;
  EXPECT_THAT(conformTo("leaks.cq"), Passed());
}

TEST_F(Measurements, ABusyHostIsNoLeak) {
  fabric.faults.othersMemory = [] { return static_cast<std::int64_t>(fake::now()); };
  fabric.faults.onCall = [](std::string_view call) {
    return call == "kp_cq_create" && (fake::sleepFor(10 * kMicrosecond), false);
  };
  EXPECT_THAT(conformTo("leaks.cq"), Passed());

  Random random(1);
  std::int64_t others = 0;
  fabric.faults.othersMemory = [&] { return others += static_cast<std::int64_t>(random.below(8 * kMiB)); };
  for (u32 round = 0; round < 20; ++round) EXPECT_THAT(conformTo("leaks.cq"), Passed());
}

TEST_F(Measurements, ALimitThatIsUsedUpIsALeak) {
  fabric.faults.onCall = [made = 0](std::string_view call) mutable {
    return call == "kp_srq_create" && ++made > fabric.deviceAttr.max_srq;
  };
  EXPECT_THAT(conformTo("leaks.srq"),
              AllOf(Failed(EIO, "leaks.srq: round 600"), Reports("symptom", "no_memory")));
}

TEST_F(Measurements, ACounterMustMoveByItsAmountDespiteOthersTraffic) {
  const auto withEachPost = [](const std::function<u64()>& excess) {
    fabric.faults.onCall = [excess](std::string_view call) {
      if (call == "kp_qp_post_send") fabric.counters["out_of_buffer"] += excess();
      return false;
    };
    return conformTo("counters.rnr");
  };
  EXPECT_THAT(conformTo("counters.rnr"), Failed(EOPNOTSUPP, "whose meaning is known"));
  fabric.nameDriver("mlx5");
  EXPECT_THAT(withEachPost([] { return 0; }), Passed());
  EXPECT_THAT(withEachPost([others = 0]() mutable { return ++others; }), Passed());
  EXPECT_THAT(withEachPost([] { return 1; }),
              Failed(EIO, "expected out_of_buffer to move by 3, found 4 each time"));
  EXPECT_THAT(withEachPost([] { return ~u64{0}; }), Failed(EIO, "waiting for out_of_buffer to move by 3"));
}

TEST_F(Measurements, ADrainThatHangsDoesNotHoldTheWriter) {
  fabric.faults.drainHangs = true;
  EXPECT_THAT(conformTo("consumers.drain_qp"),
              AllOf(Reports("result", "fail"), Reports("symptom", "timeout")));
  fabric.faults.drainHangs = false;
  fake::sleepFor(10 * kSecond);
}

TEST_F(Measurements, OnlyAStallThatARowForeseesIsCutShort) {
  fabric.faults.onCompletion = [](kp_wc& wc) {
    return wc.status != KP_WC_SUCCESS || wc.opcode != KP_OP_RECV;
  };
  EXPECT_THAT(conformTo("data.short.send", "* * data.short timeout xfail known").report,
              HasSubstr("within 250ms"));
  EXPECT_THAT(conformTo("data.short.send", "* * data.short * xfail known").report, HasSubstr("within 10s"));
}

}  // namespace
}  // namespace krping::test
