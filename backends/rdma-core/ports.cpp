// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// port.h. The ports come from sysfs, since libibverbs hides the devices that it cannot drive.
#include <ifaddrs.h>
#include <krping/port.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/kernel_view.hpp"

using namespace krping::rdma_core;

namespace {

std::vector<std::filesystem::path> foldersIn(const std::filesystem::path& parent) {
  std::vector<std::filesystem::path> folders;
  std::error_code absent;
  for (std::filesystem::directory_iterator entry(parent, absent); entry != end(entry);
       entry.increment(absent))
    folders.push_back(entry->path());
  std::ranges::sort(folders);
  return folders;
}

// Of "4: ACTIVE", the number will do.
template <class T>
T firstWordOf(const std::filesystem::path& file) {
  T word{};
  std::ifstream(file) >> word;
  return word;
}

template <size_t N>
void copyName(std::string_view name, char (&to)[N]) {
  to[name.copy(to, N - 1)] = '\0';
}

template <class T>
uint32_t handOver(const std::vector<T>& all, T* list, uint32_t room) {
  std::copy_n(all.begin(), std::min<size_t>(all.size(), room), list);
  return all.size();
}

bool hasDeviceFile(const std::string& device) {
  std::error_code absent;
  return std::ranges::any_of(foldersIn("/sys/class/infiniband_verbs"), [&](const auto& uverbs) {
    return firstWordOf<std::string>(uverbs / "ibdev") == device &&
           std::filesystem::exists("/dev/infiniband" / uverbs.filename(), absent);
  });
}

std::span<const uint8_t> ipBytes(const sockaddr* address) {
  const auto view = [](const auto& ip) {
    return std::span(reinterpret_cast<const uint8_t*>(&ip), sizeof ip);
  };
  if (address != nullptr && address->sa_family == AF_INET)
    return view(reinterpret_cast<const sockaddr_in*>(address)->sin_addr);
  if (address != nullptr && address->sa_family == AF_INET6)
    return view(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  return {};
}

kp_ip_address describeAddress(const ifaddrs& entry) {
  kp_ip_address found{.switched_off = (entry.ifa_flags & IFF_UP) == 0};
  const std::string_view label = entry.ifa_name;  // "eth0:1" for an alias
  copyName(label.substr(0, label.find(':')), found.netdev);
  found.ifindex = if_nametoindex(found.netdev);
  const std::span<const uint8_t> bytes = ipBytes(entry.ifa_addr);
  if (bytes.empty()) return found;
  found.address.family = bytes.size() == sizeof(in_addr) ? KP_FAMILY_IPV4 : KP_FAMILY_IPV6;
  std::ranges::copy(bytes, found.address.bytes);
  for (const uint8_t byte : ipBytes(entry.ifa_netmask)) found.prefix_length += std::popcount(byte);
  return found;
}

kp_obstacle obstacleTo(const std::string& device) {
  if (countDevices([&](const ibv_device* listed) { return listed->name == device; }) == 0)
    return hasDeviceFile(device) ? KP_OBSTACLE_NO_PROVIDER : KP_OBSTACLE_NO_DEVICE_FILE;
  return lacksKernelVerbs(device) ? KP_OBSTACLE_NO_KERNEL_VERBS : KP_OBSTACLE_NONE;
}

}  // namespace

uint32_t kp_list_ports(kp_port_status* ports, uint32_t room) {
  std::vector<kp_port_status> all;
  for (const auto& device : foldersIn("/sys/class/infiniband")) {
    kp_port_status status{.obstacle = obstacleTo(device.filename()),
                          .iwarp = firstWordOf<int>(device / "node_type") == IBV_NODE_RNIC};
    copyName(device.filename().native(), status.id.device);
    for (const auto& port : foldersIn(device / "ports")) {
      status.id.number = std::strtoul(port.filename().c_str(), nullptr, 10);
      status.state = firstWordOf<uint32_t>(port / "state");
      all.push_back(status);
    }
  }
  return handOver(all, ports, room);
}

uint32_t kp_list_addresses(kp_ip_address* addresses, uint32_t room) {
  krping::Handle<ifaddrs, freeifaddrs> list;
  krping::create(list, getifaddrs);
  std::vector<kp_ip_address> all;
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    const kp_ip_address found = describeAddress(*entry);
    // Each interface comes first by its hardware address.
    std::erase_if(all, [&](const kp_ip_address& earlier) {
      return earlier.ifindex == found.ifindex && earlier.address.family == KP_FAMILY_NONE;
    });
    all.push_back(found);
  }
  return handOver(all, addresses, room);
}

// Each transport has its own rules for VLANs, bonds and partitions, and they change: so ask.
int kp_address_find_port(const kp_ip_address* address, kp_port_id* port) {
  const std::optional<kp_port_id> bound = portBoundTo(*address);
  if (!bound || obstacleTo(bound->device) != KP_OBSTACLE_NONE) return -ENODEV;
  *port = *bound;
  return 0;
}
