// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How the program finds the device behind an address, and knows its driver.
#include "harness/arrangement.hpp"
#include "harness/system_test.hpp"
#include "harness/tool.hpp"

namespace krping::test {
namespace {

using Devices = SystemTest;

TEST_F(Devices, TheDriverIsKnownAfterRdmaNddHasRewrittenTheDescription) {
  const std::string file = "/sys/class/infiniband/" + guest::device() + "/node_desc";
  const std::string before = readFile(file);
  const std::string driver = guest::setting("DRIVER");
  ASSERT_EQ(writeFile(file, "guest " + guest::device()) == 0, !guest::isSiw()) << "only siw refuses";

  EXPECT_EQ(jq(tool("devices --json").out, ".[] | .driver_id + \" \" + .driver"),
            guest::isSiw() ? "siw siw" : "rxe rdma_rxe");
  // Each driver is expected to fail this case.
  for (const std::string side : {"", "--user "})
    EXPECT_THAT(tool("run " + side + "conform,only=errors.lkey_status.source,addr=" + guest::addr()),
                AllOf(Exits(0, "driver_id=" + driver + "\n"), Exits(0, "expected_failures=1\n")));
  writeFile(file, before.substr(0, before.find('\n')));
}

TEST_F(Devices, AnAddressOnAVlanLeadsToTheDeviceOfItsParent) {
  if (guest::setting("KERNEL") == "sanitize") GTEST_SKIP() << "that kernel has no VLANs";
  const Arrangement vlan(fmt::format(R"(set -e; modprobe 8021q
                                        ip link add bare type dummy; ip link set bare up
                                        rdma link add soft type {} netdev bare
                                        ip link add link bare name tagged up type vlan id 5
                                        ip address add 198.51.100.1/24 dev tagged
                                        ip link add other up type dummy
                                        ip address add 203.0.113.1/24 dev other)",
                                     guest::setting("DRIVER")),
                         "rdma link delete soft && ip link delete bare && ip link delete other");
  const auto devicesOn = [](const std::string& netdev) {
    return jq(tool("devices --json").out, ".[] | select(.netdev == \"" + netdev + "\") | .device");
  };
  await("the VLAN's GID", [&] { return !devicesOn("tagged").empty(); });
  EXPECT_EQ(devicesOn("tagged"), "soft");
  EXPECT_EQ(devicesOn(guest::setting("NETDEV")), guest::device());
  EXPECT_THAT(tool("check 203.0.113.1"), Exits(1, "no RDMA device is bound to other"));

  // An iWARP adapter would be in INIT here, but siw overrules the kernel's core.
  const std::string state = "/sys/class/infiniband/soft/ports/1/state";
  const Arrangement init("mount --bind " + scratchFile("state", "2: INIT\n") + " " + state,
                         "umount " + state);
  EXPECT_THAT(tool("check 198.51.100.1 --only connect"),
              guest::isSiw() ? Exits(0, "Checking soft") : Exits(1, "port 1 of soft is INIT, not ACTIVE"));
}

}  // namespace
}  // namespace krping::test
