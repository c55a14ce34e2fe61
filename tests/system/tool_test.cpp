// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The krping program, on the module and on rdma-core.
#include "harness/tool.hpp"

#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using testing::ContainsRegex;

class Tool : public SystemTest {
 protected:
  std::string target() const { return fmt::format(" {} --port {} ", guest::addr(), port); }

  Process serve(const std::string& flags) const {
    Process serving("krping server" + target() + flags);
    guest::awaitListener(port);
    return serving;
  }

  static void awaitOutput(Process& process, const std::string& words) {
    await(words, [&] { return process.output().contains(words) || !process.running(); });
  }
};

TEST_F(Tool, EveryTestRunsInAllFourPairings) {
  for (const std::string serverSide : {"", "--user"}) {
    Process serving = serve("--persistent " + serverSide);
    for (const char* clientSide : {"", "--user"}) {
      std::string reports;
      for (const char* test : {"ping --validate", "wlat", "rlat", "slat", "rtt", "bw --op read --size 4k"}) {
        const Ran ran = tool(fmt::format("{} {} --count 20 --json {}", test, target(), clientSide));
        EXPECT_THAT(ran, Exits(0)) << test << ", client " << clientSide << ", server " << serverSide;
        reports += ran.out;
      }
      EXPECT_EQ(jq(reports, "[., inputs | [.result, .iterations]] | unique"), R"([["pass",20]])");
    }
    serving.signal(SIGTERM);
    EXPECT_EQ(serving.wait(), 0) << serving.output();
  }
}

TEST_F(Tool, RunPrintsTheReport) {
  Job serving = listen(server());
  const Ran ran = tool("run " + client("count=7"));
  EXPECT_THAT((Outcome{ran.status, ran.out}), AllOf(Passed(), Reports("iterations", "7")));
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Tool, ExitStatusAndJsonAgree) {
  const auto verdict = [](const std::string& arguments) {
    const Ran ran = tool("run --json " + arguments);
    return fmt::format("{} {}", ran.status, jq(ran.out, "[.result, (.reason | type)]"));
  };
  EXPECT_EQ(verdict("server,dry_run"), R"(0 ["pass","null"])");
  EXPECT_EQ(verdict(client("count=1")), R"(1 ["fail","string"])");
  EXPECT_EQ(verdict("--user " + client("count=1")), R"(1 ["fail","string"])");
  EXPECT_EQ(verdict("'server,si\"ze\\'"), R"(2 ["fail","string"])");
  Job serving = listen(server("persistent"));
  EXPECT_EQ(verdict("--user " + client("fr=1")), R"(4 ["skip","string"])");
  EXPECT_EQ(verdict(client("rtt,transport=dc")), R"(4 ["skip","string"])");
}

TEST_F(Tool, PingPrintsAsPingDoes) {
  shell(fmt::format("echo {} some-host >>/etc/hosts", guest::addr()));
  Job serving = listen(server("persistent"));
  for (const char* test : {"ping", "rtt", "ping --user"}) {
    const Ran ran = tool(fmt::format("{} some-host -p {} -c 3", test, port));
    EXPECT_THAT(ran, Exits(0));
    EXPECT_THAT(ran.out,
                ContainsRegex("\n(64 bytes from " + guest::addr() + ": seq=[123] time=[0-9.]+ .?s\n){3}---"));
    EXPECT_THAT(ran.out, ContainsRegex("rtt min/avg/max = [0-9.]+/[0-9.]+/[0-9.]+ us\n$"));
  }
}

TEST_F(Tool, InterruptPrintsTheFiguresSoFar) {
  for (const std::string where : {"", "--user"}) {
    Process serving = serve("");
    Process pinging("krping ping" + target() + "--delay 10ms " + where);
    awaitOutput(pinging, "seq=2 ");
    pinging.signal(SIGINT);
    EXPECT_EQ(pinging.wait(), 0);
    EXPECT_THAT(pinging.output(), AllOf(HasSubstr("stopped"), HasSubstr("min/avg/max")));
    EXPECT_EQ(serving.wait(), 0) << serving.output();
  }
}

TEST_F(Tool, ARunThatIsCutShortHasNotPassed) {
  Job serving = listen(server());
  Process pinging("krping ping" + target() + "--delay 10ms --count 100000");
  awaitOutput(pinging, "seq=2 ");
  pinging.signal(SIGINT);
  EXPECT_EQ(pinging.wait(), 1);
}

TEST_F(Tool, KillingItEndsItsRun) {
  Process serving = serve("");
  serving.signal(SIGKILL);
  EXPECT_TRUE(eventually([] { return rows().empty(); }));
}

TEST_F(Tool, TakesRpingsCommandLine) {
  const guest::SiwGrace grace;
  const std::string both = fmt::format(" -a {} -p {} -C 3 -S 100 -vV", guest::addr(), port);
  Process theirServer("rping -s" + both);
  guest::awaitListener(port);
  EXPECT_THAT(tool("-c -D 1 -I " + guest::addr() + both), Exits(0, "rdma-ping-2: "));
  EXPECT_EQ(theirServer.wait(), 0);

  Process ourServer("krping --user -s" + both);
  guest::awaitListener(port);
  EXPECT_THAT(runShell("rping -c" + both), Exits(0));
  EXPECT_EQ(ourServer.wait(), 0);
  EXPECT_THAT(ourServer.output(), HasSubstr("rdma-ping-2: "));
}

TEST_F(Tool, WithoutASubcommandDAndQAreRpings) {
  Job serving = listen(server());
  EXPECT_THAT(
      jq(tool(fmt::format("-c -d -q -C 1 -a {}:{} --json", guest::addr(), port)).out, "[.result, .command]"),
      AllOf(HasSubstr("pass"), HasSubstr(",manual_qp"), HasSubstr(",debug")));
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Tool, LoadsTheModuleOnlyIfItNeedsIt) {
  execute("rmmod rdma_krping");
  EXPECT_THAT(runShell("krping run --user server,dry_run && test ! -e /proc/krping"), Exits(0));
  EXPECT_THAT(runShell("krping run server,dry_run && test -e /proc/krping"), Exits(0));
}

TEST_F(Tool, WithoutRootItSuggestsUserSpace) {
  const std::string asNobody =
      "cp \"$BUILD/krping\" /run/ && chmod a+rw /dev/infiniband/* && "
      "setpriv --reuid 65534 --regid 65534 --clear-groups /run/krping ping" +
      target();
  EXPECT_THAT(runShell(asNobody), Exits(1, "--user"));
  Job serving = listen(server());
  const Ran ran = runShell("echo 1 >/proc/sys/kernel/dmesg_restrict && " + asNobody + "-c 1 --user");
  EXPECT_THAT(ran, Exits(0, "seq=1"));
  EXPECT_THAT(ran.out, Not(HasSubstr("kmsg")));
  EXPECT_THAT(ran.err, HasSubstr("cannot read /dev/kmsg"));
}

TEST_F(Tool, DevicesListsTheGuests) {
  EXPECT_EQ(jq(tool("devices --json").out, ".[] | [.device, .state, .netdev, .mtu, .driver] | join(\" \")"),
            fmt::format("{} ACTIVE {} {} {}", guest::device(), guest::setting("NETDEV"),
                        guest::setting("MTU"), guest::isSiw() ? "siw" : "rdma_rxe"));
  EXPECT_THAT(tool("devices"), Exits(0, guest::addr6()));
}

TEST_F(Tool, OnlyATerminalGetsColourAndAHistogram) {
  Job serving = listen(server("persistent"));
  const std::string line = "krping rlat" + target() + "-c 50";
  EXPECT_THAT(onTerminal(line).out, AllOf(HasSubstr("\033[32mpass"), HasSubstr("|#")));
  EXPECT_THAT(onTerminal("NO_COLOR=1 " + line).out, AllOf(Not(HasSubstr("\033[3")), HasSubstr("|#")));
  const Ran piped = runShell(line);
  EXPECT_THAT(piped.out + piped.err, AllOf(HasSubstr(": pass"), Not(ContainsRegex("[\033\r#]"))));
  EXPECT_THAT(onTerminal("krping sweep rlat" + target() + "--sizes 1,2 -c 5 --repeat 1").out,
              HasSubstr(".]  50%"));
}

TEST_F(Tool, IntervalPrintsALineForEachPeriod) {
  Job serving = listen(server());
  Process running("krping bw" + target() + "--count 0 --interval 100ms");
  await("two lines", [&] {
    return testing::Value(running.output(), ContainsRegex("( s  [0-9]+ iterations .*B/s\n.*){2}"));
  });
  running.signal(SIGINT);
  EXPECT_EQ(running.wait(), 0) << running.output();
}

TEST_F(Tool, RepeatGivesSamplesAndNeedsAServerThatStays) {
  const std::string line = "bw" + target() + "-c 20 --repeat 3 ";
  Job once = listen(server());
  EXPECT_THAT(tool(line), Exits(1, "--repeat needs a persistent server"));
  EXPECT_THAT(once.wait(), Passed());

  Job serving = listen(server("persistent"));
  const std::string saved = scratch("repeated.json");
  EXPECT_THAT(tool(line + "--save " + saved), Exits(0, "\n3 runs: median bytes_per_sec "));
  EXPECT_EQ(jq(readFile(saved), ".cases[].figures.iterations"), "[20,20,20]");
  const Ran compared =
      tool("compare --threshold 1e9 " + saved + " " + scratchFile("printed.json", tool(line + "--json").out));
  EXPECT_THAT(compared, Exits(0, "(1 cases and 1 figures compared)"));
}

TEST_F(Tool, OnlyDebugLogsTheNamesOfCases) {
  for (const std::string where : {"", " --user"}) {
    const std::string line = "conform --only data.short.send " + guest::addr() + where;
    EXPECT_THAT(tool(line + " --verbose").out, AllOf(HasSubstr(": conform, port"), Not(HasSubstr("case="))));
    EXPECT_THAT(tool(line + " --debug"), Exits(0, ": case=data.short.send\n"));
  }
}

TEST_F(Tool, SweepStartsALocalServerItself) {
  const std::string saved = scratch("sweep.json");
  const Ran table = tool("sweep bw" + target() + "--sizes 1k..3k,64 --count 30 --repeat 2 --save " + saved);
  EXPECT_THAT(table, Exits(0));
  EXPECT_THAT(table.out, ContainsRegex("\n +64 +30 .*\n +1024 +30 .*\n +2048 +30 .*\n +3072 +30 "));
  EXPECT_EQ(jq(readFile(saved), ".cases[3] | [.name, .figures.iterations, (.command | test(\"size=3072\"))]"),
            R"(["size=3k",[30,30],true])");
  EXPECT_THAT(tool("report " + saved), Exits(0, "Bandwidth against size"));
}

TEST_F(Tool, SweepGoesOverTwoAxesAndHoldsEachPointToItsFloor) {
  const std::string saved = scratch("axes.json");
  const std::string line = "sweep bw" + target() + "--op write,read --sizes 64,1k -c 10 --repeat 1 ";
  const Ran table = tool(line + "--report-gbits --min-rate 1 --save " + saved);
  EXPECT_THAT(table, Exits(0));
  EXPECT_THAT(table.out, ContainsRegex("\n# bw,op=read .*\n +size +iterations +Gb/s +MB/s .*\n +64 +10 "));
  EXPECT_EQ(
      xpath(tool("report " + saved).out, "//figure[h3='Bandwidth against size']/figcaption/span/text()"),
      "bw,op=write\nbw,op=read");

  const Ran missed = tool(line + "--user --min-bandwidth 9Tb/s --json");
  EXPECT_EQ(missed.status, 1);
  EXPECT_EQ(jq(missed.out, "[.cases[] | [.code, .figures.iterations]] | unique"), R"([["floor",[10]]])");
}

TEST_F(Tool, AStreamsSummarySaysWhatItWas) {
  Job serving = listen(server());
  const Ran ran = tool("bw" + target() + "--op read -s 4k --txdepth 8 --qps 2 -c 20 --min-bandwidth 9Tb/s");
  EXPECT_THAT(ran,
              AllOf(Exits(1, "under --min-bandwidth"), Exits(1, "op read, size 4096, depth 8, 2 QPs\n")));
  EXPECT_THAT(ran.out, AllOf(ContainsRegex("B/s \\([0-9.]+ Gb/s\\)\n"), Not(HasSubstr("latency"))));
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Tool, ShowsTheEnginesDirectionsCostsAndCpus) {
  Job serving = listen(server("persistent"));
  for (const std::string where : {"", "--user"}) {
    const Ran ran = runShell("taskset -c 1 krping bw" + target() + "--duplex -s 1k -c 200 " + where);
    EXPECT_THAT(ran, AllOf(Exits(0, "\n  the sum "), Exits(0, "cpus 1"), Exits(0, " at the peer\n")))
        << where;
  }
  const std::string saved = scratch("paced.json");
  EXPECT_THAT(
      tool("sweep bw" + target() + "--rate 500,1000 -c 20 --repeat 1 --max-latency 1000s --save " + saved),
      Exits(0, "p50[us]"));
  EXPECT_THAT(tool("report " + saved),
              AllOf(Exits(0, "Latency against rate"), Exits(0, "CPU time against rate")));
  if (guest::isSiw()) return;
  EXPECT_EQ(jq(tool("sweep bw" + target() + "--op send --over transport -s 256 -c 20 --repeat 1 --json").out,
               "[.cases[] | [.label, .result, (.figures.lost_msgs | length)]]"),
            R"([["rc","pass",0],["dc","skip",0],["ud","pass",1]])");
}

TEST_F(Tool, ItsThreadsKeepTheAffinityOfTaskset) {
  for (const std::string where : {"", "--user"}) {
    Process serving("exec taskset -c 1 krping server" + target() + where);
    awaitOutput(serving, "Listening");
    EXPECT_EQ(shell("for pid in $(pidof krping); do grep -h Cpus_allowed_list /proc/$pid/task/*/status; done "
                    "| sort -u"),
              "Cpus_allowed_list:\t1\n");
    serving.signal(SIGTERM);
    serving.wait();
  }
}

TEST_F(Tool, SweepUsesAServerThatIsThereAndShowsWhatItRefuses) {
  Job serving = listen(server("persistent,size=100"));
  const Ran csv = tool("sweep slat" + target() + "--sizes 100,101 -c 5 --repeat 1 --format csv");
  EXPECT_EQ(csv.status, 1);
  EXPECT_THAT(csv.out, ContainsRegex("^test,device,size,result,iterations,.*\nslat,[a-z0]+,100,pass,5,.*\n"
                                     "slat,[a-z0]+,101,fail,+\".*size=100.*\"\n$"));
  EXPECT_EQ(jq(tool("sweep bw" + target() + "--qp-counts 1,2 -c 8 --repeat 1 --json").out,
               "[.cases[] | .name, .result]"),
            R"(["qps=1","pass","qps=2","pass"])");
}

}  // namespace
}  // namespace krping::test
