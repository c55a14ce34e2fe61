// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// All that the rest of the engine sees of conform.
#pragma once

#include "krping/run/workload.hpp"

namespace krping {

extern const WorkloadOps kConformOps;

// In the order in which they run.
void forEachConformanceCase(FunctionRef<void(std::string_view name)> visit);

}  // namespace krping
