// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One step of the rung `recover`: runs of that test, with what only the program can do to them and see of
// them.
#pragma once

#include "tools/krping/hosts/testbed.hpp"

namespace krping::tool {

// Throws a UsageError if one of the disturbances may not be made.
void checkDisturbances(const std::vector<Step>& steps, const Machine& port, const Invocation& invocation);

// `port` has the command's `addr`.
Report runTrial(Testbed& testbed, const std::string& disturbance, const std::string& command,
                const Machine& port, const Invocation& invocation);

}  // namespace krping::tool
