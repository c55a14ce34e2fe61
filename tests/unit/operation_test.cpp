// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The benchmarks with atomics, immediate data and datagrams.
#include <bit>

#include "tests/unit/harness/modes.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

void expectBothEnds(const Pair& pair, const testing::Matcher<const Outcome&>& verdict) {
  EXPECT_THAT(pair.client, verdict);
  EXPECT_THAT(pair.server, verdict);
}

class BeyondIwarp : public testing::TestWithParam<std::string> {
 protected:
  static bool fetchesWords() {
    return GetParam().contains("fetch_add") || GetParam().contains("compare_swap");
  }
  static std::string command(const std::string& more = "") {
    return fmt::format("{},count=40,txdepth=8,{},{}", GetParam(), fetchesWords() ? "" : "size=700", more);
  }
  // Neither a control message nor a credit.
  static bool carriesData(const fake::Transfer& transfer) {
    return transfer.data.size() >= 700 || transfer.opcode > KP_OP_READ;
  }
};

INSTANTIATE_TEST_SUITE_P(, BeyondIwarp, testing::ValuesIn(modesBeyondIwarp()),
                         [](const auto& info) { return testName(info.param); });

TEST_P(BeyondIwarp, PassWithWhateverElseIsAsked) {
  u64 seed = 0;
  for (const u32 features : {u32{KP_FEATURE_FAST_REG}, kUserSpace}) {
    for (const char* checking : {"validate=0,", "validate,"}) {
      for (const char* more :
           {"", "poll", "qps=3,threads=2,warmup=5", "srq,qps=2", "sges=3,inline=0", "rxdepth=1,rnr_retry=0",
            "rate=50000", "post_list=3,cq_mod=2", "txdepth=1", "mtu=1024,manual_qp"}) {
        SCOPED_TRACE(command(std::string(checking) + more));
        const World world(Personality::roce, ++seed);
        fabric.features = features;
        EXPECT_THAT(passingPair("", command(std::string(checking) + more)).client,
                    Reports("iterations", "40"));
      }
    }
  }
}

TEST_P(BeyondIwarp, AreASkipOnIwarp) {
  const World world(Personality::iwarp);
  EXPECT_THAT(runPair("", command()).client,
              AnyOf(Failed(EOPNOTSUPP, "iWARP has no"), Failed(EOPNOTSUPP, "no atomics")));
}

TEST_P(BeyondIwarp, FailWhereNothingLands) {
  const World world;
  fabric.faults.onTransfer = [](fake::Transfer& transfer) {
    if (carriesData(transfer)) transfer.placed = 0;
  };
  expectBothEnds(runPair("", command()), Failed(EILSEQ, "data mismatch"));
}

TEST_P(BeyondIwarp, WithValidateFailForOneWrongBit) {
  const World world;
  fabric.faults.onTransfer = [seen = 0](fake::Transfer& transfer) mutable {
    if (carriesData(transfer) && ++seen == 11) transfer.data[transfer.data.size() / 2] ^= 0x10;
  };
  expectBothEnds(runPair("", command("validate")), Failed(EILSEQ, "data mismatch"));
}

TEST_P(BeyondIwarp, JudgeEveryReceivesImmediateData) {
  if (fetchesWords()) return;
  const auto spoil = [](const std::function<void(kp_wc&)>& harm) {
    const World world;
    fabric.faults.onCompletion = [&harm, seen = 0](kp_wc& wc) mutable {
      if (wc.status == KP_WC_SUCCESS && wc.opcode >= KP_OP_RECV && wc.byte_length >= 700 && ++seen == 11)
        harm(wc);
      return true;
    };
    return runPair("", command());
  };
  expectBothEnds(spoil([](kp_wc& wc) { wc.flags ^= KP_WC_WITH_IMM; }),
                 AllOf(Failed(EIO, "immediate"), Reports("symptom", "flags")));
  expectBothEnds(spoil([](kp_wc& wc) { --wc.byte_length; }), Failed(EIO, "byte_len"));
  if (GetParam().contains("_imm"))
    expectBothEnds(spoil([](kp_wc& wc) { wc.immediate = std::byteswap(wc.immediate); }),
                   Failed(EILSEQ, "immediate data"));
}

TEST(Atomics, MayAnswerInEitherByteOrder) {
  for (const char* command : {"rlat,op=fetch_add", "bw,op=compare_swap,validate", "bw,op=fetch_add"}) {
    const World world;
    fabric.faults.onTransfer = [](fake::Transfer& transfer) {
      if (transfer.opcode > KP_OP_READ) std::ranges::reverse(transfer.data);
    };
    passingPair("", std::string(command) + ",count=300");
  }
}

TEST(Atomics, ThatAreCarriedOutTwiceFailEvenWithoutValidate) {
  for (const char* command : {"rlat,op=fetch_add,count=30", "bw,op=fetch_add,count=30"}) {
    const World world;
    fabric.faults.onTransfer = [seen = 0](fake::Transfer& transfer) mutable {
      if (transfer.opcode == KP_OP_FETCH_ADD && ++seen > 10) ++transfer.data[0];
    };
    expectBothEnds(runPair("", command), Failed(EILSEQ, "what a FETCH_ADD fetched"));
  }
}

TEST(Atomics, NeedAnMr) {
  const World world;
  EXPECT_THAT(runPair("mem_mode=dma", "rlat,op=fetch_add").client, Failed(EOPNOTSUPP, "mem_mode=dma"));
}

class Losses : public testing::Test {
 protected:
  static constexpr u32 kDatagram = KP_GRH_BYTES + 1000;

  static void lose(const std::function<bool(u64 nth, bool fromClient)>& chosen) {
    fabric.faults.onTransfer = [chosen, seen = std::array<u64, 2>()](fake::Transfer& transfer) mutable {
      if (transfer.data.size() == kDatagram)
        transfer.lost = chosen(++seen[transfer.fromClient], transfer.fromClient);
    };
  }

  World world;
};

TEST_F(Losses, AreCountedAndLeftOutOfTheRates) {
  for (const char* checking : {"", ",validate,rate=100000"}) {
    lose([](u64 nth, bool) { return nth % 4 == 0; });
    const Pair pair = passingPair("", std::string("bw,transport=ud,size=1000,count=100") + checking);
    expectBothEnds(pair, Reports("lost_msgs", "25"));
    EXPECT_THAT(pair.client, Reports("iterations", "100"));
    EXPECT_THAT(pair.server, Reports("iterations", "75"));
    EXPECT_EQ(pair.client.number("ops_per_sec"), 75 * kSecond / pair.client.number("elapsed_ns"));
    EXPECT_EQ(pair.client.number("bytes_per_sec"), 75'000 * kSecond / pair.client.number("elapsed_ns"));
  }
  EXPECT_THAT(fabric.log, HasSubstr(", 25 lost"));
}

TEST_F(Losses, BelongToTheirOwnDirection) {
  lose([](u64 nth, bool fromClient) { return !fromClient && nth % 2 == 0; });
  const Pair pair = passingPair("", "bw,transport=ud,size=1000,count=100,duplex");
  expectBothEnds(pair, Reports("lost_msgs", "50"));
  EXPECT_EQ(pair.client.number("ops_per_sec"), 100 * kSecond / pair.client.number("elapsed_ns"));
  EXPECT_EQ(pair.server.number("ops_per_sec"), 50 * kSecond / pair.server.number("elapsed_ns"));
  EXPECT_EQ(pair.client["peer_bytes_per_sec"], pair.server["bytes_per_sec"]);
  EXPECT_EQ(pair.server["peer_ops_per_sec"], pair.client["ops_per_sec"]);
}

TEST_F(Losses, AreInNoLatency) {
  for (const char* more : {"", ",validate", ",poll,rxdepth=1"}) {
    lose([](u64 nth, bool fromClient) { return fromClient ? nth == 1 || nth == 20 : nth == 7; });
    const Pair pair = passingPair("", std::string("slat,transport=ud,size=1000,count=20") + more);
    expectBothEnds(pair, Reports("lost_msgs", "3"));
    EXPECT_THAT(pair.client, AllOf(Reports("iterations", "20"), Reports("lat_samples", "17")));
    EXPECT_LT(pair.client.number("lat_max_ns"), 100 * kMillisecond);
  }
}

TEST_F(Losses, OfEverythingFail) {
  lose([](u64, bool) { return true; });
  expectBothEnds(runPair("", "bw,transport=ud,size=1000,count=100"),
                 Failed(EIO, "all 100 datagrams were lost"));
  EXPECT_THAT(runPair("", "slat,transport=ud,size=1000,count=3").client,
              Failed(EIO, "all 3 datagrams were lost"));
  expectBothEnds(runPair("", "slat,transport=ud,size=1000"),
                 Failed(ETIMEDOUT, "no answer to 10 datagrams in a row"));
}

TEST_F(Losses, ALateAnswerIsNotTakenForTheNext) {
  Job serving(server());
  serving.awaitConnected();
  fabric.faults.onTransfer = [seen = 0](fake::Transfer& transfer) mutable {
    if (transfer.data.size() == kDatagram && transfer.fromClient && ++seen == 5)
      fabric.faults.datagramsWait = 1700 * kMillisecond;
  };
  const Outcome outcome = Job(client("slat,transport=ud,size=1000,count=10,validate")).wait();
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("lost_msgs", "1"), Reports("lat_samples", "9"),
                             Reports("recv_msgs", "9")));
  EXPECT_THAT(serving.wait(), AllOf(Passed(), Reports("iterations", "10")));
}

// An adapter that read it meanwhile could send the head of one and the tail of the next.
TEST_F(Losses, AValidatedDatagramIsLeftAloneUntilItHasGone) {
  for (const bool afterClients : {true, false}) {
    std::array<std::vector<u8>, 2> numbers;
    fabric.faults.onTransfer = [&](fake::Transfer& transfer) {
      if (transfer.data.size() != kDatagram) return;
      std::vector<u8>& sent = numbers[transfer.fromClient];
      sent.push_back(~transfer.data[kDatagram - 4]);
      if (transfer.fromClient == afterClients && sent.size() == 2)
        fabric.faults.datagramsWait = 1700 * kMillisecond;
    };
    passingPair("", "slat,transport=ud,size=1000,count=5,validate");
    EXPECT_THAT(numbers, testing::Each(testing::ElementsAre(0, 1, 2, 3, 4)));
  }
}

TEST_F(Losses, ADatagramMustFitThePath) {
  EXPECT_THAT(runPair("", "slat,transport=ud,size=4097").client,
              Failed(EOPNOTSUPP, "size=4097 is over fake0's MTU"));
  for (const char* size : {"size=1", "size=3", "size=4096"})
    for (const char* test : {"slat", "bw"})
      passingPair("", fmt::format("{},transport=ud,count=300,validate,{}", test, size));
  fabric.pathMtu = 1024;
  expectBothEnds(runPair("", "bw,transport=ud,size=1025"), Failed(EOPNOTSUPP, "the path's MTU of 1024"));
}

}  // namespace
}  // namespace krping::test
