// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Devices by name, servers on ::, and the reasons that name a port or a limit.
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

constexpr u32 kDownState = 1;
constexpr u32 kInitState = 2;
constexpr const char* kFirstIsDown = "port 1 of fake0 is DOWN";

class Naming : public OnBothFabrics {
 protected:
  Naming() { std::ranges::copy("other0", std::begin(fabric.second.emplace(fabric.device).name)); }

  static Outcome walk(const std::string& where) {
    const Outcome outcome = run("stress,count=5,size=2k,seed=1," + where);
    forgiveMeantRefusals();
    return outcome;
  }
  static Outcome pingServer(const std::string& serverOptions, const std::string& clientOptions) {
    Job serving("server," + serverOptions);
    serving.awaitConnected();
    const Outcome outcome = run("client,count=1," + clientOptions);
    serving.stop();
    return outcome;
  }
  static void dropAddress(const std::string& text) {
    std::erase_if(fabric.host.addresses, [&](const auto& address) { return address.text == text; });
  }
};
INSTANTIATE_TEST_SUITE_P(, Naming, kFabrics, fabricName);

TEST_P(Naming, ADeviceOrItsInterfaceStandsInForAddr) {
  for (const std::string name : {"other0", "other0:1", "eth1", "eth1:1"})
    EXPECT_THAT(walk("device=" + name),
                AllOf(Passed(), Reports("device", "other0"), Reports("addr", "192.0.2.129")));
  EXPECT_THAT(walk("device=other0")["command"], AllOf(HasSubstr("device=other0"), Not(HasSubstr("addr"))));
  EXPECT_THAT(walk("device=other0,src_addr=192.0.2.1"),
              AllOf(Passed(), Reports("device", "fake0"), Reports("peer_device", "other0")));
}

TEST_P(Naming, Ipv4IsPreferredAndLinkLocalComesLast) {
  for (const std::string address : {"192.0.2.1", "2001:db8::1", "fe80::1%eth0"}) {
    Job serving("server,device=fake0");
    serving.awaitConnected();
    EXPECT_THAT(serving.stop(), Reports("addr", address));
    dropAddress(address.substr(0, address.find('%')));
  }
  EXPECT_THAT(run("server,device=fake0"), Failed(EADDRNOTAVAIL, "fake0 has no IP address"));
}

TEST_P(Naming, AnInterfacePicksAmongItsDevicesAddresses) {
  for (int vlan = 10; vlan < 40; ++vlan)
    fabric.host.addresses.push_back({fmt::format("eth0.{}", vlan), fmt::format("192.0.2.{}", vlan), 32});
  EXPECT_THAT(walk("device=eth0.39"), AllOf(Passed(), Reports("addr", "192.0.2.39")));
}

TEST_P(Naming, AClientsDevicePicksItsSource) {
  EXPECT_THAT(pingServer("", "addr=192.0.2.1,device=other0"), AllOf(Passed(), Reports("device", "other0")));
  EXPECT_THAT(pingServer("", "addr=192.0.2.129,device=eth0"), AllOf(Passed(), Reports("device", "fake0")));
  EXPECT_THAT(pingServer("", "addr=2001:db8::1,device=other0"),
              Failed(EADDRNOTAVAIL, "other0 has no IPv6 address"));
  EXPECT_THAT(pingServer("", "addr=fe80::2%eth1,device=fake0"),
              Failed(EADDRNOTAVAIL, "fake0 has no link-local address on eth1"));
}

TEST_P(Naming, AnAddressMustBeTheNamedDevices) {
  EXPECT_THAT(walk("device=fake0,addr=192.0.2.1"), Passed());
  EXPECT_THAT(
      walk("device=fake0,addr=192.0.2.129"),
      Failed(EINVAL,
             "addr=192.0.2.129 is not an address of fake0: it is on eth1, which is port 1 of other0"));
  EXPECT_THAT(run("client,addr=192.0.2.1,device=eth1,src_addr=192.0.2.1"),
              Failed(EINVAL, "src_addr=192.0.2.1 is not an address of eth1"));
  EXPECT_THAT(run("server,device=fake0,addr=192.0.2.77"), Failed(EADDRNOTAVAIL, "nor of this host"));
}

TEST_P(Naming, AWrongNameSaysWhatIsWrong) {
  EXPECT_THAT(walk("device=mlx5_9"), Failed(ENODEV, "no RDMA device or interface is named 'mlx5_9'"));
  EXPECT_THAT(walk("device=fake0:2"), Failed(ENODEV, "fake0 has no port 2"));
  EXPECT_THAT(walk("device=eth0:2"), Failed(ENODEV, "eth0 is not on port 2"));
  EXPECT_THAT(walk("device=lo"), Failed(ENODEV, "no RDMA device is bound to lo"));
  EXPECT_THAT(walk("device=bare"), Failed(EADDRNOTAVAIL, "bare has no IP address"));
  for (const std::string name : {"fake0:", "fake0:0", "fake0:1x", "fake0:-1", "fake0:99999999999"})
    EXPECT_THAT(walk("device=" + name), Failed(EINVAL, "device takes NAME or NAME:PORT"));
}

TEST_P(Naming, AServerOnTheIpv6WildcardTakesIpv4UnlessItIsAddr6) {
  EXPECT_THAT(pingServer("addr=::", "addr=192.0.2.1"), Passed());
  EXPECT_THAT(pingServer("addr=::", "addr=2001:db8::1"), Passed());
  EXPECT_THAT(pingServer("addr6=::", "addr=192.0.2.1"), Failed(ECONNREFUSED));
  EXPECT_THAT(pingServer("addr6=::", "addr=2001:db8::1"), Passed());
}

TEST_P(Naming, ATestOnAPortThatIsDownSaysSo) {
  fabric.port.state = kDownState;
  EXPECT_THAT(walk("device=fake0"), AllOf(Passed(), Reports("port_down", kFirstIsDown)));
  fabric.host.switchedOff = "eth0";
  for (const std::string where : {"addr=192.0.2.1", "device=fake0", "addr=192.0.2.129,src_addr=192.0.2.1"})
    EXPECT_THAT(walk(where), AllOf(Failed(EHOSTUNREACH), Reports("reason", kFirstIsDown)));
  EXPECT_THAT(walk("device=other0"), Passed());

  fabric.faults.stall = true;
  EXPECT_THAT(run("client,addr=192.0.2.7,count=1"), Failed(ETIMEDOUT, kFirstIsDown));
  EXPECT_THAT(run("client,addr=192.0.2.200,count=1")["reason"], Not(HasSubstr("DOWN")));
}

TEST_P(Naming, APortInInitIsDownExceptOnIwarp) {
  fabric.port.state = kInitState;
  EXPECT_THAT(walk("device=fake0"), Reports("port_down", fabric.iwarp() ? "" : "port 1 of fake0 is INIT"));
}

TEST_P(Naming, AServerWarnsOfItsPortAndWaitsForIt) {
  fabric.port.state = kDownState;
  EXPECT_THAT(run("server,device=fake0,wait=1"), Failed(ETIMEDOUT, kFirstIsDown));
  Job serving("server,device=fake0");
  serving.awaitConnected();
  EXPECT_THAT(fabric.log, HasSubstr(std::string("warning: ") + kFirstIsDown));
  fabric.port.state = KP_PORT_ACTIVE;
  EXPECT_THAT(run(client("count=1")), Passed());
  EXPECT_THAT(serving.wait(), AllOf(Passed(), Reports("port_down", kFirstIsDown)));
}

TEST_P(Naming, APortThatGoesDownIsNamedAtBothEnds) {
  fabric.host.secondsState = kDownState;
  Job serving("server");
  serving.awaitConnected();
  Job pinging("client,addr=192.0.2.7,delay=1ms");
  pinging.awaitConnected();
  fake::sleepFor(kSecond);
  fabric.port.state = kDownState;
  fabric.faults.stall = true;
  for (Job* end : {&pinging, &serving})
    EXPECT_THAT(end->wait()["reason"], AllOf(HasSubstr(kFirstIsDown), Not(HasSubstr("other0"))));
}

TEST_P(Naming, ADeviceThatUserSpaceCannotDriveIsNotCalledAbsent) {
  fabric.features = kUserSpace;
  for (const std::string command :
       {"server", "server,device=fake0", "conform,device=eth0", "client,addr=192.0.2.1"}) {
    fabric.host.obstacle = KP_OBSTACLE_NO_PROVIDER;
    EXPECT_THAT(run(command),
                Failed(ENODEV, "the kernel has fake0, but user space lacks its provider library"));
    fabric.host.obstacle = KP_OBSTACLE_NO_DEVICE_FILE;
    EXPECT_THAT(run(command), Failed(ENODEV, "the kernel has fake0, but /dev/infiniband has no file for it"));
  }
}

TEST_P(Naming, TheLimitOnLockedMemoryIsBlamedOnlyWhereItMayBeWhy) {
  fabric.features = kUserSpace;
  const auto reasonOf = [](std::string_view failing, kp_memlock memlock) {
    fabric.faults.onCall = [=](std::string_view call) { return call == failing; };
    fabric.host.memlock = memlock;
    return walk("addr=192.0.2.1");
  };
  EXPECT_THAT(reasonOf("kp_mr_register", {64 * kKiB, 8 * kKiB, kMiB}),
              AllOf(Failed(ENOMEM, "needs at least 1032 KiB of locked memory, and the limit is 64 KiB"),
                    Failed(ENOMEM, "ulimit -l unlimited")));
  EXPECT_THAT(reasonOf("kp_cq_create", {64 * kKiB, 8 * kKiB}),
              Failed(ENOMEM, "a limit of 64 KiB: if that is why"));
  EXPECT_THAT(reasonOf("kp_mr_register", {8 * kMiB, 8 * kKiB, kMiB}),
              Reports("reason", "reg_mr returned ENOMEM (-12)"));
}

}  // namespace
}  // namespace krping::test
