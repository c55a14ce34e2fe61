// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A host and its RDMA ports, from the kernel alone: a new adapter may have no user-space driver yet.
#pragma once

#include <map>

#include "tools/krping/util/common.hpp"

namespace krping::tool {

// host, kernel, addr, netdev, mtu, device, port, state, link_layer, rate, driver (its module), driver_id (as
// expectations name it), driver_version, firmware, kernel_verbs, fast_registration, user_verbs (why not) and
// user_only_device, as far as they are known.
struct Machine {
  std::string operator[](const std::string& key) const { return facts.contains(key) ? facts.at(key) : ""; }
  // "rxe0 on node1 (rdma_rxe, Linux 6.1.0, MTU 1500)"
  std::string summary() const;
  std::string portName() const { return (*this)["device"] + ':' + (*this)["port"]; }
  bool isUp() const;
  bool isSoft() const { return (*this)["driver"] == "rdma_rxe" || (*this)["driver"] == "siw"; }
  bool lacksKernelVerbs() const { return (*this)["kernel_verbs"] == "no"; }
  bool lacksFastRegistration() const { return (*this)["fast_registration"] == "no"; }

  std::map<std::string, std::string> facts;
};

// One for each interface of each RDMA port, or for the port alone if it has none.
std::vector<Machine> rdmaPorts();
// Without a device if there is none.
Machine portOfInterface(const std::string& interface);
// The port that has this local address.
Machine describeMachine(const std::string& address);

}  // namespace krping::tool
