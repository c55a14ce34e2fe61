// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// device=: rdma_cm knows only addresses, so a name becomes one of those.
#pragma once

#include "krping/command/config.hpp"
#include "krping/verbs/inventory.hpp"

namespace krping {

// Fills in a client's src_addr, and otherwise addr. If that was given, it must be the device's.
// A failure is written to `reason`, which its Error quotes.
Status resolveDevice(Config& config, TextWriter& reason, const PortSource& source = {});

}  // namespace krping
