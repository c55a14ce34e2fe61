// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Devices by their names or their interfaces', chosen as the engine does for device=. Like all that the
// program knows of a host, this works without the device's provider library.
#pragma once

#include "krping/command/config.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

// Of an RDMA device or any interface of this host, without a port.
bool isDeviceName(const std::string& name);

// These throw the engine's reason: as a UsageError, unless the name is right and its device is not fit.
// With the address filled in that device= stands for, and without that option.
Config withoutDeviceName(Config config);
// The device's own; or with a destination, the source for that.
std::string addressOfDevice(const std::string& name, const kp_address& destination = {});

}  // namespace krping::tool
