// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/port_trouble.hpp"

#include <algorithm>

#include "krping/base/function.hpp"

namespace krping {
namespace {

bool isOutOfReach(const Port& port) { return port.obstacle != KP_OBSTACLE_NONE; }
bool isTroubled(const Port& port) { return isDown(port) || isOutOfReach(port); }

// A host may have dozens.
void describeSome(const Inventory& host, FunctionRef<bool(const Port&)> matters, TextWriter& out) {
  constexpr u32 kMostNamed = 2;
  u32 count = 0;
  for (const Port& port : host.ports()) {
    if (!isTroubled(port) || !matters(port) || ++count > kMostNamed) continue;
    if (count > 1) out.append("; ");
    describeTrouble(port, out);
  }
  if (count > kMostNamed) out.print("; and {} more ports are no better", count - kMostNamed);
}

// Those of the command's addresses that are this host's.
struct OwnPorts {
  bool any() const { return source != nullptr || destination != nullptr; }
  bool operator()(const Port& port) const { return &port == source || &port == destination; }

  const Port* source;
  const Port* destination;
};

Result<OwnPorts> ownPorts(const Inventory& host, const Config& config) {
  const auto portOf = [&](const kp_address& address) {
    const kp_ip_address* ip = host.find(address);
    return ip != nullptr ? host.portOf(*ip) : nullptr;
  };
  return OwnPorts{TRY(portOf(config.srcAddr)), TRY(portOf(config.addr))};
}

// A port that is down has no routes, so this goes by the subnets.
const Port* portTowards(const Inventory& host, const kp_address& destination) {
  const Port* found = nullptr;
  for (const kp_ip_address& ip : host.addresses()) {
    const Port* port = isOnSubnetOf(ip, destination) ? host.portOf(ip).value_or(nullptr) : nullptr;
    if (port != nullptr && (found == nullptr || isDown(*found))) found = port;
  }
  return found;
}

}  // namespace

void describeTrouble(const Port& port, TextWriter& out) {
  const char* device = port.id.device;
  switch (port.obstacle) {
    case KP_OBSTACLE_NO_KERNEL_VERBS:
      return out.print("{} has no kernel verbs, so rdma_cm hides it from krping --user too", device);
    case KP_OBSTACLE_NO_DEVICE_FILE:
      return out.print(
          "the kernel has {}, but /dev/infiniband has no file for it: --user needs ib_uverbs loaded, and "
          "in a container that folder",
          device);
    case KP_OBSTACLE_NO_PROVIDER:
      return out.print(
          "the kernel has {}, but user space lacks its provider library: --user needs ibverbs-providers, or "
          "the "
          "vendor's package",
          device);
    default: return out.print("port {} of {} is {}", port.id.number, device, stateOf(port));
  }
}

Status checkPorts(const Config& config, TextWriter& trouble) {
  Inventory host;
  TRY(host.listPorts());
  const auto hiddenFromUs = [](const Port& port) { return port.obstacle > KP_OBSTACLE_NO_KERNEL_VERBS; };
  if (!host.ports().empty() && std::ranges::all_of(host.ports(), hiddenFromUs)) {
    describeSome(host, hiddenFromUs, trouble);
    return fail(ENODEV, "{}", trouble.view());
  }
  if (std::ranges::none_of(host.ports(), isDown)) return {};

  TRY(host.listAddresses());
  const OwnPorts own = TRY(ownPorts(host, config));
  const bool noneIsUp = std::ranges::all_of(host.ports(), isTroubled);
  const auto needed = [&](const Port& port) {
    return !isOutOfReach(port) && (own.any() ? own(port) : noneIsUp);
  };
  describeSome(host, needed, trouble);
  // A port without a carrier may yet carry traffic to itself, and its state may lag behind its link's.
  const bool hopeless =
      std::ranges::any_of(std::array{&config.srcAddr, &config.addr}, [&](const kp_address* address) {
        const kp_ip_address* ip = host.find(*address);
        return ip != nullptr && ip->switched_off;
      });
  if (trouble.view().empty() || !hopeless || config.role == Role::server || config.wait != 0) return {};
  return fail(EHOSTUNREACH, "{}", trouble.view());
}

void suspectPorts(const Config& config, int code, std::string_view device, TextWriter& trouble) {
  const bool unconnected =
      code == EHOSTUNREACH || code == EADDRNOTAVAIL || code == ENODEV || code == ETIMEDOUT;
  const bool cutOff = code == ECONNREFUSED || code == ECONNRESET || code == EIO;
  Inventory host;
  if (!(unconnected || cutOff) || !host.listPorts() || std::ranges::none_of(host.ports(), isTroubled) ||
      !host.listAddresses())
    return;

  OwnPorts own = ownPorts(host, config).value_or(OwnPorts{});
  if (!own.any() && device.empty() && config.role == Role::client)
    own.source = portTowards(host, config.addr);
  const auto suspect = [&](const Port& port) {
    // noDevice() has told of those.
    if (port.obstacle == KP_OBSTACLE_NO_KERNEL_VERBS) return false;
    return own.any() ? own(port) : device.empty() ? unconnected : port.id.device == device;
  };
  describeSome(host, suspect, trouble);
}

}  // namespace krping
