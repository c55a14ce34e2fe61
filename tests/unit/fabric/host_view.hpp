// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the simulated host says of itself without a device being opened.
#pragma once

#include <krping/memlock.h>
#include <krping/port.h>
#include <krping/query.h>

#include <optional>
#include <string>
#include <vector>

namespace krping::fake {

struct HostView {
  struct Address {
    std::string netdev;
    std::string text;  // empty for an interface without one
    uint8_t prefixLength = 0;
  };

  // eth0 and its VLANs are on the first device, and eth1 is on the second.
  std::vector<Address> addresses{{"lo", "127.0.0.1", 8},      {"eth0", "fe80::1", 64},
                                 {"eth0", "2001:db8::1", 64}, {"eth0", "192.0.2.1", 25},
                                 {"eth1", "192.0.2.129", 25}, {"bare"}};
  std::string switchedOff;  // an interface
  uint32_t secondsState = KP_PORT_ACTIVE;
  kp_obstacle obstacle = KP_OBSTACLE_NONE;
  std::optional<kp_memlock> memlock;
};

}  // namespace krping::fake
