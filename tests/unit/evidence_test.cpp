// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a report hands over beside its verdict: evidence, the kind of a mismatch, counters and status.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

using fake::Transfer;
using testing::ContainsRegex;

constexpr const char* kWrites = "stress,addr=192.0.2.1,seed=1,size=2k,ops=write";

class Testimony : public testing::Test {
  World world_;
};

void failTheTenthWrite() {
  fabric.faults.onCompletion = [seen = 0](kp_wc& wc) mutable {
    if (wc.opcode != KP_OP_WRITE || wc.status != KP_WC_SUCCESS || ++seen != 10) return true;
    wc.status = KP_WC_REM_OP_ERR;
    wc.vendor_error = 0x88;
    return true;
  };
}

std::string evidenceOf(const Outcome& outcome) {
  std::string lines;
  for (u32 number = 1; !outcome[fmt::format("evidence_{}", number)].empty(); ++number)
    lines += outcome[fmt::format("evidence_{}", number)] + '\n';
  return lines;
}

std::string liveStatus() {
  std::string text(4096, '\0');
  text.resize(krping_live_status(text.data(), text.size()));
  return text;
}

TEST_F(Testimony, AFailedCompletionComesWithItsQpAndItsRequests) {
  for (const char* test : {"bw,cq_mod=1", "bw,cq_mod=1,validate", "stress"}) {
    failTheTenthWrite();
    EXPECT_THAT(evidenceOf(*test == 's' ? run(kWrites)
                                        : runPair("", fmt::format("{},count=50,size=1k", test)).client),
                AllOf(ContainsRegex("QP [0-9]+ on .*: state "), ContainsRegex("WRITE.*rkey 0x"),
                      HasSubstr("lkey 0x"), HasSubstr("0x88")))
        << test;
  }
}

TEST_F(Testimony, ARefusedPostNamesTheRequest) {
  u32 posts = 0;
  fabric.faults.onCall = [&](std::string_view call) { return call == "kp_qp_post_send" && ++posts == 20; };
  const Outcome outcome = run(kWrites);
  EXPECT_THAT(outcome["reason"], HasSubstr("post_send"));
  EXPECT_THAT(evidenceOf(outcome), ContainsRegex("refused[^\n]*(WRITE|SEND|REG_MR|LOCAL_INV)"));
}

TEST_F(Testimony, ConformPutsItBeforeTheCaseAndAPassHasNone) {
  EXPECT_EQ(evidenceOf(run(fmt::format("{},count=20", kWrites))), "");
  failTheTenthWrite();
  EXPECT_THAT(run("conform,addr=192.0.2.1,only=data.*.write").report,
              ContainsRegex("# \\| the requester's QP [0-9]+.*# \\| .*0x88.*\nnot ok"));
}

TEST_F(Testimony, AMismatchSaysWhichStepAndWhatKind) {
  const std::pair<const char*, std::function<void(Transfer&)>> harms[] = {
      {"; 1 wrong, by one bit", [](Transfer& transfer) { transfer.data[70] ^= 2; }},
      {" wrong, stale", [](Transfer& transfer) { transfer.placed = 64; }},
      {" wrong, shifted by -8",
       [](Transfer& transfer) { std::shift_left(transfer.data.begin(), transfer.data.end(), 8); }},
      {" wrong, of no known origin", [](Transfer& transfer) { std::ranges::fill(transfer.data, 0); }},
  };
  for (const auto& [kind, harm] : harms) {
    fabric.faults.onTransfer = [&, done = false](Transfer& transfer) mutable {
      if (transfer.opcode == KP_OP_WRITE && transfer.data.size() > 1000 && !std::exchange(done, true))
        harm(transfer);
    };
    const Outcome outcome = run(kWrites);
    EXPECT_THAT(outcome, AllOf(Failed(EILSEQ, "last written by the WRITE of step"), Failed(EILSEQ, kind)));
  }
}

TEST_F(Testimony, AnotherTransfersBytesAreToldFromNoise) {
  std::vector<u8> earlier;
  fabric.faults.onTransfer = [&](Transfer& transfer) {
    if (transfer.opcode != KP_OP_WRITE || transfer.data.size() < 256) return;
    if (!earlier.empty()) std::copy_n(earlier.begin(), 256, transfer.data.begin());
    earlier = transfer.data;
  };
  EXPECT_THAT(run(kWrites), Failed(EILSEQ, "another transfer's"));
}

TEST_F(Testimony, APassListsTheErrorCountersThatMoved) {
  fabric.counters["duplicate_request"] = 100;
  EXPECT_THAT(passingPair("", "bw,count=10").client.report, Not(HasSubstr("counter_")));
  onNthTransfer(3, KP_OP_WRITE, 1000, [](Transfer&) { fabric.counters["duplicate_request"] += 7; });
  const Outcome client = passingPair("", "bw,count=10,size=1000").client;
  EXPECT_THAT(client,
              AllOf(Reports("counter_duplicate_request", "7"), Reports("counter_rx_write_requests", "")));
}

TEST_F(Testimony, DebugLogsEachStep) {
  passingPair("", "count=2");
  EXPECT_THAT(fabric.log, Not(HasSubstr("rkey")));
  passingPair("debug", "count=2,debug");
  EXPECT_THAT(fabric.log, AllOf(ContainsRegex("READ.*rkey"), ContainsRegex("WRITE.*rkey"), HasSubstr("RECV"),
                                HasSubstr("rdma_cm says")));
}

TEST_F(Testimony, StatusListsTheLiveRuns) {
  EXPECT_EQ(liveStatus(), "");
  Job serving(server());
  serving.awaitConnected();
  EXPECT_THAT(liveStatus(), ContainsRegex("^run_id=[0-9]+ state=listening role=server port=7174\n$"));
  Job driving(client("bw,count=0"));
  EXPECT_FALSE(driving.ended(10 * kMillisecond));
  EXPECT_THAT(liveStatus(),
              AllOf(HasSubstr("state=running test=bw role=server port=7174 peer=192.0.2.1"),
                    ContainsRegex("test=bw role=client .* iterations=[1-9][0-9]* bytes=[1-9]")));
  EXPECT_THAT(driving.stop(), Stopped());
  serving.wait();
}

}  // namespace
}  // namespace krping::test
