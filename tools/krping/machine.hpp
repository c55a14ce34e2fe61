// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A host and its RDMA ports, from sysfs: a new adapter may have a kernel driver long before a user-space one.
#pragma once

#include <map>

#include "tools/krping/common.hpp"

namespace krping::tool {

// host, kernel, addr, netdev, mtu, device, port, state, link_layer, rate, driver, driver_version and
// firmware, as far as they are known.
struct Machine {
  std::string operator[](const std::string& key) const { return facts.contains(key) ? facts.at(key) : ""; }
  // "rxe0 on node1 (rdma_rxe, Linux 6.1.0, MTU 1500)"
  std::string summary() const;

  std::map<std::string, std::string> facts;
};

// One for each interface of each RDMA port, or for the port alone if it has none.
std::vector<Machine> rdmaPorts();
// The port that has this local address.
Machine describeMachine(const std::string& address);

}  // namespace krping::tool
