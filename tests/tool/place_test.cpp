// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Hosts, ports and devices, as people type them.
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

std::string placeOf(const std::string& arguments) {
  return jq(tool(arguments + " --user --dry-run --json").out,
            R"(.command | split(",") | map(select(test("^(addr6?|device|port|src_addr)="))) | join(","))");
}

TEST(Place, AHostMayHaveAPort) {
  const std::pair<const char*, const char*> places[] = {
      {"bw localhost:7000", "addr=127.0.0.1,port=7000"},
      {"bw ' 192.0.2.1:7000 ' -p 7000", "addr=192.0.2.1,port=7000"},
      {"bw '[2001:db8::1]:7000'", "addr=2001:db8::1,port=7000"},
      {"bw 2001:db8::1:7000", "addr=2001:db8::1:7000"},
      {"bw '[fe80::1%eth0]:7000'", "addr=fe80::1%eth0,port=7000"},
      {"bw '[fe80::1]%eth0:7000'", "addr=fe80::1%eth0,port=7000"},
      {"bw fe80::1%eth0:7000", "addr=fe80::1%eth0,port=7000"},
      {"bw --addr localhost:7000", "addr=127.0.0.1,port=7000"},
      {"server :7000", "port=7000"},
      {"server '[::]:7000'", "addr=::,port=7000"},
      {"server --addr6 '[::]:7000'", "addr6=::,port=7000"}};
  for (const auto& [typed, place] : places) EXPECT_EQ(placeOf(typed), place) << typed;
}

TEST(Place, AMappedAddressIsIpv4) {
  for (const std::string typed :
       {"::ffff:192.0.2.1", "::FFFF:c000:201", "'[::ffff:192.0.2.1]'", "--addr6 ::ffff:192.0.2.1"})
    EXPECT_EQ(placeOf("bw " + typed), "addr=192.0.2.1") << typed;
  EXPECT_EQ(placeOf("bw '[::ffff:192.0.2.1]:7000' -I ::ffff:192.0.2.2"),
            "addr=192.0.2.1,port=7000,src_addr=192.0.2.2");
}

TEST(Place, ADeviceOrAnInterfaceStandsForAnAddressOfThisHost) {
  const std::pair<const char*, const char*> places[] = {
      {"conform lo", "device=lo"},
      {"stress lo:1", "device=lo:1"},
      {"server lo:7000", "device=lo,port=7000"},
      {"recover -d mlx5_0:2", "device=mlx5_0:2"},
      {"bw 192.0.2.1 -d mlx5_0", "addr=192.0.2.1,device=mlx5_0"}};
  for (const auto& [typed, place] : places) EXPECT_EQ(placeOf(typed), place) << typed;
}

TEST(Place, MistakesAreNamed) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"bw --dry-run 192.0.2.1:70000", "65535"},
      {"bw --dry-run 192.0.2.1:http", "'http'"},
      {"bw --dry-run 192.0.2.1:7000 -p 7001", "disagree"},
      {"bw --dry-run 192.0.2.1 -I 192.0.2.2:7000", "src_addr takes no port"},
      {"bw --dry-run ::ffff:192.0.2.010", "leading"},
      {"bw --dry-run -d lo", "a host name or an address is required"},
      {"conform --dry-run", "a device, by its name or an address"},
      {"conform --dry-run lo -d mlx5_0", "give one"},
      {"check -d no_such_0", "no RDMA device or interface is named 'no_such_0'"},
      {"check :7174 --disruptive", "--disruptive needs a device"},
      {"check ' ' --disruptive", "--disruptive needs a device"},
      {"check :7174 --src-addr 192.0.2.1", "--src-addr needs a device"},
      {"recover :7174 --dry-run", "a device, by its name or an address"},
      {"bw :7174 --dry-run", "a host name or an address is required"},
      {"check --disruptive", "--disruptive needs a device"}};
  for (const auto& [typed, words] : mistakes)
    EXPECT_THAT(tool(std::string(typed) + " --user"), Exits(2, words)) << typed;
}

}  // namespace
}  // namespace krping::test
