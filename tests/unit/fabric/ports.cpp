// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// port.h and memlock.h.
#include <algorithm>

#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

kp_port_id portIdOf(const kp_device_info& device) {
  kp_port_id id{.number = device.port};
  std::ranges::copy(device.name, id.device);
  return id;
}

template <class T>
uint32_t handOver(const std::vector<T>& all, T* list, uint32_t room) {
  std::copy_n(all.begin(), std::min<size_t>(all.size(), room), list);
  return all.size();
}

}  // namespace

uint32_t kp_list_ports(kp_port_status* ports, uint32_t room) {
  const Call call(Call::kMaySleep);
  if (fabric.removed) return 0;
  const kp_obstacle obstacle =
      fabric.habits.hasNoKernelVerbs ? KP_OBSTACLE_NO_KERNEL_VERBS : fabric.host.obstacle;
  std::vector<kp_port_status> all{{portIdOf(fabric.device), fabric.port.state, obstacle, fabric.iwarp()}};
  if (fabric.second)
    all.push_back({portIdOf(*fabric.second), fabric.host.secondsState, obstacle, fabric.iwarp()});
  return handOver(all, ports, room);
}

uint32_t kp_list_addresses(kp_ip_address* addresses, uint32_t room) {
  const Call call(Call::kMaySleep);
  std::vector<kp_ip_address> all;
  for (const HostView::Address& assigned : fabric.host.addresses) {
    kp_ip_address& ip = all.emplace_back(kp_ip_address{.prefix_length = assigned.prefixLength});
    ip.switched_off = assigned.netdev == fabric.host.switchedOff;
    kp_address_parse(assigned.text.data(), assigned.text.size(), &ip.address);
    assigned.netdev.copy(ip.netdev, sizeof ip.netdev - 1);
  }
  return handOver(all, addresses, room);
}

int kp_address_find_port(const kp_ip_address* address, kp_port_id* port) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  const std::string_view netdev = address->netdev;
  const bool second = netdev == "eth1" && fabric.second;
  if (kp_device_count() == 0 || !(second || netdev.starts_with("eth0"))) return -ENODEV;
  *port = portIdOf(second ? *fabric.second : fabric.device);
  return 0;
}

bool kp_memlock_query(kp_memlock* memlock) {
  const Call call(Call::kAtomic);
  if (fabric.host.memlock) *memlock = *fabric.host.memlock;
  return fabric.host.memlock.has_value();
}
