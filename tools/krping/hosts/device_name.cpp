// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/device_name.hpp"

#include <net/if.h>

#include <algorithm>

#include "krping/run/named_device.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/machine.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// What keeps this process from a device need not keep the module.
u32 listKernelsPorts(kp_port_status* ports, u32 room) {
  const u32 count = kp_list_ports(ports, room);
  for (kp_port_status& port : std::span(ports, std::min(count, room)))
    if (port.obstacle != KP_OBSTACLE_NO_KERNEL_VERBS) port.obstacle = KP_OBSTACLE_NONE;
  return count;
}

int findKernelsPort(const kp_ip_address* address, kp_port_id* id) {
  if (kp_address_find_port(address, id) == 0) return 0;
  const Machine port = portOfInterface(address->netdev);
  if (port["device"].empty() || port.lacksKernelVerbs()) return -ENODEV;
  *id = {.number = static_cast<u32>(toNumber(port["port"]).value_or(0))};
  port["device"].copy(id->device, sizeof id->device - 1);
  return 0;
}

}  // namespace

bool isDeviceName(const std::string& name) {
  const auto named = [&](const std::filesystem::path& device) { return device.filename() == name; };
  return std::ranges::any_of(entriesOf("/sys/class/infiniband"), named) ||
         (!name.contains(':') && if_nametoindex(name.c_str()) != 0);
}

Config withoutDeviceName(Config config) {
  if (!config.given(Setting::device)) return config;
  FixedText<512> reason;
  if (const Status found = resolveDevice(config, reason, {listKernelsPorts, findKernelsPort}); !found) {
    const bool unfit = found.error().code() != EINVAL && isDeviceName(splitPort(config.device.data()).host);
    if (unfit) throw Trouble("{}", reasonOf(found.error()));
    throw UsageError("{}", reasonOf(found.error()));
  }
  config.forget(Setting::device);
  config.give(config.role == Role::client ? Setting::srcAddr : Setting::addr);
  return config;
}

std::string addressOfDevice(const std::string& name, const kp_address& destination) {
  Config config = parseOptions(optionText(optionFor(Setting::device), name));
  if (destination.family == KP_FAMILY_NONE) return addressText(withoutDeviceName(config).addr);
  config.role = Role::client;
  config.addr = destination;
  return addressText(withoutDeviceName(config).srcAddr);
}

}  // namespace krping::tool
