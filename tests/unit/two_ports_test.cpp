// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// With src_addr, the requester and the responder are on two devices, each with its own limits and rows.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

constexpr const char* kToSecond = "addr=192.0.2.129,src_addr=192.0.2.1,seed=1";
constexpr const char* kFromSecond = "addr=192.0.2.1,src_addr=192.0.2.129,seed=1";

class TwoPorts : public OnBothFabrics {
 protected:
  TwoPorts() {
    kp_device_info& second = fabric.second.emplace(fabric.device);
    std::ranges::copy("other0", std::begin(second.name));
    second.driver_id = 40;
  }

  static Outcome runBetween(const char* ends, const std::string& test, const std::string& rows = "") {
    const Outcome outcome = run(fmt::format("{},{}", test, ends), rows);
    forgiveMeantRefusals();
    return outcome;
  }
};
INSTANTIATE_TEST_SUITE_P(, TwoPorts, kFabrics, fabricName);

TEST_P(TwoPorts, TheReportNamesBoth) {
  EXPECT_THAT(runBetween(kToSecond, "conform,only=basic.*"),
              AllOf(Passed(), Reports("device", fabric.device.name), Reports("peer_device", "other0"),
                    Reports("peer_driver_id", "id40")));
  EXPECT_THAT(runBetween(kFromSecond, "stress,count=50,size=2k"),
              AllOf(Passed(), Reports("device", "other0"), Reports("peer_device", fabric.device.name)));
  EXPECT_THAT(run("stress,count=50,size=2k,addr=192.0.2.1,src_addr=192.0.2.2"),
              AllOf(Passed(), Reports("peer_device", "")));
}

TEST_P(TwoPorts, AWeakerDevicePassesAtEitherEnd) {
  kp_device_info& weak = *fabric.second;
  weak.capabilities &= ~KP_CAP_ATOMICS;
  weak.max_send_sge = weak.max_recv_sge = 2;
  weak.max_read_sge = 1;
  weak.max_responder_resources = weak.max_initiator_depth = 2;
  for (const char* ends : {kToSecond, kFromSecond}) {
    const Outcome outcome = runBetween(ends, "conform");
    EXPECT_THAT(outcome, Passed()) << ends;
    EXPECT_GT(outcome.number("passed"), 150U) << ends;
    EXPECT_THAT(runBetween(ends, "stress,count=600,size=2k"), Passed()) << ends;
    EXPECT_THAT(runBetween(ends, "recover,count=3,size=2k"), Passed()) << ends;
  }
}

TEST_P(TwoPorts, TheRowsOfEitherDriverCountAndNoOthers) {
  fabric.faults.onTransfer = [](fake::Transfer& transfer) {
    if (transfer.opcode == KP_OP_WRITE && transfer.placed != 0) transfer.data[0] ^= 1;
  };
  const std::string test = "conform,only=basic.write";
  for (const char* ends : {kToSecond, kFromSecond}) {
    EXPECT_THAT(runBetween(ends, test, "id40 * basic.write data xfail seen\n"),
                AllOf(Passed(), Reports("expected_failures", "1")));
    EXPECT_THAT(runBetween(ends, test, "third * basic.write data xfail seen\n"), Reports("result", "fail"));
  }
}

TEST(Retries, ARequestThatActsAgainIsCaught) {
  const World world;
  const std::string command = "conform,addr=192.0.2.1,only=retries.*";
  EXPECT_THAT(run(command), AllOf(Passed(), Reports("passed", "8")));
  fabric.defects.actsOnDuplicates = true;
  const Outcome outcome = run(command);
  EXPECT_THAT(outcome, Reports("failed", "2"));
  EXPECT_THAT(outcome.report, testing::ContainsRegex("not ok [0-9]+ retries.unanswered.fetch_add"));
}

TEST(Lossy, ItShortensTheAckTimeoutUnlessOneIsGiven) {
  const World world;
  for (const auto& [options, exponent] :
       {std::pair{"", 20}, {"lossy", 14}, {"lossy,ack_timeout=9", 9}, {"ack_timeout=9", 9}}) {
    const Outcome outcome = run(fmt::format("stress,addr=192.0.2.1,seed=1,count=300,size=2k,{}", options));
    EXPECT_THAT(outcome, Passed());
    EXPECT_EQ(fabric.ackTimeout, exponent) << options;
    EXPECT_EQ(outcome["refusals"] == "0", std::string_view(options).contains("lossy")) << options;
  }
}

}  // namespace
}  // namespace krping::test
