// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/unit/parsed.hpp"

namespace krping::test {
namespace {

using testing::AllOf;

Parsed accepted(const std::string& command) {
  const Parsed parsed(command);
  EXPECT_EQ(parsed.error, 0) << parsed.reason;
  return parsed;
}

Proposal from(const std::string& client) { return proposalOf(accepted("client,addr=192.0.2.1," + client)); }
Parsed meet(const std::string& server, const std::string& client) {
  return agreed(accepted("server," + server), from(client));
}

MATCHER_P(Runs, setting, "") {
  *result_listener << arg.reason << arg.settings();
  return arg.error == 0 && arg.settings().contains(std::string(" ") + setting + " ");
}

MATCHER_P2(Refuses, error, words, "") {
  *result_listener << arg.error << ": " << arg.reason;
  return arg.error == error && arg.reason.contains(words);
}

TEST(Agreement, APlainServerTakesTheClientsTest) {
  EXPECT_THAT(
      meet("count=9,seed=1", "bw,op=read,duplex,size=1m,qps=4,seed=0,cpu=3,timeout=1"),
      AllOf(Runs("test=bw"), Runs("op=read"), Runs("duplex=1"), Runs("size=1048576"), Runs("qps=4"),
            Runs("count=5000"), Runs("seed=0"), Runs("cpu=0"), Runs("timeout=10s"), Runs("mem_mode=mr")));
  EXPECT_THAT(meet("", "mem_mode=dma"), Runs("mem_mode=reg"));
  EXPECT_EQ(meet("", "mem_mode=mw").config.peerMemMode, MemMode::mw);
}

TEST(Agreement, ConflictsNameBothSides) {
  EXPECT_THAT(meet("wlat", "bw"), AllOf(Refuses(EINVAL, "wlat"), Refuses(EINVAL, "bw")));
  EXPECT_THAT(meet("ping", "bw"), Refuses(EINVAL, "ping"));
  EXPECT_THAT(meet("op=read", "bw"), AllOf(Refuses(EINVAL, "op=read"), Refuses(EINVAL, "op=write")));
  EXPECT_THAT(meet("fr=5", "fr=6"), AllOf(Refuses(EINVAL, "fr=5"), Refuses(EINVAL, "fr=6")));
  EXPECT_THAT(meet("duplex", "fr=5"), Refuses(EINVAL, "duplex"));
  EXPECT_THAT(meet("size=100", "size=101"), Refuses(EINVAL, "size=100"));
  EXPECT_THAT(meet("size=100", "size=100"), Runs("size=100"));
  EXPECT_THAT(meet("txdepth=4", "bw,op=send,post_list=8"), Refuses(EINVAL, "post_list"));
}

TEST(Agreement, WhatTheTestDoesNotUseIsNoConflict) {
  const Parsed ping = meet("op=read,duplex", "");
  EXPECT_THAT(ping, Runs("duplex=0"));
  EXPECT_EQ(ping.ignored(), "op,duplex");
  const std::string tuning = "poll,post_list=2,cq_mod=2,inline=8";
  EXPECT_EQ(meet(tuning, "bw").ignored(), "cq,post_list,cq_mod,inline");
  EXPECT_EQ(meet(tuning, "bw,op=send").ignored(), "post_list,cq_mod,inline");
  EXPECT_EQ(meet(tuning, "bw,duplex").ignored(), "");
  EXPECT_THAT(meet("txdepth=4", "bw,txdepth=200,post_list=100"), Runs("txdepth=200"));
}

TEST(Agreement, AServersOwnTuningWins) {
  const Parsed both = meet("txdepth=8,srq=0", "bw,op=send,txdepth=32,srq,poll,inline=0");
  EXPECT_THAT(both, AllOf(Runs("txdepth=8"), Runs("srq=0"), Runs("cq=direct")));
  EXPECT_TRUE(both.config.given(Setting::inlineBytes));
  EXPECT_FALSE(both.config.given(Setting::postList));
}

TEST(Agreement, WhatEitherEndAsksForIsOnAtBoth) {
  for (const std::string flag : {"validate", "server_inv", "read_inv"}) {
    for (const auto& [atServer, atClient] : {std::pair{"=1", "=0"}, {"=0", "=1"}}) {
      const Parsed server = meet(flag + atServer, flag + atClient);
      Parsed client = accepted("client,addr=192.0.2.1," + flag + atClient);
      Proposal demands;
      demand(server.config, demands);
      client.record(concede(demands, client.config));
      EXPECT_THAT((std::array{server, client}), testing::Each(Runs(flag + "=1")));
    }
  }
}

TEST(Agreement, AClientOfTheFirstRevisionIsRefusedWhatItCannotBeTold) {
  const auto meetFirst = [](const std::string& server, const std::string& client) {
    Proposal proposal = from(client);
    proposal.revision = kFirstRevision;
    return agreed(accepted("server," + server), proposal);
  };
  for (const std::string test : {"wlat", "rlat", "slat", "bw", "rtt", "io", "fr=3", "fr=6"}) {
    EXPECT_THAT(meetFirst("validate", test), Refuses(EINVAL, "validate")) << test;
    EXPECT_THAT(meetFirst("validate", test + ",validate"), Runs("validate=1")) << test;
  }
  EXPECT_THAT(meetFirst("validate", "ping"), Runs("validate=1"));
  // These check every transfer anyway.
  for (const char* test : {"churn", "fr=1"}) {
    EXPECT_EQ(meetFirst("validate", test).error, 0);
    EXPECT_EQ(meetFirst("validate", test).ignored(), "validate");
  }
  EXPECT_THAT(meetFirst("server_inv", "io"), Runs("server_inv=1"));
}

TEST(Agreement, TheDemandsAreUntrusted) {
  const auto demanding = [](const std::string& options, u16 tag, u64 value) {
    Parsed client = accepted("client,addr=192.0.2.1," + options);
    client.record(concede({{{{tag, value}}}, 1}, client.config));
    return client;
  };
  EXPECT_THAT(demanding("", 14, 2), Refuses(EPROTO, "mem_mode"));
  EXPECT_THAT(demanding("validate", 23, 0), Refuses(EPROTO, "validate"));
  EXPECT_THAT(demanding("bw", 16, 1), Refuses(EPROTO, "server_inv"));
  EXPECT_THAT(demanding("mem_mode=mr", 16, 1), Refuses(EINVAL, "server_inv"));
  EXPECT_THAT(demanding("", 99, 1), Refuses(EOPNOTSUPP, "99"));
}

// These are part of the wire. A default may change for users only if it is then sent.
TEST(Agreement, WhatIsNotSentMeansTheSameForEver) {
  const auto unsaid = [](const std::string& test) {
    const u64 number = findWorkload(test)->keyword.choice;
    const Parsed server = agreed(accepted("server"), {{{{kTestTag, number}}}, 1});
    std::string values;
    for (const Option& option : options())
      if (option.tag != 0 && option.tag <= 24 && option.sharing != Sharing::told)
        values += std::to_string(option.get(server.config)) + " ";
    return values;
  };
  // The first release's rlat and slat had no `op`, and did what these say.
  const std::map<std::string, int> ops{{"rlat", 1}, {"slat", 2}};
  for (const auto& [test, count, delay, size, txdepth] :
       std::vector<std::tuple<std::string, u64, u64, int, int>>{{"ping", 0, 0, 64, 64},
                                                                {"wlat", 1000, 0, 64, 64},
                                                                {"rlat", 1000, 0, 64, 64},
                                                                {"slat", 1000, 0, 64, 64},
                                                                {"bw", 5000, 0, 64, 128},
                                                                {"rtt", 0, kSecond, 64, 64},
                                                                {"fr", 0, 0, 64, 64},
                                                                {"io", 5000, 0, 4096, 64},
                                                                {"churn", 100, 0, 64, 64}})
    EXPECT_EQ(unsaid(test), fmt::format("3 {} 0 0 {} 0 0 {} {} {} 1 1 2 0 0 0 0 0 0 0 0 0 ",
                                        ops.contains(test) ? ops.at(test) : 0, count, delay, size, txdepth))
        << test;
}

TEST(Agreement, InvalidationNeedsTheRightKeys) {
  EXPECT_THAT(meet("server_inv", ""), Runs("server_inv=1"));
  EXPECT_THAT(meet("server_inv", "mem_mode=mr"), Refuses(EINVAL, "server_inv"));
  EXPECT_THAT(meet("server_inv", "mem_mode=mw,mw_type=1"), Refuses(EINVAL, "mw_type"));
  EXPECT_THAT(meet("mem_mode=mr", "read_inv"), Refuses(EINVAL, "read_inv"));
  const InUserSpace userSpace;
  EXPECT_THAT(meet("", "read_inv"), Refuses(EOPNOTSUPP, "read_inv"));
}

TEST(Agreement, TagsNeverChangeAndDefaultsAreNotSent) {
  const auto wire = [](const Proposal& proposal) {
    std::string text;
    for (const SharedSetting& shared : std::span(proposal.settings).first(proposal.count))
      text += std::to_string(shared.tag) + ":" + std::to_string(shared.value) + " ";
    return text;
  };
  EXPECT_EQ(wire(from("bw,op=write,count=5000,size=64,srq=0,seed=0")), "1:4 ");
  EXPECT_EQ(wire(from("bw,op=send,duplex,count=3,duration=1us,warmup=4,size=5,txdepth=9,qps=7,threads=6,"
                      "mem_mode=dma,poll,post_list=2,cq_mod=3,inline=8,srq,validate,seed=11")),
            "1:4 3:2 4:1 6:3 7:1000 8:4 10:5 11:9 12:7 13:6 14:2 18:2 19:2 20:3 21:8 22:1 23:1 24:11 ");
  EXPECT_EQ(wire(from("server_inv,read_inv,delay=1us,seed=0")), "1:0 9:1000 14:0 16:1 17:1 ");
  EXPECT_EQ(wire(from("mem_mode=mw,mw_type=1,seed=0")), "1:0 14:3 15:1 ");
  EXPECT_EQ(wire(from("fr=5,seed=0")), "1:6 2:5 ");
  EXPECT_EQ(wire(from("rtt,transport=dc,seed=0")), "1:5 5:1 ");
}

TEST(Agreement, TheProposalIsUntrusted) {
  const auto sending = [](u16 tag, u64 value) { return agreed(accepted("server"), {{{{tag, value}}}, 1}); };
  EXPECT_THAT(sending(10, 0), Refuses(EPROTO, "size"));
  EXPECT_THAT(sending(10, (u64{1} << 32) + 64), Refuses(EPROTO, "size"));
  EXPECT_THAT(sending(14, 4), Refuses(EPROTO, "mem_mode"));
  EXPECT_THAT(sending(23, 2), Refuses(EPROTO, "validate"));
  EXPECT_THAT(sending(kTestTag, 8), Refuses(EPROTO, "stress"));
  EXPECT_THAT(sending(kTestTag, 0x100), Refuses(EOPNOTSUPP, "256"));
  EXPECT_THAT(sending(0, 1), Refuses(EOPNOTSUPP, "option"));
  EXPECT_THAT(sending(0x10a, 1), Refuses(EOPNOTSUPP, "266"));
  EXPECT_EQ(agreed(accepted("server"), {.count = Proposal::kCapacity + 1}).error, EPROTO);
}

TEST(Agreement, AnOlderClientGetsAPing) {
  const auto older = [](const std::string& server) {
    Parsed result;
    result.record(agreeWithOlderClient(accepted("server," + server).config, result.config));
    return result;
  };
  EXPECT_THAT(older("server_inv"), AllOf(Runs("size=131072"), Runs("server_inv=1"), Runs("mem_mode=reg")));
  EXPECT_THAT(older("size=1m"), Runs("size=1048576"));
  EXPECT_THAT(older("fr"), Runs("test=ping"));
  EXPECT_THAT(older("bw"), Refuses(EINVAL, "bw"));
}

}  // namespace
}  // namespace krping::test
