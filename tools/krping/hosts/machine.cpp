// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/machine.hpp"

#include <fcntl.h>
#include <net/if.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "backends/rdma-core/host/interface.hpp"
#include "backends/rdma-core/kernel_view.hpp"
#include "krping/run/port_trouble.hpp"
#include "krping/verbs/driver.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

namespace fs = std::filesystem;

const fs::path kInterfaces = "/sys/class/net";
const fs::path kDevices = "/sys/class/infiniband";

std::string withoutColons(std::string text) {
  std::erase(text, ':');
  return text;
}

bool isIwarp(const fs::path& device) { return firstLine(device / "node_type").contains("RNIC"); }

// RDMA netlink names only the port's own interface. The GID table alone has those above it, such as a bond
// or a container's macvlan.
std::set<std::string> namedByGids(const fs::path& port) {
  // Addresses that have gone leave gaps of any length, so every slot is read.
  const std::string folder = port / "gid_attrs/ndevs/";
  std::set<std::string> names;
  for (int slot = 0;; ++slot) {
    const File file(open((folder + std::to_string(slot)).c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return names;
    char name[IF_NAMESIZE + 1];
    if (const ssize_t length = read(file.fd(), name, sizeof name); length > 1)
      names.emplace(name, length - 1);
  }
}

std::vector<std::string> carriersOf(const std::string& interface) {
  constexpr std::string_view kLower = "lower_";
  std::vector<std::string> carriers;
  for (const fs::path& entry : entriesOf(kInterfaces / interface))
    if (const std::string name = entry.filename(); name.starts_with(kLower))
      carriers.push_back(name.substr(kLower.size()));
  return carriers;
}

// What carries a VLAN, through any other VLANs; any other interface carries itself.
std::string realInterfaceOf(const std::string& interface) {
  if (firstLine(kInterfaces / interface / "uevent") != "DEVTYPE=vlan") return interface;
  const std::vector<std::string> carriers = carriersOf(interface);
  return carriers.empty() ? interface : realInterfaceOf(carriers.front());
}

// Those whose addresses rdma_cm gives to this port. See cma_validate_port().
std::set<std::string> interfacesOf(const fs::path& device, const fs::path& port) {
  const std::set<std::string> named = namedByGids(port);
  const std::string gid = withoutColons(firstLine(port / "gids/0"));
  const bool iwarp = isIwarp(device);
  if (gid.size() != 32 || (!iwarp && firstLine(port / "link_layer") != "InfiniBand")) return named;

  const auto belongs = [&](const std::string& interface) {
    const std::string address = withoutColons(firstLine(kInterfaces / interface / "address"));
    // An IPoIB interface's hardware address ends in its port's GUID.
    if (!iwarp) return address.ends_with(gid.substr(16));
    // In Linux 6.1 an iWARP port has every interface whose hardware address is its GID.
    if (named.empty()) return address == gid.substr(0, 12);
    return named.contains(realInterfaceOf(interface)) || realInterfaceOf(*named.begin()) == interface;
  };
  std::set<std::string> names = named;
  for (const fs::path& interface : entriesOf(kInterfaces))
    if (belongs(interface.filename())) names.insert(interface.filename());
  return names;
}

// sysfs links two interfaces only if they are in one network namespace.
bool restsOn(const std::string& upper, const std::string& lower) {
  return upper == lower || std::ranges::any_of(carriersOf(upper), [&](const std::string& carrier) {
           return restsOn(carrier, lower);
         });
}

// A GID table names interfaces of every network namespace, and each of those may have an "eth0".
void keepThisNamespaces(const Inventory& host, const Machine& port, std::set<std::string>& interfaces) {
  const std::string own =
      rdma_core::ownInterfaceOf(port["device"], static_cast<u32>(toNumber(port["port"]).value_or(0)));
  if (port["link_layer"] == "InfiniBand" || (!own.empty() && isIwarp(kDevices / port["device"]))) return;
  std::erase_if(interfaces, [&](const std::string& interface) {
    return !restsOn(interface, own) && std::ranges::none_of(host.addresses(), [&](const kp_ip_address& ip) {
      if (ip.address.family == KP_FAMILY_NONE || ip.netdev != interface) return false;
      const auto bound = rdma_core::portBoundTo(ip);
      return bound && bound->device == port["device"];
    });
  });
}

// A driver that is newer than this program is described by what drives its bus device.
std::string moduleOf(const fs::path& device, std::optional<u32> driverId) {
  if (driverId && *driverModule(*driverId) != '\0') return driverModule(*driverId);
  std::error_code absent;
  return fs::read_symlink(device / "device/driver", absent).filename();
}

Machine thisHost() {
  utsname system{};
  uname(&system);
  return {{{"host", printable(system.nodename)}, {"kernel", printable(system.release)}}};
}

// Empty unless something keeps --user from a device that the module could test.
std::string obstacleToUser(const Inventory& host, const std::string& device) {
  FixedText<256> why;
  const auto port =
      std::ranges::find(host.ports(), device, [](const Port& one) { return std::string(one.id.device); });
  if (port != host.ports().end() && port->obstacle > KP_OBSTACLE_NO_KERNEL_VERBS) describeTrouble(*port, why);
  return why.c_str();
}

Machine describePort(const Inventory& host, const fs::path& device, const fs::path& port) {
  Machine machine = thisHost();
  const std::optional<u32> driverId = rdma_core::driverIdOf(device.filename());
  const std::string driver = moduleOf(device, driverId);
  const std::string version = firstLine("/sys/module/" + driver + "/version");
  const std::string state = firstLine(port / "state");  // "4: ACTIVE"
  machine.facts.insert({
      {"device", printable(device.filename().string())},
      {"port", port.filename()},
      {"state", state.substr(state.find(' ') + 1)},
      {"link_layer", isIwarp(device) ? "iWARP" : firstLine(port / "link_layer")},
      {"rate", firstLine(port / "rate")},
      {"driver", driver},
      {"driver_version", version.empty() ? firstLine("/sys/module/" + driver + "/srcversion") : version},
      {"firmware", firstLine(device / "fw_ver")},
  });
  if (driverId) machine.facts["driver_id"] = DriverName(*driverId).view();
  if (rdma_core::lacksKernelVerbs(device.filename())) machine.facts["kernel_verbs"] = "no";
  if (rdma_core::lacksFastRegistration(device.filename())) machine.facts["fast_registration"] = "no";
  if (const std::string why = obstacleToUser(host, device.filename()); !why.empty())
    machine.facts["user_verbs"] = why;
  return machine;
}

Machine onInterface(Machine machine, const std::string& interface) {
  machine.facts["netdev"] = printable(interface);
  machine.facts["mtu"] = std::to_string(rdma_core::mtuOf(interface));
  return machine;
}

// Two devices may share an interface, and rdma_cm then takes one. Empty without its provider.
std::string deviceChosenFor(const std::string& address) {
  Inventory host;
  const kp_ip_address* ip = host.listAddresses() ? host.find(glanceAt("addr=" + address).addr) : nullptr;
  kp_port_id id{};
  return ip != nullptr && kp_address_find_port(ip, &id) == 0 ? printable(id.device) : "";
}

Machine bestPortOn(const std::string& interface, const std::string& chosen) {
  Machine found = interface.empty() ? thisHost() : onInterface(thisHost(), interface);
  const auto merit = [&](const Machine& port) {
    return std::tuple(!port["device"].empty(), port["device"] == chosen, !port.lacksKernelVerbs(),
                      port.isUp());
  };
  std::string userOnly;
  for (const Machine& port : rdmaPorts()) {
    if (port.lacksKernelVerbs()) userOnly = port["device"];
    if (!interface.empty() && port["netdev"] == found["netdev"] && merit(port) > merit(found)) found = port;
  }
  // efa has no interface, so no address leads to it.
  if (found["device"].empty() && !userOnly.empty()) found.facts["user_only_device"] = userOnly;
  return found;
}

}  // namespace

std::string Machine::summary() const {
  const Machine& self = *this;
  if (self["device"].empty()) return self["host"];
  const std::string firmware = self["firmware"].empty() ? "" : ", firmware " + self["firmware"];
  return fmt::format("{} on {} ({}{}, Linux {}, MTU {})", self["device"], self["host"], self["driver"],
                     firmware, self["kernel"], self["mtu"]);
}

// An iWARP port is in INIT while its own interface has no IPv4 address, whatever its VLANs have.
bool Machine::isUp() const {
  const Machine& self = *this;
  return self["state"] == "ACTIVE" || (self["state"] == "INIT" && self["link_layer"] == "iWARP");
}

std::vector<Machine> rdmaPorts() {
  Inventory host;
  if (!host.listPorts() || !host.listAddresses()) throw std::bad_alloc();
  std::vector<Machine> ports;
  for (const fs::path& device : entriesOf(kDevices)) {
    for (const fs::path& port : entriesOf(device / "ports")) {
      const Machine machine = describePort(host, device, port);
      std::set<std::string> interfaces = interfacesOf(device, port);
      keepThisNamespaces(host, machine, interfaces);
      if (interfaces.empty()) ports.push_back(machine);
      for (const std::string& interface : interfaces) ports.push_back(onInterface(machine, interface));
    }
  }
  return ports;
}

Machine portOfInterface(const std::string& interface) { return bestPortOn(interface, ""); }

Machine describeMachine(const std::string& address) {
  Machine found = bestPortOn(interfaceOf(address), deviceChosenFor(address));
  found.facts["addr"] = address;
  return found;
}

}  // namespace krping::tool
