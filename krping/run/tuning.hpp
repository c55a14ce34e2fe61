// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The settings of a session's QPs that any test takes: what is asked for, and what was granted.
#pragma once

#include "krping/run/report.hpp"
#include "krping/verbs/connection.hpp"

namespace krping {

// Refuses what is over the device's limits, and ignores what its transport does not have.
Status tune(Config& config, const Device& device, u64 clientId, QpAttr& attr);
// What a QP asks for, so that no short message is fetched from the wrong process.
u32 leastInline(const Device& device);
u32 vectorFor(const Config& config, u32 index);
// Once a UD connection is up.
Status aimDatagrams(const Config& config, Connection& connection, Report& report);
void noteGrants(const Config& config, const Connection& connection, Report& report);

}  // namespace krping
