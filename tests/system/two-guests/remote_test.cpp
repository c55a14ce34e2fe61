// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Runs on node1 of two guests: see join-rack.
#include <fmt/core.h>

#include <csignal>

#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

using testing::AllOf;

class TwoHosts : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(getenv("KRPING_PEER"), nullptr) << "make test SUITES=two-hosts runs these";
  }
  void TearDown() override {
    if (getenv("KRPING_PEER") == nullptr) return;
    std::string left;
    EXPECT_TRUE(eventually([&] {
      return (left = shell("cat /proc/krping; ssh node2 'cat /proc/krping; busybox pidof krping; true'"))
          .empty();
    })) << left;
  }
};

TEST_F(TwoHosts, RemoteStartsTheServer) {
  EXPECT_THAT(tool("ping --remote root@node2 -c 3 --validate"), Exits(0, "from 192.0.2.2: seq=3"));
  EXPECT_THAT(tool("rlat fe80::2%net0 --remote node2 -c 3"), Exits(0, "3 iterations"));
  EXPECT_THAT(tool("run --user --remote node2 client,addr=192.0.2.2,bw,count=9"), Exits(0, "iterations=9"));
}

TEST_F(TwoHosts, ADevicesNameIsTheOtherHostsAndDPicksTheSource) {
  EXPECT_THAT(tool("conform rxe0:1 --remote node2 --only basic.send"),
              Exits(0, "--- 192.0.2.2 conform via rxe0"));
  EXPECT_THAT(tool("recover -d net0 --remote node2 --with qp_error --count 1"), Exits(0, "to rxe0 on node2"));
  EXPECT_THAT(tool("conform rxe9 --remote node2"),
              Exits(2, "on node2: no RDMA device or interface is named 'rxe9'"));
  const Ran ran = tool("check net0 --remote node2 -d rxe0 --only connect --json");
  EXPECT_EQ(jq(ran.out, "[.result, .client.addr, .server.addr]"), R"(["pass","192.0.2.1","192.0.2.2"])");
}

TEST_F(TwoHosts, RemoteCleansUpHoweverWeEnd) {
  for (const int signal : {SIGINT, SIGKILL}) {
    Process pinging("krping ping --remote node2 --delay 10ms");
    await("pings", [&] { return pinging.output().contains("seq=") || !pinging.running(); });
    pinging.signal(signal);
    EXPECT_EQ(pinging.wait(), signal == SIGINT ? 0 : -SIGKILL) << pinging.output();
    TearDown();
  }
  // A server that never had its client.
  EXPECT_THAT(tool("ping --remote node2 --src-addr 192.0.2.77"), Exits(1));
}

TEST_F(TwoHosts, EachRepeatGetsAServer) {
  EXPECT_THAT(tool("wlat --remote node2 -c 5 --repeat 2"), Exits(0, "\n2 runs: median lat_p50_ns"));
}

TEST_F(TwoHosts, AWarningOverThereFailsTheRun) {
  Process pinging("krping ping --remote node2 --delay 10ms");
  await("pings", [&] { return pinging.output().contains("seq=") || !pinging.running(); });
  shell("ssh node2 'echo Call Trace: >/dev/kmsg'");
  pinging.signal(SIGINT);
  EXPECT_EQ(pinging.wait(), 1);
  EXPECT_THAT(pinging.output(), testing::HasSubstr("the remote kernel logged \"Call Trace:\""));
}

TEST_F(TwoHosts, RemoteSaysWhatWentWrongOverThere) {
  EXPECT_THAT(tool("ping --remote node2 --remote-path /no/krping"),
              AllOf(Exits(1, "node2"), Exits(1, "/no/krping")));
  EXPECT_THAT(tool("ping 192.0.2.1 --remote node2"), Exits(1, "the server: "));
  EXPECT_THAT(tool("ping --remote node2 --ssh 'ssh -p 9'"), Exits(1, "Connection refused"));
}

TEST_F(TwoHosts, SudoMakesAnotherLoginRoot) {
  const std::string ping = "ping -c 1 --remote admin@node2";
  const std::string sudo = " --remote-path 'sudo krping'";
  EXPECT_THAT(tool(ping), Exits(1, sudo.substr(1)));
  EXPECT_THAT(tool(ping + sudo), Exits(0, "seq=1"));

  shell("ssh node2 'sed -i s/NOPASSWD:// /etc/sudoers.d/admin'");
  EXPECT_THAT(tool(ping + sudo), Exits(1, "a password is required"));
}

TEST_F(TwoHosts, AnAliasOfSshsNeedsNoAddress) {
  const std::string config = scratchFile("config", R"(Host far
      HostName node2
      StdinNull yes
      RemoteCommand tmux attach
      StrictHostKeyChecking accept-new)");
  EXPECT_THAT(tool(fmt::format("ping -c 1 --remote root@far --ssh 'ssh -F {}'", config)),
              Exits(0, "from 192.0.2.2: seq=1"));
}

TEST_F(TwoHosts, TheClientMayHaveDashN) {
  for (const char* client : {"ssh -n", "/usr/bin/ssh -4nq", "env -u X ssh -o StdinNull=yes"})
    EXPECT_THAT(tool(fmt::format("ping -c 1 --remote node2 --ssh '{}'", client)), Exits(0, "seq=1"))
        << client;
  const std::string wrapper = scratchFile("wrapper", R"(exec ssh -n "$@")");
  EXPECT_THAT(tool(fmt::format("ping -c 1 --remote node2 --ssh 'sh {}'", wrapper)),
              Exits(1, "standard input"));
}

TEST_F(TwoHosts, AHostKeyThatIsUnknownOrAnotherIsNamed) {
  const auto knowing = [](const std::string& keys) {
    return tool("ping --remote node2 --ssh 'ssh -F none -oUserKnownHostsFile=" + scratchFile("known", keys) +
                "'");
  };
  EXPECT_THAT(knowing(""), Exits(1, "ssh does not know its host key yet; run `ssh -F none"));
  EXPECT_THAT(knowing("node2 " + shell("cat $KRPING_OUT/key.pub")), Exits(1, "its host key is not the one"));
}

TEST_F(TwoHosts, RemoteArgumentsStayText) {
  shell(R"(ssh node2 'ln -s /usr/bin/krping "/run/it'\''s \$(my) krping"')");
  EXPECT_THAT(tool(R"(ping --remote node2 -c 1 --remote-path "/run/it's \$(my) krping")"), Exits(0));
  EXPECT_THAT(tool("conform --remote node2 --only '$(true);x' --dry-run"), Exits(0, "only=$(true);x"));
}

TEST_F(TwoHosts, CheckClimbsBetweenThem) {
  const Ran ran = tool("check --remote node2 --repeat 1 --json");
  EXPECT_THAT(ran, Exits(0));
  EXPECT_EQ(jq(ran.out, "[.client.host, .server.host, .server.device]"), R"(["node1","node2","rxe0"])");
  EXPECT_EQ(jq(ran.out, R"([.cases[] | select(.name | endswith("suite")) | .name])"),
            R"(["suite","server:suite"])");
}

TEST_F(TwoHosts, RowsTravelToTheOtherHost) {
  const std::string rows = scratchFile("rows", "rxe * basic.read * xfail stale\n");
  const Ran ran = tool("check --remote node2 --only basic.read --strict --json --expect " + rows);
  EXPECT_EQ(ran.status, 1);
  const std::string remote = R"(.cases[] | select(.name == "server:basic.read"))";
  EXPECT_EQ(jq(ran.out, remote + ".code"), "passed");
  const std::string line = jq(ran.out, remote + ".reproduce");
  EXPECT_THAT(runShell(line), AllOf(Exits(1, "symptom=passed"), Exits(1, "addr=192.0.2.2"))) << line;
}

// The recipe is taken from the manual, so that the two cannot differ.
TEST_F(TwoHosts, TheManualsRackRecipeGivesAMatrix) {
  const std::string recipe = shell("sed -n '/^```sh$/,/^```$/{/^```/!p}' Documentation/tool.md");
  ASSERT_THAT(recipe, testing::StartsWith("rack='node[1-8]'"));
  const std::string script = scratchFile("recipe", "rack='node[1-2]'" + recipe.substr(recipe.find('\n')));
  ASSERT_THAT(runShell(fmt::format("cd {} && HOME=/run/home PATH=/usr/bin bash -e {}", scratch(""), script)),
              Exits(0));

  const std::string page = readFile(scratch("rack.html"));
  const auto cell = [&](const char* from, int to) {
    return xpath(page, fmt::format("string(//table[@id='matrix']/tr[th='{}']/td[{}])", from, to));
  };
  EXPECT_EQ(xpath(page, "string(//table[@id='matrix']/tr[1])"), "From \\ tonode1node2");
  EXPECT_THAT(cell("node1", 2), testing::MatchesRegex("pass: bw .*B/s"));
  EXPECT_THAT(cell("node2", 1), testing::MatchesRegex("pass: bw .*B/s"));
  EXPECT_EQ(cell("node1", 1), "");
}

}  // namespace
}  // namespace krping::test
