// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/command.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "tests/unit/parsed.hpp"

namespace krping::test {
namespace {

using testing::HasSubstr;

struct CommandCase {
  std::string command;
  int error;
  std::string expected;  // settings if it is accepted, else words of the reason
};

void expectAll(std::span<const CommandCase> cases, const std::string& prefix = "") {
  for (const CommandCase& test : cases) {
    SCOPED_TRACE(test.command);
    const Parsed parsed(prefix + test.command);
    EXPECT_EQ(parsed.error, test.error) << parsed.reason;
    if (parsed.error != test.error) continue;
    std::istringstream words(test.expected);
    for (std::string word; words >> word;) {
      if (test.error != 0)
        EXPECT_THAT(parsed.reason, HasSubstr(word));
      else
        EXPECT_THAT(parsed.settings(), HasSubstr(" " + word + " "));
    }
  }
}

const std::string kClient = "client,addr=192.0.2.1,";

TEST(Command, LinesFromUsersScripts) {
  const CommandCase cases[] = {
      {"client,addr=192.0.2.1,port=9999,count=100\n", 0,
       "port=9999 count=100 size=64 test=ping mem_mode=reg"},
      {"client,addr=192.0.2.1,count=25", 0, "count=25 port=7174"},
      {"server,addr=192.0.2.1,port=9999\r\n", 0, "port=9999 role=server"},
      {"server,addr=192.0.2.1,port=9999,verbose,validate,size=65536,wait=30, ", 0, "size=65536"},
      {"size=64,count=1,port=6601,addr=192.0.2.1,server\n", 0, "port=6601"},
      {"server,addr=192.0.2.1,port=20886,verbose,validate,verbose\n", 0, "port=20886"},
      {"client,addr=192.0.2.1,count=1,verbose,local_dma_lkey,mem_mode=fastreg,server_inv\n", 0,
       "mem_mode=reg"},
      {"client, addr = 192.0.2.1, port = 9999, size = 4k\n", 0, "size=4096 port=9999"},
      {"CLIENT,Addr=192.0.2.1,BW,TX-Depth=0x80\n", 0, "test=bw txdepth=128 mem_mode=mr"},
      {"server,addr=192.0.2.1,read-inv,server_invalidate,stag0\n", 0, "role=server"},
      {"client,addr6=2001:db8::1,count=1\n", 0, "addr=2001:db8::1"},
      {"client,addr=2001:db8::1,size=1MiB\n", 0, "size=1048576"},
      {"client,addr=192.0.2.1,fr\n", 0, "test=fr"},
      {"server,addr=192.0.2.1,fr=5,duplex\n", 0, "test=fr"},
      {"server\n", 0, "port=7174"},
      {"server,addr=192.0.2.1,port=70000\n", EINVAL, "port"},
      {"server,addr=192.0.2\n", EINVAL, "addr"},
      {"client,addr=myhost.example\n", EINVAL, "addr"},
      {"client,port=9999\n", EINVAL, "addr"},
      {"client,addr=192.0.2.1,count=-1\n", EINVAL, "count"},
      {"client,addr=192.0.2.1,count=99999999999999999999999\n", EINVAL, "count"},
      {"client,addr=192.0.2.1,size=0\n", EINVAL, "size"},
      {"client,addr=192.0.2.1,size=64x\n", EINVAL, "size"},
      {"client,addr=192.0.2.1,size=\n", EINVAL, "size"},
      {"client,addr=192.0.2.1,valdate\n", EINVAL, "validate"},
      {"client,server,addr=192.0.2.1\n", EINVAL, "server"},
      {"client,addr=192.0.2.1,wlat,bw\n", EINVAL, "wlat"},
      {"client,addr=192.0.2.1,fr=7\n", EINVAL, "fr"},
      {"client,addr=192.0.2.1,mem_mode=mr,server_inv\n", EINVAL, "server_inv"},
      {"addr=192.0.2.1,port=9999\n", EINVAL, "client"},
      {"client,addr=192.0.2.1,fr=5,mem_mode=mr\n", 0, "test=fr mem_mode=mr"},
      {"client,addr=192.0.2.1,fr=1,count=10\n", 0, "test=fr"},
      {"client,addr=192.0.2.1,poll,tx-depth=32\n", 0, "test=ping txdepth=32"},
      {"server,addr=192.0.2.1,dmamr,debug\n", 0, "mem_mode=dma"},
      {"server,addr=192.0.2.1,mem_mode=mw\n", 0, "role=server"},
  };
  expectAll(cases);
  expectAll(cases, "dry_run,");
}

TEST(Command, NumbersAreExactOrRefused) {
  const CommandCase cases[] = {
      {"count=4294967296", 0, "count=4294967296"},
      {"count=9223372036854775807", 0, "count=9223372036854775807"},
      {"count=9223372036854775808", EINVAL, "count 9223372036854775807"},
      {"count=010", EINVAL, "count 010 leading"},
      {"count=0X1f", 0, "count=31"},
      {"count=0x", EINVAL, "count"},
      {"count=+1", EINVAL, "count"},
      {"count=1k", EINVAL, "count"},
      {"count", EINVAL, "count"},
      {"count=1,count=2", 0, "count=2"},
      {"port=0", EINVAL, "port 65535"},
      {"port=65535", 0, "port=65535"},
      {"size=64M", 0, "size=67108864"},
      {"size=4 KiB", 0, "size=4096"},
      {"size=67108865", EINVAL, "size"},
      {"size=4kb", EINVAL, "size KiB"},
      {"size=18014398509481985k", EINVAL, "size"},  // 1k, if it wrapped
      {"duration=2,delay=250us,timeout=3m,wait=1H", 0, "duration=2s delay=250us timeout=180s wait=3600s"},
      {"duration=1.5", EINVAL, "duration whole"},
      {"duration=8761h", EINVAL, "duration"},
      {"timeout=9ms", EINVAL, "timeout 10ms"},
      {"bw,inline=0", 0, "inline=0"},
      {"seed=0xffffffffffffffff", 0, "seed=18446744073709551615"},
      {"validate,validate=off,verbose=YES", 0, "validate=0 verbose=1"},
      {"validate=2", EINVAL, "validate"},
      {"bw,op=atomic", EINVAL, "op write|read|send atomic"},
  };
  expectAll(cases, kClient);
}

TEST(Command, Addresses) {
  const CommandCase cases[] = {
      {"addr=192.0.2.010", EINVAL, "addr leading"},
      {"addr=::ffff:0192.0.2.1", EINVAL, "addr leading"},
      {"addr=2001:0db8::0001", 0, "addr=2001:db8::1"},
      {"addr=[2001:db8::1]", 0, "addr=2001:db8::1"},
      {"addr=[fe80::1%eth0]", 0, "addr=fe80::1%eth0"},
      {"addr=[FE80::1]%Eth0", 0, "addr=fe80::1%Eth0"},
      {"addr=fe80::1%eth0,addr=192.0.2.1", 0, "addr=192.0.2.1"},
      {"addr=fe80::1", EINVAL, "addr %ifname"},
      {"addr=fe80::1%0123456789abcdef", EINVAL, "addr 15"},
      {"addr=192.0.2.1%eth0", EINVAL, "link-local"},
      {"addr=192.0.2.1:9999", EINVAL, "addr"},
      {"addr6=192.0.2.1", EINVAL, "addr6 IPv6"},
      {"addr=192.0.2.1,src_addr=2001:db8::2", EINVAL, "src_addr"},
  };
  expectAll(cases, "client,");
}

TEST(Command, TextAsItIsSaved) {
  using namespace std::string_literals;
  const CommandCase cases[] = {
      {"\xef\xbb\xbfserver,port=9\r\n", 0, "role=server port=9"},
      {"server,port=9\n\0"s, 0, "port=9"},
      {",,server,\n  port=9,\n", 0, "port=9"},
      {"server\nclient", EINVAL, "second command"},
      {"server,port=9\nserver,port=10\n", EINVAL, "second command"},
      {"server,addr=192.0.2.1\0.5"s, EINVAL, "\\x00"},
      {"server port=9", EINVAL, "commas"},
      {"server,\x1b[2J", EINVAL, "\\x1b"},
      {"server,=9", EINVAL, "=9"},
      {" ,\n", EINVAL, "empty"},
      {"server" + std::string(1018, ' '), 0, "role=server"},
      {"server" + std::string(1019, ' '), E2BIG, "1024"},
      {"conform,addr=::1,only=" + std::string(256, 'a'), EINVAL, "only 255"},
  };
  expectAll(cases);
}

TEST(Command, DefaultsFollowTheTest) {
  const CommandCase cases[] = {
      {"", 0, "count=0 txdepth=64 mem_mode=reg delay=0s"},
      {"wlat", 0, "count=1000 mem_mode=mr"},
      {"bw", 0, "count=5000 txdepth=128"},
      {"bw,duration=1", 0, "count=0"},
      {"bw,mem_mode=reg", 0, "mem_mode=reg"},
      {"rtt", 0, "count=0 delay=1s qps=1"},
      {"rtt,count=5,transport=dc", 0, "delay=0s qps=2"},
      {"fr", 0, "fr=3 count=0"},
      {"fr=2", 0, "count=1"},
      {"io", 0, "mem_mode=reg"},
  };
  expectAll(cases, kClient);
}

TEST(Command, Contradictions) {
  const CommandCase cases[] = {
      {"persistent", EINVAL, "persistent"},
      {"conform", EINVAL, "conform client"},
      {"fr=1,bw", EINVAL, "fr bw"},
      {"bw,bw,poll,cq=workqueue", 0, "test=bw cq=workqueue"},
      {"fr=5,txdepth=1", EINVAL, "txdepth 2"},
      {"fr=6,txdepth=2", EINVAL, "txdepth 3"},
      {"fr=6,txdepth=3", 0, "txdepth=3"},
      {"bw,post_list=129", EINVAL, "post_list 128"},
      {"bw,cq_mod=9,txdepth=8", EINVAL, "cq_mod 8"},
      {"bw,threads=3,qps=2", EINVAL, "threads qps"},
      {"server_inv,mem_mode=mw,mw_type=1", EINVAL, "server_inv mw_type"},
      {"server_inv,mem_mode=window", 0, "mem_mode=mw"},
  };
  expectAll(cases, kClient);
  EXPECT_THAT(Parsed("stress").reason, HasSubstr("addr"));
  EXPECT_THAT(Parsed("server,read_inv,mem_mode=mr").reason, HasSubstr("read_inv"));
}

TEST(Command, ThereIsRoomForMoreThan64Settings) {
  using Many = EnumSet<Setting, 200>;
  const auto nth = [](int index) { return static_cast<Setting>(index); };
  Many many{nth(1), nth(64), nth(199)};
  for (int index = 0; index < 200; ++index)
    EXPECT_EQ(many.has(nth(index)), index == 1 || index == 64 || index == 199) << index;
  EXPECT_EQ((many | Many{nth(65)}) - Many{nth(1)}, (Many{nth(64), nth(65), nth(199)}));
  EXPECT_EQ((many & Many{nth(0), nth(199)}), Many{nth(199)});
  many.remove(nth(1));
  EXPECT_FALSE(many.empty());
}

TEST(Descriptors, EachHasANameAndANumberOfItsOwnAndSamplesForEachTest) {
  for (const Workload* workload : workloads()) {
    SCOPED_TRACE(workload->name());
    EXPECT_EQ(findOption(workload->name()), &workload->keyword);
    EXPECT_EQ(findWorkload(workload->keyword.choice), workload);
    u32 takers = workload->solo ? u32{Sample::kAdapters} : 0;  // each adapter has tests of its own for those
    // It ends connections under load, which siw does not always survive. Its tests in the guests allow for
    // that.
    if (workload->uses(Setting::with)) takers |= Sample::kGuests;
    for (const Sample& sample : workload->samples) {
      const Parsed parsed((workload->solo ? "addr=192.0.2.1," : kClient) + sample.client);
      EXPECT_EQ(parsed.reason, "");
      EXPECT_EQ(parsed.config.test, workload->number()) << sample.client;
      takers |= sample.takers;
    }
    EXPECT_EQ(takers, Sample::kFaults | Sample::kAdapters | Sample::kGuests);
  }
}

TEST(Descriptors, NumbersNeverChange) {
  u64 number = 0;
  for (const char* name :
       {"ping", "wlat", "rlat", "slat", "bw", "rtt", "fr", "conform", "stress", "io", "churn", "recover"})
    EXPECT_STREQ(findWorkload(number++)->name(), name);
  EXPECT_EQ(workloads().front()->number(), krping::Test::ping);
}

TEST(Command, UserSpaceDefaultsToLongLivedKeys) {
  const InUserSpace userSpace;
  EXPECT_EQ(Parsed(kClient).config.memMode, MemMode::mr);
  EXPECT_EQ(Parsed(kClient + "server_inv").error, EOPNOTSUPP);
}

TEST(Command, WhatHasNoEffectIsListedAndLeftOut) {
  const Parsed client(kClient + "op=read,duplex,mw_type=1,size=4k,dry_run,seed=7");
  EXPECT_EQ(client.ignored(), "op,duplex,mw_type");
  EXPECT_EQ(client.config.op, Operation::write);
  EXPECT_EQ(client.command(), "client,addr=192.0.2.1,size=4096,seed=7");

  const Parsed server("server,count=5,mem_mode=mw,poll,op=read,seed=7");
  EXPECT_EQ(server.ignored(), "count,mem_mode");
  EXPECT_EQ(server.command(), "server,op=read,cq=direct,seed=7");

  EXPECT_EQ(Parsed("server,tos=8").ignored(), "tos");
  for (const auto& [options, ignored] : {std::pair{"rtt,txdepth=4", "txdepth"},
                                         {"fr=1,txdepth=4,qps=2,threads=2", "txdepth,threads"},
                                         {"fr=3,txdepth=4,qps=2,threads=2", ""},
                                         {"rlat,inline=8,verbose", "inline,verbose"},
                                         {"bw,op=read,inline=8", "inline"},
                                         {"churn,mem_mode=dma,local_dma_lkey", "mem_mode,local_dma_lkey"}})
    EXPECT_EQ(Parsed(kClient + options).ignored(), ignored) << options;
}

}  // namespace
}  // namespace krping::test
