// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping check` on the guest's own device.
#include "harness/system_test.hpp"
#include "harness/tool.hpp"

namespace krping::test {
namespace {

using Check = SystemTest;

TEST_F(Check, PassesEveryRungOnAStockDriver) {
  const std::string saved = scratch("check.json");
  const Job inTheWay = listen("server,port=7174");
  const Ran junit = tool("check " + guest::addr() + " --repeat 1 --format junit --save " + saved);
  EXPECT_THAT(junit, Exits(0));
  validateJunit(junit.out);
  EXPECT_EQ(xpath(junit.out, "count(//testsuite[@tests > @skipped])"), "11");

  const std::string json = readFile(saved);
  EXPECT_EQ(jq(json, "[.version, .client.device, .client.mtu, .client.kernel] | join(\" \")") + "\n",
            fmt::format("1 {} {} {}", guest::device(), guest::setting("MTU"), shell("uname -r")));
  EXPECT_EQ(jq(json, "[.cases[].figures.lat_p50_ns[0] | select(. > 0)] | length >= 6"), "true");
  EXPECT_THAT(json, Not(HasSubstr("mem_mode=dma")));
  // Both drivers have known faults.
  EXPECT_EQ(xpath(junit.out, "count(//skipped[@type='xfail'][contains(., 'found')]) > 0"), "true");
  EXPECT_EQ(xpath(junit.out, "/testsuites/@tests - sum(//testsuite/@skipped)"),
            jq(json, R"([.cases[] | select(.result == "pass" and .expected == null)] | length)"));
  EXPECT_EQ(jq(json, "has(\"running\") | not"), "true");
  EXPECT_THAT(tool("compare " + saved + " " + saved), Exits(0, "no regression"));
}

TEST_F(Check, PassesItsOptionsToEveryStepThatTakesThem) {
  const Ran ran = tool(
      "check $KRPING_ADDR --json --poll --mem-mode dma --seed 5 --only "
      "connect,ping,basic.read,memory/reg,fr=1,stress.send");
  EXPECT_THAT(ran, Exits(0));
  const auto stepsWith = [&](const char* option) {
    return jq(
        ran.out,
        fmt::format(
            R"([.cases[] | select(.result == "pass" and (.command // "" | contains("{}"))).name] | join(" "))",
            option));
  };
  EXPECT_EQ(stepsWith("cq=direct"), "send one suite reg fr=1 seed=5");
  EXPECT_EQ(stepsWith("seed=5"), "send one suite reg fr=1 seed=5");
  EXPECT_EQ(stepsWith("mem_mode=dma"), "one suite fr=1 seed=5");
  EXPECT_EQ(stepsWith("local_dma_lkey,"), "send");
  EXPECT_EQ(stepsWith("inline=0"), "send");
}

TEST_F(Check, ThoroughReachesConform) {
  const std::string check = "check $KRPING_ADDR --only basic.send --json";
  const char* const command = R"(.cases[] | select(.name == "suite").command)";
  EXPECT_THAT(jq(tool(check).out, command), Not(HasSubstr("thorough")));
  EXPECT_THAT(jq(tool(check + " --thorough").out, command), HasSubstr(",thorough"));
}

TEST_F(Check, SaysWhatIsWrongWithTheDevice) {
  EXPECT_THAT(tool("check 192.0.2.99"), Exits(1, "--remote"));
  guest::deleteDevice();
  const Ran ran = tool("check " + guest::addr());
  EXPECT_THAT(ran, AllOf(Exits(1, "no RDMA device is bound to " + guest::setting("NETDEV")),
                         Exits(1, "first at rung device")));
  EXPECT_THAT(ran.out, testing::ContainsRegex("skip +bandwidth +needs rung device"));
}

TEST_F(Check, ItsLineReproducesAFailure) {
  Job inTheWay = listen(server());
  const Ran ran = tool(fmt::format("check {} --port {} --json", guest::addr(), port));
  EXPECT_EQ(jq(ran.out, "[.cases[] | select(.result == \"fail\") | .group]"), R"(["connect"])");
  inTheWay.stop();
  const std::string line = jq(ran.out, ".cases[1].reproduce");
  EXPECT_THAT(runShell(line + " && wait $!"), Exits(0)) << line;
}

// One that the guest itself does not take for an alarm.
TEST_F(Check, AKernelWarningFailsItsRung) {
  Process warning("while echo 'Call Trace:' >/dev/kmsg; do sleep 0.002; done");
  Process checking("krping check --repeat 1 " + guest::addr());
  await("a rung to fail", [&] { return checking.output().contains("Reproduce") || !checking.running(); });
  checking.signal(SIGINT);
  EXPECT_EQ(checking.wait(), 1);
  EXPECT_THAT(checking.output(), HasSubstr("the kernel logged \"Call Trace:\""));
}

TEST_F(Check, TestingNothingIsNotGreen) {
  const std::string usersCases = "check $KRPING_ADDR --only 'windows.*' --format ";
  const Ran junit = tool(usersCases + "junit");
  EXPECT_EQ(junit.status, 4);
  EXPECT_THAT(xpath(junit.out, "string(/testsuites[@failures=1]//failure/@message)"),
              HasSubstr("nothing could be tested"));
  EXPECT_THAT(tool(usersCases + "ktap"), Exits(4, "\nnot ok 3 check\n"));
}

TEST_F(Check, AKillLeavesTheResultsSoFarAndTheRunningCase) {
  const std::string saved = scratchFile("killed.json", "");
  Process checking("krping check " + guest::addr() + " --save " + saved);
  await("a conformance case",
        [&] { return readFile(saved).contains("\"data.short.send\"") || !checking.running(); });
  checking.signal(SIGKILL);
  checking.wait();
  EXPECT_EQ(jq(readFile(saved),
               R"(.cases[-1] as $last | [.result, $last.result, .running == "conform/" + $last.name,
                                    ($last.name | contains(".")), .cases[1].result])"),
            R"(["stopped","stopped",true,true,"pass"])");
  EXPECT_THAT(tool("report " + saved), Exits(0, "1 stopped"));
}

// The first drafts are within the limit, and the last is not.
TEST_F(Check, AFailedSaveBringsBackTheOldFile) {
  Job inTheWay = listen(server());
  const std::string saved = scratchFile("kept.json", "old");
  EXPECT_THAT(runShell(fmt::format("ulimit -f 3; krping check {} --port {} --save {} >/dev/null",
                                   guest::addr(), port, saved)),
              AllOf(Exits(2, "File too large"), Not(Exits(2, "so far"))));
  EXPECT_EQ(shell("cat " + saved + "*"), "old");
}

TEST_F(Check, StoppedIsNotPassed) {
  Process checking("krping check " + guest::addr());
  await("the first rungs", [&] { return checking.output().contains(" connect ") || !checking.running(); });
  checking.signal(SIGTERM);
  EXPECT_EQ(checking.wait(), 1);
  EXPECT_THAT(checking.output(), HasSubstr("krping check: stopped"));
}

}  // namespace
}  // namespace krping::test
