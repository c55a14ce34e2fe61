// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `stress --shrink`: a shorter walk that fails in the same way.
#pragma once

#include "tools/krping/results/report.hpp"

namespace krping::tool {

// Gives the report of the shortest that it finds, with the first one's replay as `shrunk_from`.
Report shrink(const Report& failed, const std::function<Report(const std::string& command)>& run);

}  // namespace krping::tool
