// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A report as /proc/krping or configfs gave it, saved to a file.
#pragma once

#include "tools/krping/results/results.hpp"

namespace krping::tool {

bool isModulesReport(std::string_view text);
// Throws a UsageError that names the file.
Results resultsOfReport(const std::string& path, std::string_view text);

}  // namespace krping::tool
