// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A walk over the options, alone and in pairs, at either end. A sound device passes or is refused by name,
// and one that drops data never passes.
#include "krping/base/math.hpp"
#include "tests/unit/harness/modes.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

constexpr std::string_view kOptions[] = {
    "validate",     "validate=0",    "server_inv",  "server_inv=0",   "read_inv",     "read_inv=0",
    "srq",          "srq=0",         "poll",        "cq=workqueue",   "txdepth=1",    "txdepth=3",
    "txdepth=70",   "post_list=1",   "post_list=3", "cq_mod=1",       "cq_mod=3",     "inline=0",
    "inline=200",   "qps=3",         "qps=12",      "threads=2",      "mem_mode=reg", "mem_mode=mr",
    "mem_mode=dma", "mem_mode=mw",   "mw_type=1",   "local_dma_lkey", "count=1",      "duration=1us",
    "warmup=2",     "delay=1ms",     "size=600",    "size=9000",      "min_size=600", "read_pct=0",
    "read_pct=100", "duplex",        "duplex=0",    "op=read",        "cpu=1",        "tos=8",
    "timeout=1",    "seed=5",        "samples",     "rate=9000",      "rxdepth=1",    "rxdepth=5",
    "sges=3",       "rd_atomic=1",   "mtu=256",     "retry=0",        "rnr_retry=0",  "ack_timeout=9",
    "manual_qp",    "comp_vector=3", "cpu=2+5",     "numa=1"};

// An option, and the end that is given it.
constexpr size_t kChoices = 2 * std::size(kOptions);
// Each control message is shorter.
constexpr size_t kShortestData = 600;
constexpr u64 kSampledPairs = 60;

class OptionWalk : public testing::TestWithParam<std::string> {
 protected:
  void visit(std::initializer_list<size_t> choices) {
    std::string atServer;
    std::string atClient = fmt::format("{},count=5,size=2000,txdepth=6,", GetParam());
    for (const size_t choice : choices)
      (choice % 2 == 0 ? atServer : atClient).append(kOptions[choice / 2]) += ',';
    const auto personality = random_.below(2) == 0 ? Personality::roce : Personality::iwarp;
    SCOPED_TRACE(fmt::format("server,{} and client,{}", atServer, atClient));
    const World world(personality, random_.below(1000));
    fabric.features |= KP_FEATURE_MW;
    fabric.device.capabilities |= KP_CAP_MW_TYPE_1 | KP_CAP_MW_TYPE_2;

    std::vector<std::pair<kp_opcode, bool>> kinds;
    fabric.faults.onTransfer = [&](fake::Transfer& transfer) {
      if (carriesData(transfer)) kinds.emplace_back(transfer.opcode, transfer.fromClient);
    };
    const Pair sound = runPair(atServer, atClient);
    if (sound.client.error != 0) return expectRefusalByName(sound, choices);
    EXPECT_THAT(sound.server, Passed());
    EXPECT_NE(sound.client.number("iterations"), 0U);
    EXPECT_EQ(sound.client["validate"], sound.server["validate"]);
    ASSERT_FALSE(kinds.empty());

    // Only one of the kinds of transfer that this test has, which is harder to notice than all.
    fabric.faults.onTransfer = [lost = kinds[random_.below(kinds.size())]](fake::Transfer& transfer) {
      if (carriesData(transfer) && lost == std::pair(transfer.opcode, transfer.fromClient))
        transfer.placed = 0;
    };
    const Pair broken =
        runPair(atServer + ",port=7175", fmt::format("{},port=7175,seed={}", atClient, sound.client["seed"]));
    EXPECT_THAT(broken.client, Reports("result", "fail"));
    EXPECT_THAT(broken.server, Reports("result", "fail"));
    ++passes_;
  }

  Random random_{7174};
  u64 passes_ = 0;

 private:
  static bool carriesData(const fake::Transfer& transfer) {
    return transfer.data.size() >= (transfer.opcode == KP_OP_SEND ? kShortestData : 2);
  }

  static void expectRefusalByName(const Pair& pair, std::initializer_list<size_t> choices) {
    std::vector<testing::Matcher<const Outcome&>> refusals;
    for (const size_t choice : choices) {
      const std::string name(kOptions[choice / 2].substr(0, kOptions[choice / 2].find('=')));
      refusals.push_back(AnyOf(Failed(EINVAL, name), Failed(EOPNOTSUPP, name)));
    }
    // A server that refuses its own command is not there for the client.
    EXPECT_THAT(pair.client.error == ECONNREFUSED ? pair.server : pair.client, testing::AnyOfArray(refusals));
    EXPECT_THAT(pair.server, Not(Passed()));
  }
};

INSTANTIATE_TEST_SUITE_P(, OptionWalk, testing::ValuesIn(pairedModes()),
                         [](const auto& info) { return testName(info.param); });

TEST(OptionWalks, TakeEverySharedOption) {
  for (const Option& option : options()) {
    // The simulated fabric has no DC, and the other is each walk's own.
    if (option.tag == 0 || option.setting() == Setting::transport || option.choosesTest()) continue;
    const auto named = [&](std::string_view text) { return text.substr(0, text.find('=')) == option.name; };
    EXPECT_TRUE(std::ranges::any_of(kOptions, named)) << option.name;
  }
}

TEST_P(OptionWalk, EachOptionAtEachEnd) {
  for (size_t choice = 0; choice < kChoices && !HasFailure(); ++choice) visit({choice});
  EXPECT_GT(passes_, kChoices * 3 / 4);
}

// KRPING_THOROUGH takes every pair, in minutes.
TEST_P(OptionWalk, PairsOfThem) {
  const bool thorough = std::getenv("KRPING_THOROUGH") != nullptr;
  random_ = Random(std::hash<std::string_view>()(GetParam()));
  for (size_t first = 0; first < kChoices && !HasFailure(); ++first)
    for (size_t second = 0; second < first && !HasFailure(); ++second)
      if (thorough || random_.below(kChoices * kChoices / 2) < kSampledPairs) visit({first, second});
  EXPECT_GT(passes_, kSampledPairs / 2);
}

}  // namespace
}  // namespace krping::test
