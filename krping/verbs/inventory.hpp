// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The host's RDMA ports and IP addresses at one moment, and which belong together.
#pragma once

#include <krping/port.h>

#include "krping/base/address.hpp"
#include "krping/base/owned.hpp"

namespace krping {

using Port = kp_port_status;

bool isOnSubnetOf(const kp_ip_address& local, const kp_address& address);
// Whether it can carry no traffic. A port whose state cannot be read is not known to be.
bool isDown(const Port& port);
const char* stateOf(const Port& port);

// The program has another, since it must also find the devices that only the module can drive.
struct PortSource {
  decltype(&kp_list_ports) list = kp_list_ports;
  decltype(&kp_address_find_port) find = kp_address_find_port;
};

class Inventory {
 public:
  explicit Inventory(const PortSource& source = {}) : source_(source) {}

  Status listPorts();
  Status listAddresses();

  std::span<const Port> ports() const { return ports_.span().first(portCount_); }
  std::span<const kp_ip_address> addresses() const { return addresses_.span().first(addressCount_); }
  // Null unless it is this host's.
  const kp_ip_address* find(const kp_address& address) const;
  // Null if no port has it.
  Result<const Port*> portOf(const kp_ip_address& address) const;

 private:
  PortSource source_;
  Array<Port> ports_;
  Array<kp_ip_address> addresses_;
  u32 portCount_ = 0;
  u32 addressCount_ = 0;
};

}  // namespace krping
