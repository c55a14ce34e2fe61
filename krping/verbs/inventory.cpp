// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/inventory.hpp"

#include <algorithm>

namespace krping {
namespace {

// As enum ib_port_state.
enum PortState : u32 { kStateDown = 1, kStateInit, kStateArmed };

// The list may grow between two calls.
template <class T>
Result<u32> takeList(Array<T>& list, uint32_t (*fill)(T*, uint32_t)) {
  constexpr u32 kSpare = 8;
  for (u32 count = 0;;) {
    TRY(list.allocate(count + kSpare));
    count = fill(list.begin(), list.size());
    if (count <= list.size()) return count;
  }
}

bool sharesPrefix(const kp_ip_address& local, const kp_address& address, u32 bits) {
  if (local.address.family != address.family || address.family == KP_FAMILY_NONE) return false;
  if (hasLinkScope(address) && std::string_view(address.scope) != local.netdev) return false;
  for (u32 bit = 0; bit < std::min<u32>(bits, 8 * sizeof address.bytes); ++bit)
    if (((local.address.bytes[bit / 8] ^ address.bytes[bit / 8]) & 0x80 >> bit % 8) != 0) return false;
  return true;
}

}  // namespace

bool isOnSubnetOf(const kp_ip_address& local, const kp_address& address) {
  return sharesPrefix(local, address, local.prefix_length);
}

// An iWARP port is in INIT while its own interface has no IPv4 address, whatever its VLANs have.
bool isDown(const Port& port) {
  return port.state == kStateDown || (!port.iwarp && (port.state == kStateInit || port.state == kStateArmed));
}

const char* stateOf(const Port& port) {
  switch (port.state) {
    case kStateDown: return "DOWN";
    case kStateInit: return "INIT";
    case kStateArmed: return "ARMED";
    default: return "ACTIVE";
  }
}

Status Inventory::listPorts() {
  portCount_ = TRY(takeList(ports_, source_.list));
  return {};
}

Status Inventory::listAddresses() {
  addressCount_ = TRY(takeList(addresses_, kp_list_addresses));
  return {};
}

const kp_ip_address* Inventory::find(const kp_address& address) const {
  for (const kp_ip_address& local : addresses())
    if (sharesPrefix(local, address, 8 * sizeof address.bytes)) return &local;
  return nullptr;
}

Result<const Port*> Inventory::portOf(const kp_ip_address& address) const {
  kp_port_id id{};
  const int result = address.address.family != KP_FAMILY_NONE ? source_.find(&address, &id) : -ENODEV;
  if (result == -ENODEV) return nullptr;
  TRY(checkCall(result, "bind_addr"));
  for (const Port& port : ports())
    if (std::string_view(port.id.device) == id.device && port.id.number == id.number) return &port;
  return nullptr;
}

}  // namespace krping
