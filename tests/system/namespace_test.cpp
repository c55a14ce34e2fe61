// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Runs that are started in a container's network namespace.

#include <fcntl.h>
#include <krping/host.h>
#include <sched.h>

#include <cstring>

#include "harness/named.hpp"
#include "harness/system_test.hpp"
#include "harness/tool.hpp"
#include "harness/workloads.hpp"

namespace krping::test {
namespace {

// Calls `body` there. What it starts stays there.
auto inside(const std::string& name, const auto& body) {
  struct Visit {
    const File home{"/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC};
    ~Visit() { setns(home.fd(), CLONE_NEWNET); }
  };
  const Visit visit;
  check(setns(File("/run/netns/" + name, O_RDONLY).fd(), CLONE_NEWNET), name);
  return body();
}

// Two namespaces. Each has an end of a link to the host's, which lasts for as long as it does.
class Namespace : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    shell(
        "modprobe veth; for name in left right; do "
        "ip netns add $name && ip link add to_$name type veth peer home netns $name || exit; done");
  }

  void TearDown() override {
    shell("ip -all netns delete");
    for (const char* name : {"left", "right"}) awaitFreed(name);
    SystemTest::TearDown();
  }

  static void awaitFreed(const std::string& name) {
    await(name + " to be freed", [&] {
      return access(("/sys/class/net/to_" + name).c_str(), F_OK) != 0 &&
             access(("/sys/class/infiniband/" + name + "0").c_str(), F_OK) != 0;
    });
  }
};

// A cable between them, and a device on each end. The left one has the same address as the host.
void layCable() {
  shell(R"(set -e
    ip -n left link add cable mtu 4200 type veth peer cable mtu 4200 netns right
    for end in left:$KRPING_ADDR right:192.0.2.2; do
      name=${end%:*}
      printf '%s\n' 'link set lo up' "address add ${end#*:}/24 dev cable" 'link set cable up' | ip -n $name -b -
    done
    for name in left right; do
      until ip -n $name link show cable | grep -q 'state UP'; do sleep 0.1; done
      ip netns exec $name rdma link add ${name}0 type $KRPING_DRIVER netdev cable
    done)");
}

bool driverKnowsNamespaces() { return guest::isSiw() || strverscmp(kp_kernel_release(), "7.1") >= 0; }

class NamespaceWithDevice : public Namespace {
 protected:
  void SetUp() override {
    Namespace::SetUp();
    if (!driverKnowsNamespaces()) GTEST_SKIP() << "this rxe sends only from the initial namespace";
    layCable();
  }
};

TEST_F(Namespace, HasPortsOfItsOwnAndNoneOfTheHostsAddresses) {
  Job hosts = listen(server());
  EXPECT_THAT(inside("left", [&] { return run(server()); }).error, AnyOf(EADDRNOTAVAIL, ENODEV));
  EXPECT_THAT(inside("left", [&] { return run(client("count=1")); }), Reports("result", "fail"));
  EXPECT_THAT(inside("left", [&] { return run(fmt::format("server,port={},wait=10ms", port)); }),
              Failed(ETIMEDOUT));
  EXPECT_THAT(hosts.stop(), Stopped());
}

TEST_F(Namespace, LastsWhileItHasANameOrAProcess) {
  const std::string command = fmt::format("server,port={}", port);
  execute("ip netns add unused");
  const Named kept = inside("left", [&] { return Named("kept", command); });
  const Named lived = inside("right", [&] { return Named("lived", command); });
  const Named lost = inside("unused", [&] { return Named("lost", command); });
  Process tenant = inside("right", [] { return start("sleep 1000"); });

  shell("ip netns delete right && ip netns delete unused");
  lost.awaitState("done");
  EXPECT_THAT(lost.report(), AllOf(Reports("errno", "ENODEV"), Reports("result", "fail"),
                                   Reports("reason", "the network namespace was deleted")));
  EXPECT_EQ(lived["state"], "listening");

  tenant.signal(SIGKILL);
  awaitFreed("right");
  EXPECT_THAT(lived.report(), Reports("errno", "ENODEV"));
  EXPECT_EQ(kept["state"], "listening");
}

TEST_F(Namespace, AnRxeThatCannotSendFromOneFailsTheRun) {
  if (driverKnowsNamespaces()) GTEST_SKIP() << "this driver can";
  layCable();
  const Named serving = inside("left", [&] { return Named("serving", server()); });
  serving.awaitState("listening");
  EXPECT_THAT(inside("right", [&] { return run(client("count=1,timeout=1")); }),
              AnyOf(Failed(ETIMEDOUT), Failed(EHOSTUNREACH)));
}

TEST_F(Namespace, ItsInterfaceOnTheHostsPortIsNotTakenForItsNamesake) {
  if (guest::isSiw()) GTEST_SKIP() << "iWARP has one GID";
  if (guest::setting("KERNEL") == "sanitize") GTEST_SKIP() << "that kernel has no VLANs";
  shell(R"(set -e; modprobe 8021q; ip link add link net0 name tenant netns left type vlan id 9
    ip -n left link set tenant name to_right up
    ip -n left address add 198.51.100.1/24 dev to_right
    until grep -qsx to_right /sys/class/infiniband/rxe0/ports/1/gid_attrs/ndevs/*; do sleep 0.1; done)");
  EXPECT_EQ(jq(tool("devices --json").out, R"([.. | select(.device? == "rxe0") | .netdev])"), R"(["net0"])");
}

using ExclusiveNamespace = SystemTest;

TEST_F(ExclusiveNamespace, SeesNoDeviceOfTheHosts) {
  // The kernel refuses while any other namespace is still being freed.
  const auto setMode = [](const std::string& mode) {
    await(mode, [&] { return start("rdma system set netns " + mode).wait() == 0; });
  };
  setMode("exclusive");
  execute("ip netns add alone");
  EXPECT_THAT(inside("alone", [] { return run("server,wait=1"); }),
              Failed(ENODEV, "there is no RDMA device"));
  passingPair("", "count=1");
  execute("ip netns delete alone");
  setMode("shared");
}

TEST_F(NamespaceWithDevice, CarriesEveryWorkloadToAnother) {
  Job hosts = listen(server());
  const Named serving = inside("left", [&] { return Named("serving", server("persistent")); });
  serving.awaitState("listening");
  for (const char* workload : kWorkloads)
    EXPECT_THAT(inside("right", [&] { return run(client(fmt::format("{},count=10", workload))); }),
                AllOf(Passed(), Reports("device", "right0")))
        << workload;
  EXPECT_THAT(hosts.stop(), Stopped());
}

TEST_F(NamespaceWithDevice, ListsOnlyItsOwnInterfacesWhateverSysfsShows) {
  for (const std::string enter : {"ip netns exec left", "nsenter --net=/run/netns/left"})
    EXPECT_EQ(jq(runShell(enter + " krping devices --json").out,
                 "[.. | select(.netdev?) | [.device, .netdev, .mtu]]"),
              R"([["left0","cable",4200]])")
        << enter;
}

TEST_F(NamespaceWithDevice, PassesTheCheck) {
  const Ran ran = runShell("ip netns exec left krping check --repeat 1 --json");
  EXPECT_THAT(ran, Exits(0));
  EXPECT_EQ(jq(ran.out, ".client.device"), "left0");
}

TEST_F(NamespaceWithDevice, AServerOnEveryAddressListensOrSaysWhyNot) {
  const Outcome outcome = inside("left", [&] { return run(fmt::format("server,port={},wait=10ms", port)); });
  EXPECT_THAT(outcome, guest::isSiw() ? Failed(EADDRINUSE, "give addr") : Failed(ETIMEDOUT));
}

TEST_F(NamespaceWithDevice, IsFreedInTheMidstOfTraffic) {
  const Named serving = inside("left", [&] { return Named("serving", server()); });
  serving.awaitState("listening");
  Job pinging = inside("right", [&] { return Job(client("validate")); });
  awaitTraffic();
  execute("ip netns delete left");
  awaitFreed("left");
  EXPECT_THAT(serving.report(), Reports("reason", "the network namespace was deleted"));
  EXPECT_THAT(pinging.wait(), Reports("result", "fail"));
}

}  // namespace
}  // namespace krping::test
