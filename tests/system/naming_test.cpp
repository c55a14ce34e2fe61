// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Devices by name, addresses as people type them, and the messages for a host that is not ready.
#include "harness/arrangement.hpp"
#include "harness/system_test.hpp"
#include "harness/tool.hpp"

namespace krping::test {
namespace {

using testing::ContainsRegex;

class Naming : public SystemTest {
 protected:
  // A second device, `extra0` on `net1`.
  static Arrangement addDevice() {
    return {fmt::format(R"(set -e; ip link add net1 up type dummy; ip address add 198.51.100.1/24 dev net1
                           rdma link add extra0 type {} netdev net1
                           until krping devices | grep -q 'extra0.*ACTIVE.*net1'; do sleep 0.1; done)",
                        guest::setting("DRIVER")),
            "rdma link delete extra0 && ip link delete net1"};
  }
  static void takeLinkDown(const std::string& how = "down") {
    shell("ip link set net1 " + how);
    await("the port", [] { return readFile("/sys/class/infiniband/extra0/ports/1/state").contains("DOWN"); });
  }
  std::string withPort() const { return fmt::format(" -p {} ", port); }

  const std::string kOneCase = " --only basic.send --json ";
  const std::string kSides[2] = {"", " --user "};
};

// The removal of a soft device waits for every process that has it open.
TEST_F(Naming, LookingADeviceUpForTheModuleDoesNotOpenIt) {
  for (const std::string& place : {guest::addr(), guest::device()}) {
    Process checking("exec krping check " + place + withPort());
    await("the heading", [&] { return checking.output().contains("Checking") || !checking.running(); });
    EXPECT_THAT(shell("for pid in $(pidof krping); do ls -l /proc/$pid/fd || true; done"),
                AllOf(HasSubstr("/dev/kmsg"), Not(HasSubstr("uverbs"))));
    checking.signal(SIGTERM);
    checking.wait();
  }
}

TEST_F(Naming, ADeviceGoesByItsNameOrItsInterfaces) {
  const Arrangement extra = addDevice();
  EXPECT_THAT(run("conform,only=basic.send,device=extra0:1"), AllOf(Passed(), Reports("device", "extra0")));
  for (const std::string& side : kSides) {
    for (const std::string name : {"extra0", "-d net1"})
      EXPECT_EQ(jq(tool("conform " + name + side + kOneCase).out, "[.result, .device, .addr]"),
                R"(["pass","extra0","198.51.100.1"])")
          << name << side;
    EXPECT_THAT(tool("conform -d extra0 " + guest::addr() + side),
                Exits(1, "is not an address of extra0: it is on net0"));
    EXPECT_THAT(tool("conform extra0:2" + side), Exits(1, "extra0 has no port 2"));
  }
  for (const std::string name : {"extra0", "-d extra0:1", "net1 --user"})
    EXPECT_THAT(tool("check --only connect " + name + withPort()), Exits(0, "Checking extra0 ")) << name;
  EXPECT_THAT(tool("check -d extra0 " + guest::addr()), Exits(2, "is not an address of extra0"));
  EXPECT_THAT(tool("sweep slat extra0 --sizes 64 -c 1 --repeat 1" + withPort()),
              Exits(0, "to 198.51.100.1, from extra0"));
  EXPECT_THAT(tool("recover extra0 --with qp_error --count 1"), Exits(0, "Checking extra0 "));
}

TEST_F(Naming, ASweepSaysWhatEachPointReallyHad) {
  const auto sweep = [&](const std::string& flags) {
    return tool("sweep bw " + guest::addr() + withPort() + "-s 64 -c 1 --repeat 1 " + flags);
  };
  if (guest::isSiw()) {
    EXPECT_THAT(sweep("--mtu 256,512"), Exits(4, "skip: mtu has no effect on siw0"));
    return;
  }
  // rxe rounds this up to a power of two.
  EXPECT_EQ(jq(sweep("--op read --rd-atomic 2,3 --json").out, "[.cases[] | [.result, .reason]]"),
            R"([["pass",null],["pass","rd_atomic=4 was granted"]])");
  shell("tests/system/cable up");
  EXPECT_THAT(tool("sweep bw 198.51.100.2 -s 64 -c 1 --repeat 1 --over device=cable1,cable2 --format csv" +
                   withPort())
                  .out,
              ContainsRegex("^test,device,device_option,.*\n.*,rxe1,cable1,pass,.*\n.*,rxe2,cable2,pass,"));
  shell("tests/system/cable down");
}

TEST_F(Naming, AClientsDevicePicksItsSource) {
  if (guest::setting("KERNEL") == "sanitize") GTEST_SKIP() << "that kernel has no VLANs";
  const Arrangement second(
      "modprobe 8021q && ip link add link net0 name tagged up type vlan id 7 && ip address add "
      "203.0.113.1/24 dev tagged",
      "ip link delete tagged");
  await("the VLAN's GID", [] { return tool("devices").out.contains("tagged"); });
  Job serving = listen(fmt::format("server,persistent,device=tagged,port={}", port));
  for (const std::string& side : kSides) {
    EXPECT_THAT(tool("ping 203.0.113.1 -c 1 -d " + guest::device() + withPort() + side), Exits(0));
    EXPECT_THAT(tool("ping 2001:db8::1 -c 1 -d lo" + withPort() + side),
                Exits(1, "no RDMA device is bound to lo"));
  }
  if (guest::isSiw()) return;
  shell("tests/system/cable up");
  Job far = listen(fmt::format("server,persistent,device=rxe2,port={}", port));
  for (const std::string& side : kSides)
    EXPECT_THAT(tool("ping 198.51.100.2 -c 1 -d cable1" + withPort() + side),
                Exits(0, "ping via rxe1: pass"));
  far.stop();
  shell("tests/system/cable down");
}

TEST_F(Naming, APlainCheckIsOfEveryActiveDevice) {
  const std::string check = "check --only connect" + withPort();
  const std::string both = scratch("both.json"), one = scratch("one.json");
  const Arrangement extra = addDevice();
  EXPECT_THAT(tool(check + "--save " + both),
              AllOf(Exits(0, "Checking extra0 "), Exits(0, "check of 2 ports: pass")));
  EXPECT_EQ(jq(readFile(both), R"([.cases[] | select(.group == "connect").device] | join(" "))"),
            "extra0:1 " + guest::device() + ":1");
  EXPECT_EQ(xpath(tool(check + "--format junit").out,
                  "string(//testsuite[@name='extra0:1/connect']//*[@name='device']/@value)"),
            "extra0");
  EXPECT_EQ(jq(readFile(both), ".cases[1].server_command"),
            fmt::format("server,addr=198.51.100.1,port={},local_dma_lkey", port));

  EXPECT_THAT(tool(fmt::format("check :{} --only connect", port)), Exits(0, "check of 2 ports: pass"));
  EXPECT_THAT(tool(check + "extra0 --save " + one), Exits(0));
  EXPECT_THAT(tool(fmt::format("compare {} {}", both, one)), Exits(0, "2 cases left out"));

  takeLinkDown();
  EXPECT_THAT(tool(check + "--save " + one),
              AllOf(Exits(0, "left out: port 1 of extra0 is DOWN"), Exits(0, "Checking " + guest::device())));
  const Ran compared = tool(fmt::format("compare {} {}", both, one));
  EXPECT_THAT(compared, Exits(1));
  EXPECT_THAT(compared.out, AllOf(ContainsRegex("vanished +extra0:1/connect"), HasSubstr("(2 cases and")));
}

TEST_F(Naming, AServerOnTheIpv6WildcardTakesIpv4UnlessItIsAddr6) {
  for (const std::string& side : kSides) {
    for (const bool narrow : {false, true}) {
      const int fresh = guest::freshPort();
      Process serving(
          fmt::format("krping server --persistent {} '[::]:{}' {}", narrow ? "--addr6" : "", fresh, side));
      await("the server", [&] { return serving.output().contains("Listening") || !serving.running(); });
      EXPECT_THAT(tool(fmt::format("ping -c 1 '[{}]:{}'", guest::addr6(), fresh)), Exits(0)) << side;
      EXPECT_THAT(tool(fmt::format("ping -c 1 '[::ffff:{}]:{}'", guest::addr(), fresh)),
                  narrow ? Exits(1, "refused") : Exits(0))
          << side;
      serving.signal(SIGTERM);
      EXPECT_EQ(serving.wait(), 0) << serving.output();
    }
  }
}

// The guests have no macvlan. On RoCE a VLAN too is known only by its GIDs.
TEST_F(Naming, AnAddressIsFoundBehindAGapInTheGidTable) {
  if (guest::isSiw()) GTEST_SKIP() << "iWARP has one GID";
  if (guest::setting("KERNEL") == "sanitize") GTEST_SKIP() << "that kernel has no VLANs";
  const Arrangement gap(R"(set -e; modprobe 8021q; ip link add link net0 name filler up type vlan id 8
      for i in $(seq 40); do echo address add 203.0.113.$i/32 dev filler; done | ip -batch -
      ip link add link net0 name late type vlan id 9; ip link set late addrgenmode none
      ip address add 198.51.100.1/24 dev late; ip link set late up
      until grep -qsx late /sys/class/infiniband/rxe0/ports/1/gid_attrs/ndevs/[4-9]?; do sleep 0.1; done
      ip link delete filler
      while grep -qsx filler /sys/class/infiniband/rxe0/ports/1/gid_attrs/ndevs/??; do sleep 0.1; done)",
                        "ip link delete late");
  EXPECT_THAT(tool("devices").out, ContainsRegex("rxe0 .* late .*198.51.100.1"));
  for (const std::string name : {"198.51.100.1", "late --user"})
    EXPECT_THAT(tool("check --only connect,basic.send " + name + withPort()), Exits(0, "Checking rxe0 "))
        << name;
}

TEST_F(Naming, ASmallLimitOnLockedMemoryIsExplained) {
  Job serving = listen(server("persistent"));
  const auto streamWithin = [&](int kibibytes) {
    return runShell(
        fmt::format("ulimit -l {}; setpriv --bounding-set -ipc_lock krping bw {} --user -s 1m -c 2 {}",
                    kibibytes, guest::addr(), withPort()));
  };
  for (const int limit : {0, 256}) {
    const Ran ran = streamWithin(limit);
    EXPECT_THAT(ran, Exits(1, "ulimit -l unlimited"));
    EXPECT_THAT(ran.out,
                ContainsRegex(fmt::format("needs at least {} KiB of locked memory, and the limit is {} KiB",
                                          limit == 0 ? "[0-9]+" : "10[0-9][0-9]", limit)));
  }
  EXPECT_THAT(streamWithin(1100), Exits(0));
}

TEST_F(Naming, ADeviceWithoutItsProviderIsStillTheKernels) {
  const auto without = [](const char* folder, const std::string& arguments) {
    return runShell(fmt::format("unshare -m sh -c 'mount -t tmpfs none {} && krping {}'", folder, arguments));
  };
  const std::string lacks =
      "the kernel has " + guest::device() + ", but user space lacks its provider library";
  for (const std::string& arguments :
       {"ping " + guest::addr(), std::string("server"), "conform " + guest::device(), std::string("check")})
    EXPECT_THAT(without("/etc/libibverbs.d", arguments + " --user"), Exits(1, lacks)) << arguments;
  EXPECT_THAT(without("/etc/libibverbs.d", "devices"), Exits(0, lacks));
  EXPECT_THAT(without("/etc/libibverbs.d", "check --only connect " + guest::device() + withPort()), Exits(0));
  EXPECT_THAT(without("/dev/infiniband", "server --user"), Exits(1, "/dev/infiniband has no file for it"));
}

TEST_F(Naming, ATestOnAPortThatIsDownSaysWhich) {
  const std::string down = "port 1 of extra0 is DOWN";
  const Arrangement extra = addDevice();
  takeLinkDown("carrier off");
  for (const std::string& side : kSides)
    EXPECT_THAT(tool("conform extra0 --only basic.send" + side), Exits(0, down));
  takeLinkDown();
  EXPECT_THAT(run(client("addr=198.51.100.2,count=1")), Failed(EHOSTUNREACH, down));
  EXPECT_THAT(run(server("addr=198.51.100.1,wait=100ms")), Failed(ETIMEDOUT, down));
  for (const std::string& side : kSides) {
    for (const std::string test :
         {"conform extra0", "stress 198.51.100.1", "bw 198.51.100.2", "ping 192.0.2.9 -d net1",
          "check extra0", "sweep bw 198.51.100.1 --sizes 64"})
      EXPECT_THAT(tool(test + withPort() + side), Exits(1, down)) << test << side;
    const Ran elsewhere = tool("ping -c 1 " + guest::addr() + withPort() + side);
    EXPECT_THAT(elsewhere, AllOf(Exits(1, "refused"), Not(Exits(1, "DOWN"))));
  }
  Process serving("krping server extra0" + withPort());
  await("the warning", [&] { return serving.output().contains(down) || !serving.running(); });
  EXPECT_TRUE(serving.running()) << serving.output();
  serving.signal(SIGTERM);
  serving.wait();
}

}  // namespace
}  // namespace krping::test
