// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping recover` disturbs the host, on a PCI network card, and leaves it as it was.
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class Disturbance : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    guest::imitate("survives_lost_route");
    shell("ip route add 10.1.0.0/16 via 192.0.2.7; ip route add 2001:db9::/64 via 2001:db8::7");
    before_ = network();
  }
  void TearDown() override {
    guest::plant("none");
    EXPECT_EQ(network(), before_);
    shell("ip route delete 10.1.0.0/16; ip route delete 2001:db9::/64");
    guest::imitate("none");
    SystemTest::TearDown();
  }

  static std::string network() {
    return shell(
        "{ ip -brief address; ip route; ip -6 route; ip -brief link; cat /sys/class/net/net0/mtu; "
        "ls /sys/class/infiniband; } | tr -s ' ' '\\n' | sort");
  }
  static Ran recover(const std::string& flags) {
    return tool(fmt::format("recover {} {}", guest::addr(), flags));
  }

 private:
  std::string before_;
};

TEST_F(Disturbance, TrafficResumesAfterEachAndTheTimeIsSaved) {
  const std::string saved = scratch("recovered.json");
  EXPECT_THAT(
      recover("--with link,address,mtu,device,rebind,reset --run 'touch /run/disturbed' --save " + saved),
      Exits(0, "rebind: recovered in "));
  EXPECT_EQ(jq(readFile(saved), "[.cases[] | select(.figures.recover_avg_ns[0] > 0).name] | join(\" \")"),
            "run mtu device rebind reset address link");
  shell("rm /run/disturbed");
}

TEST_F(Disturbance, TheKnownFaultOfALinkThatGoesDownShows) {
  guest::imitate("none");
  // Long enough for the card to train its link.
  EXPECT_THAT(recover("--with link --wait 6"), Exits(0, "XFAIL"));
}

TEST_F(Disturbance, ACommandThatFailsOrLeavesThePortDeadIsNoPass) {
  EXPECT_THAT(recover("--run 'exit 3'"), Exits(1, "status 3"));
  EXPECT_THAT(recover("--wait 2 --run 'rdma link delete rxe0'"),
              Exits(1, "expected the port to be up again"));
  guest::restore();
}

TEST_F(Disturbance, CtrlCPutsEverythingBack) {
  Process recovering = start(fmt::format("krping recover {} --with address --count 0", guest::addr()));
  shell(fmt::format("while ip -brief address | grep -qF {}/; do :; done", guest::addr()));
  recovering.signal(SIGINT);
  recovering.wait();
  EXPECT_THAT(recovering.output(), HasSubstr("stopped"));
}

TEST_F(Disturbance, ItSparesTheUsersWayInUnlessForced) {
  const std::string overSsh = fmt::format(
      "SSH_CONNECTION='192.0.2.9 5000 {0} 22' bash -c 'env -u SSH_CONNECTION krping recover {0} --with mtu; "
      "exit'",
      guest::addr());
  EXPECT_THAT(runShell(overSsh), Exits(2, "carries your SSH connection"));
  shell("ip route add default via 192.0.2.7");
  EXPECT_THAT(recover("--with address"), Exits(2, "carries the default route"));
  EXPECT_THAT(tool(fmt::format("check {} --disruptive", guest::addr())), Exits(2, "--force"));
  EXPECT_THAT(recover("--with address --force"), Exits(0));
  shell("ip route delete default via 192.0.2.7");
}

TEST_F(Disturbance, CheckEndsWithItOnlyWhenAsked) {
  EXPECT_THAT(tool("check --list").out, Not(HasSubstr("recover")));
  EXPECT_THAT(tool(fmt::format("check {} --disruptive --only recover/disconnect,recover/mtu", guest::addr())),
              AllOf(Exits(0, "disconnect: recovered 12 times"), Exits(0, "mtu: recovered in ")));
}

}  // namespace
}  // namespace krping::test
