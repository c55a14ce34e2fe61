// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Named runs under /sys/kernel/config/krping.
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>

#include "harness/named.hpp"
#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Configfs = SystemTest;

TEST_F(Configfs, EveryFeatureIsAnAttribute) {
  const Named named("fresh");
  std::istringstream features(readFile(kConfigfs + "features"));
  std::string values;
  for (std::string name; features >> name;) values += fmt::format("{}={} ", name, named[name]);
  for (const char* expected :
       {"server=0 ", " addr= ", " port=7174 ", " ping=1 ", " fr=0 ", " mem_mode=reg ", " dry_run=0 "})
    EXPECT_THAT(values, HasSubstr(expected));
  EXPECT_EQ(named["state"], "idle");
  EXPECT_EQ(named["run"], "0");
  EXPECT_EQ(named["report"], "");
}

TEST_F(Configfs, AttributesAndCommandAreOneAndTheSame) {
  const Named named("draft");
  EXPECT_EQ(named.set("size", " 4K\r"), 0);
  EXPECT_EQ(named.set("command", "client,addr=192.0.2.9,fr=5,op=read"), 0);
  EXPECT_EQ(named["command"], "client,addr=192.0.2.9,fr=5,size=4096");
  EXPECT_EQ(named.set("bw", "1"), 0);
  EXPECT_EQ(named.set("command", "poll"), 0);
  EXPECT_EQ(named["command"], "client,addr=192.0.2.9,bw,op=read,size=4096,cq=direct");
  EXPECT_EQ(named["fr"] + named["poll"] + named["txdepth"], "01128");
  EXPECT_EQ(named.set("bw", "0"), 0);
  EXPECT_EQ(named["ping"], "1");
  EXPECT_EQ(named.set("command", "server"), 0);
  EXPECT_EQ(named["command"], "server,size=4096");
  EXPECT_EQ(named.set("size", ""), 0);
  EXPECT_EQ(named["command"], "server");
}

TEST_F(Configfs, ARefusedWriteChangesNothing) {
  const Named named("refused");
  EXPECT_EQ(named.set("port", "70000"), EINVAL);
  EXPECT_EQ(named.set("size", "64,dmamr"), EINVAL);
  EXPECT_EQ(named.set("only", "x,dmamr"), EINVAL);
  EXPECT_EQ(named.set("command", "server,port=9,valdate"), EINVAL);
  EXPECT_EQ(named.set("run", "10"), EINVAL);
  EXPECT_EQ(named["command"] + named["state"], "idle");
  EXPECT_THAT(log(), HasSubstr("validate"));

  EXPECT_EQ(named.set("client", "1"), 0);
  EXPECT_EQ(named.set("run", "1"), EINVAL);
  EXPECT_THAT(named.report()["reason"], HasSubstr("addr"));
}

TEST_F(Configfs, RunsInTheBackgroundAndAgain) {
  const Named serving("server", server("persistent"));
  serving.awaitState("listening");
  const Named pinging("client", client("count=5,validate"));
  pinging.awaitState("done");
  EXPECT_THAT(pinging.report(), AllOf(Passed(), Reports("iterations", "5")));
  EXPECT_EQ(pinging.set("count", "6"), 0);
  EXPECT_EQ(pinging.set("run", "1"), 0);
  pinging.awaitState("done");
  EXPECT_THAT(pinging.report(), AllOf(Passed(), Reports("iterations", "6")));
}

TEST_F(Configfs, TheReportIsLiveAndOptionsAreBusyUntilItStops) {
  Job serving = listen(server());
  const Named pinging("client", client());
  awaitTraffic();
  EXPECT_EQ(pinging["state"] + pinging["run"], "running1");
  const uint64_t before = pinging.report().number("iterations");
  EXPECT_TRUE(eventually([&] { return pinging.report().number("iterations") > before; }));
  for (const char* name : {"count", "command", "run"}) EXPECT_EQ(pinging.set(name, "1"), EBUSY) << name;

  EXPECT_EQ(pinging.set("run", "0"), 0);
  EXPECT_EQ(pinging["state"], "done");
  EXPECT_THAT(pinging.report(), Reports("result", "stopped"));
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Configfs, RmdirStopsARunAndRmmodWaitsItsTurn) {
  const Named serving("server", server());
  serving.awaitState("listening");
  const Named pinging("client", client());
  awaitTraffic();
  Process reading("while cat " + kConfigfs + "client/report >/dev/null; do :; done");
  EXPECT_NE(Process("rmmod rdma_krping").wait(), 0);
  EXPECT_EQ(pinging["state"], "running");

  EXPECT_EQ(pinging.remove(), 0);
  serving.awaitState("done");
  EXPECT_THAT(serving.report(), Passed());
  EXPECT_EQ(serving.remove(), 0);
  EXPECT_THAT(rows(), testing::IsEmpty());
  reading.wait();
  execute("rmmod rdma_krping");
  EXPECT_NE(access(kConfigfs.c_str(), F_OK), 0);
}

TEST_F(Configfs, StartingTakesTheSamePrivilegeAsProcfs) {
  const Named named("unprivileged");
  EXPECT_EQ(named.set("command", server()), 0);
  EXPECT_NE(
      Process("setpriv --bounding-set -net_admin bash -c 'echo 1 >" + kConfigfs + "unprivileged/run'").wait(),
      0);
  EXPECT_THAT(named.report()["reason"], HasSubstr("CAP_NET_ADMIN"));
}

TEST_F(Configfs, HoldsAWholeKtapDocument) {
  const Named suite("suite", "conform,only=windows+basic+srq,addr=" + guest::addr());
  suite.awaitState("done");
  const std::string report = suite["report"];
  EXPECT_GT(report.size(), 4096U);
  const int planned = std::stoi(report.substr(report.find("\n1..") + 4));
  EXPECT_THAT(report, HasSubstr(fmt::format("\nok {} ", planned)));
}

TEST_F(Configfs, ExpectTakesAFileAndABadRowRefusesTheStart) {
  const Named suite("suite");
  const std::string padding(9000, '\n');
  ASSERT_EQ(suite.set("command", "conform,only=keys.next,addr=" + guest::addr()), 0);
  ASSERT_EQ(suite.set("expect", padding + "* * keys.next.source * skip not today\r"), 0);
  EXPECT_THAT(suite["expect"], HasSubstr("not today"));
  EXPECT_EQ(suite.set("run", "1"), 0);
  suite.awaitState("done");
  EXPECT_THAT(suite["report"], HasSubstr(" keys.next.source # SKIP not today"));

  ASSERT_EQ(suite.set("expect", padding + "* * keys"), 0);
  EXPECT_EQ(suite.set("run", "1"), EINVAL);
  EXPECT_THAT(suite.report()["reason"], HasSubstr("line 9001: "));
  EXPECT_EQ(suite.set("expect", std::string(300000, '#')), EFBIG);
}

TEST_F(Configfs, NoPieceOfALongerCommandIsTaken) {
  const Named named("long");
  EXPECT_EQ(named.set("command", "server,port=1"), 0);
  for (const size_t length : {1024, 1600, 5000}) {
    Process writer(fmt::format("echo {:,<{}} port=3 >{}long/command", "port=2", length, kConfigfs));
    EXPECT_NE(writer.wait(), 0);
    EXPECT_THAT(writer.output(), HasSubstr("Argument list too long"));
    EXPECT_EQ(named["command"], "server,port=1");
  }
}

}  // namespace
}  // namespace krping::test
