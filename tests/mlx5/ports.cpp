// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The double is in no sysfs, and this host's own ports must not count.
#include <krping/port.h>

#include <cerrno>

#include "backends/rdma-core/kernel_view.hpp"

uint32_t kp_list_ports(kp_port_status*, uint32_t) { return 0; }
uint32_t kp_list_addresses(kp_ip_address*, uint32_t) { return 0; }
int kp_address_find_port(const kp_ip_address*, kp_port_id*) { return -ENODEV; }
std::string krping::rdma_core::ownInterfaceOf(const std::string&, uint32_t) { return {}; }
