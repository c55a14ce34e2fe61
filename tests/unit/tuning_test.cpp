// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The settings of a run's QPs, its CPUs and its pages: each is applied, reported as granted, or refused by
// name.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

class Tuning : public testing::Test {
 protected:
  static Outcome refusalOf(const std::string& options) { return runPair("", options).client; }

  World world;
};

TEST_F(Tuning, TheReportHasWhatWasGrantedByDefault) {
  fabric.pathMtu = 1024;
  const Pair pair = passingPair("", "bw,op=read,count=9");
  for (const auto& [key, value] : std::map<std::string, std::string>{{"mtu", "1024"},
                                                                     {"rd_atomic", "16"},
                                                                     {"retry", "7"},
                                                                     {"rnr_retry", "7"},
                                                                     {"ack_timeout", "19"},
                                                                     {"comp_vector", "0"},
                                                                     {"cpus", "0-7"},
                                                                     {"numa", ""}}) {
    EXPECT_THAT(pair.client, Reports(key, value));
    EXPECT_THAT(pair.server, Reports(key, value));
  }
}

TEST_F(Tuning, TheClientsSettingsReachBothQps) {
  const Pair pair =
      passingPair("", "bw,op=read,count=9,size=9k,rd_atomic=3,mtu=512,retry=2,rnr_retry=4,ack_timeout=11");
  for (const auto& [key, value] : std::map<std::string, std::string>{
           {"mtu", "512"}, {"rd_atomic", "3"}, {"retry", "2"}, {"rnr_retry", "4"}, {"ack_timeout", "11"}}) {
    EXPECT_THAT(pair.client, Reports(key, value));
    EXPECT_THAT(pair.server, Reports(key, value));
  }
}

TEST_F(Tuning, APathThatIsNarrowerThanAskedShowsInTheReport) {
  fabric.pathMtu = 1024;
  EXPECT_THAT(passingPair("", "wlat,count=9,mtu=2048").client, Reports("mtu", "1024"));
}

TEST_F(Tuning, RxdepthIsTheTargetsAndTheClientIsToldOfIt) {
  EXPECT_THAT(passingPair("", "bw,op=send,count=99,rxdepth=7").server, Reports("rxdepth", "7"));
  EXPECT_THAT(passingPair("rxdepth=5", "bw,op=send,count=99,rxdepth=7").client, Reports("rxdepth", "5"));
}

TEST_F(Tuning, VectorsCountUpFromTheFirst) {
  EXPECT_THAT(passingPair("", "bw,count=9,qps=3,comp_vector=2").client, Reports("comp_vector", "2"));
  EXPECT_THAT(fabric.vectors, testing::UnorderedElementsAre(2, 2, 3, 0, /* the server's: */ 0, 0, 1, 2));
}

TEST_F(Tuning, WhatIsOverTheDevicesLimitIsASkipThatNamesIt) {
  fabric.device.mtu = 1024;
  fabric.device.max_read_sge = 2;
  for (const auto& [options, limit] :
       std::map<std::string, std::string>{{"bw,mtu=2048", "active MTU of 1024"},
                                          {"bw,comp_vector=4", "last vector of 3"},
                                          {"bw,op=read,rd_atomic=17", "max_qp_init_rd_atom of 16"},
                                          {"wlat,sges=9", "max_send_sge of 8"},
                                          {"rlat,sges=3", "max_sge_rd of 2"},
                                          {"slat,rxdepth=16384", "max_qp_wr of 16384"}})
    EXPECT_THAT(refusalOf(options), Failed(EOPNOTSUPP, limit));
}

TEST_F(Tuning, WhatContradictsIsRefusedAtOnce) {
  for (const auto& [options, reason] : std::map<std::string, std::string>{
           {"slat,op=fetch_add", "slat does not take op=fetch_add"},
           {"bw,transport=ud,op=read", "only SENDs"},
           {"rtt,transport=ud", "rtt does not take transport=ud"},
           {"rlat,op=fetch_add,size=64", "moves 8 bytes"},
           {"bw,size=2,sges=3", "sges may be at most size"},
           {"rlat,rate=5,delay=1ms", "rate and delay contradict"},
           {"bw,mtu=1500", "256, 512, 1024"},
           {"bw,cpu=3-1", "a list such as 0-3+8"},
           {"bw,cpu=0-3,8", "+ joins a list"},
           {"bw,cpu=1++2", "a list such as"},
           {"bw,numa=near", "device or any"},
           {"bw,cpu=0+2+4+6+8+10+12+14+16+18+20+22+24+26+28+30+32", "at most 16 ranges"}})
    EXPECT_THAT(run(client(options + ",dry_run")), Failed(EINVAL, reason));
}

TEST_F(Tuning, AnOlderLinesOpIsStillIgnoredWhereItWas) {
  EXPECT_THAT(passingPair("op=send", "rlat,op=write,count=3").client,
              AllOf(Reports("ignored", "op"), Reports("op", "read")));
  EXPECT_THAT(passingPair("", "bw,transport=dc,count=3").client, Reports("ignored", "transport"));
}

TEST(TuningOnIwarp, WhatTcpDecidesIsListedAsIgnored) {
  const World world(Personality::iwarp);
  EXPECT_THAT(passingPair("", "bw,count=9,mtu=512,retry=1,manual_qp").client,
              AllOf(Reports("ignored", "mtu,retry"), Reports("mtu", ""), Reports("retry", "")));
}

TEST_F(Tuning, ThreadsTakeTheCpusOfAListInTurn) {
  for (const auto& [options, cpus] : std::map<std::string, std::string>{{"cpu=2", "2"},
                                                                        {"cpu=2,threads=3", "2-4"},
                                                                        {"cpu=2-2,threads=3", "2"},
                                                                        {"cpu=6+1-3,threads=3", "1-2+6"},
                                                                        {"cpu=5 + 0,threads=3", "0+5"}})
    EXPECT_THAT(passingPair("", "bw,count=9,qps=3," + options).client, Reports("cpus", cpus));
  EXPECT_THAT(passingPair("cpu=1+7", "bw,count=9,qps=3,threads=3").server, Reports("cpus", "1+7"));
  EXPECT_THAT(refusalOf("bw,cpu=0+8"), Failed(EINVAL, "cpu=8 goes past the last CPU, which is 7"));
}

TEST_F(Tuning, ThreadsKeepToTheirWritersCpusAndToTheDevicesNode) {
  fabric.node = 1;
  const auto placement = [](u32 writersCpus, const std::string& options) {
    fake::context().cpus = writersCpus;
    const Pair pair = passingPair(options, "bw,count=9," + options);
    fake::context().cpus = 0xff;
    EXPECT_EQ(pair.client["cpus"], pair.server["cpus"]);
    return pair.client["cpus"] + " on " + pair.client["numa"];
  };
  EXPECT_EQ(placement(0xff, ""), "4-7 on 1");
  EXPECT_EQ(placement(0x3c, ""), "4-5 on 1");
  EXPECT_EQ(placement(0x02, ""), "1 on 1");
  EXPECT_EQ(placement(0x02, "cpu=3"), "3 on 1");
  EXPECT_EQ(placement(0xff, "numa=0"), "0-3 on 0");
  EXPECT_EQ(placement(0x3c, "numa=any"), "2-5 on ");
  EXPECT_THAT(refusalOf("bw,numa=2"), Failed(EINVAL, "numa=2 is not one of this host's nodes"));
}

TEST_F(Tuning, WhatIsTooLongForAPageListGoesInLargerPages) {
  for (const char* test : {"bw", "bw,op=read,validate", "bw,op=send,sges=3", "wlat", "rlat"})
    passingPair("", fmt::format("{},size={},count=2", test, 2 * kMiB + 1));
  fabric.deviceAttr.page_size_cap = 4 * kKiB;
  EXPECT_THAT(refusalOf("bw,size=8m"), Failed(EOPNOTSUPP, "max_fast_reg_page_list_len=512"));
}

}  // namespace
}  // namespace krping::test
