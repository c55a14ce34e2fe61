// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdint>
#include <string_view>

namespace krping::rdma_core {

// 0 if there is no such interface. Not from sysfs, which after nsenter is still another namespace's.
inline uint32_t mtuOf(std::string_view interface) {
  ifreq request{};
  interface.copy(request.ifr_name, sizeof request.ifr_name - 1);
  const int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool known = ioctl(any, SIOCGIFMTU, &request) == 0;
  close(any);
  return known ? request.ifr_mtu : 0;
}

}  // namespace krping::rdma_core
