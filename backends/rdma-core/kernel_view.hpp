// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the kernel knows of a device, and neither sysfs nor libibverbs tells. Devices go by name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace krping::rdma_core {

// An enum rdma_driver_id. Only a device that has a uverbs file gives it.
std::optional<uint32_t> driverIdOf(const std::string& device);
// The module knows. While it is not loaded, this goes by the driver.
bool lacksKernelVerbs(const std::string& device);
bool lacksFastRegistration(const std::string& device);

}  // namespace krping::rdma_core
