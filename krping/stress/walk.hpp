// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// All that the rest of the engine sees of stress.
#pragma once

#include "krping/run/workload.hpp"

namespace krping {

extern const WorkloadOps kStressOps;

// The kinds of step: "stress.read", and for one that must be refused "stress.keys.stale.write".
void forEachStressCase(FunctionRef<void(std::string_view name)> visit);

}  // namespace krping
