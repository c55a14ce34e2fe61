// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the kernel knows of a device, and neither sysfs nor libibverbs tells. Devices go by name.
#pragma once

#include <krping/port.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace krping::rdma_core {

// An enum rdma_driver_id. Only a device that has a uverbs file gives it.
std::optional<uint32_t> driverIdOf(const std::string& device);
// The module knows. While it is not loaded, this goes by the driver.
bool lacksKernelVerbs(const std::string& device);
bool lacksFastRegistration(const std::string& device);
// Not one above it, such as a VLAN. Empty on InfiniBand.
std::string ownInterfaceOf(const std::string& device, uint32_t port);
// Where rdma_cm puts an address of this host's, of either family. librdmacm could tell, but would then keep
// the device open for good, and the removal of a soft device waits for that.
std::optional<kp_port_id> portBoundTo(const kp_ip_address& address);
// As `rdma resource` counts them.
std::map<std::string, uint64_t> resourcesOf(const std::string& device);

// As `rdma link`. They give 0, or an errno.
int deleteSoftDevice(const std::string& device);
int addSoftDevice(const std::string& device, const std::string& type, const std::string& interface);

}  // namespace krping::rdma_core
