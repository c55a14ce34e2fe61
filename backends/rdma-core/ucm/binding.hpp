// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// rdma_cm, through its device file. A folder of its own, since the kernel's header and librdmacm's clash.
#pragma once

#include <netinet/in.h>

#include <cstdint>

namespace krping::rdma_core {

struct Binding {
  uint32_t deviceIndex = 0;  // as in RDMA netlink
  uint32_t port = 0;         // 0 if the address has no device, or we may not ask
};

Binding tryBinding(const sockaddr_in6& address);

}  // namespace krping::rdma_core
