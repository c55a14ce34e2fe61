// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/machine.hpp"

#include <sys/utsname.h>

#include <filesystem>
#include <set>

#include "tools/krping/address.hpp"
#include "tools/krping/system.hpp"
#include "tools/krping/text.hpp"

namespace krping::tool {
namespace {

namespace fs = std::filesystem;

const fs::path kInterfaces = "/sys/class/net";

std::set<fs::path> entriesOf(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), {}};
}

std::string withoutColons(std::string text) {
  std::erase(text, ':');
  return text;
}

std::set<std::string> interfacesOf(const fs::path& port) {
  // The table has up to 1,024 slots, and fills from the start.
  constexpr int kLongestGap = 32;
  std::set<std::string> names;
  for (int slot = 0, gap = 0; gap < kLongestGap; ++slot) {
    const std::string name = firstLine(port / "gid_attrs/ndevs" / std::to_string(slot));
    gap = name.empty() ? gap + 1 : 0;
    if (!name.empty()) names.insert(name);
  }
  // An IPoIB interface's hardware address ends in its port's GUID.
  const std::string gid = withoutColons(firstLine(port / "gids/0"));
  if (gid.size() != 32 || firstLine(port / "link_layer") != "InfiniBand") return names;
  for (const fs::path& interface : entriesOf(kInterfaces))
    if (withoutColons(firstLine(interface / "address")).ends_with(gid.substr(16)))
      names.insert(interface.filename());
  return names;
}

std::string driverOf(const fs::path& device) {
  const std::string description = firstLine(device / "node_desc");
  if (description == "rxe") return "rdma_rxe";
  if (description == "Software iWARP stack") return "siw";
  std::error_code absent;
  return fs::read_symlink(device / "device/driver", absent).filename();
}

Machine thisHost() {
  utsname system{};
  uname(&system);
  return {{{"host", printable(system.nodename)}, {"kernel", printable(system.release)}}};
}

Machine describePort(const fs::path& device, const fs::path& port) {
  Machine machine = thisHost();
  const std::string driver = driverOf(device);
  const std::string version = firstLine("/sys/module/" + driver + "/version");
  const std::string state = firstLine(port / "state");  // "4: ACTIVE"
  machine.facts.insert({
      {"device", printable(device.filename().string())},
      {"port", port.filename()},
      {"state", state.substr(state.find(' ') + 1)},
      {"link_layer",
       firstLine(device / "node_type").contains("RNIC") ? "iWARP" : firstLine(port / "link_layer")},
      {"rate", firstLine(port / "rate")},
      {"driver", driver},
      {"driver_version", version.empty() ? firstLine("/sys/module/" + driver + "/srcversion") : version},
      {"firmware", firstLine(device / "fw_ver")},
  });
  return machine;
}

Machine onInterface(Machine machine, const std::string& interface) {
  machine.facts["netdev"] = printable(interface);
  machine.facts["mtu"] = firstLine(kInterfaces / interface / "mtu");
  return machine;
}

}  // namespace

std::string Machine::summary() const {
  const Machine& self = *this;
  if (self["device"].empty()) return self["host"];
  const std::string firmware = self["firmware"].empty() ? "" : ", firmware " + self["firmware"];
  return fmt::format("{} on {} ({}{}, Linux {}, MTU {})", self["device"], self["host"], self["driver"],
                     firmware, self["kernel"], self["mtu"]);
}

std::vector<Machine> rdmaPorts() {
  std::vector<Machine> ports;
  for (const fs::path& device : entriesOf("/sys/class/infiniband")) {
    for (const fs::path& port : entriesOf(device / "ports")) {
      const Machine machine = describePort(device, port);
      const std::set<std::string> interfaces = interfacesOf(port);
      if (interfaces.empty()) ports.push_back(machine);
      for (const std::string& interface : interfaces) ports.push_back(onInterface(machine, interface));
    }
  }
  return ports;
}

Machine describeMachine(const std::string& address) {
  const std::string interface = interfaceOf(address);
  Machine found = interface.empty() ? thisHost() : onInterface(thisHost(), interface);
  for (const Machine& port : rdmaPorts())
    if (!interface.empty() && port["netdev"] == found["netdev"] && found["state"] != "ACTIVE") found = port;
  found.facts["addr"] = address;
  return found;
}

}  // namespace krping::tool
