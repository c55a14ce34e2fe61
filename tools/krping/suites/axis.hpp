// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The values that a sweep steps through.
#pragma once

#include "krping/command/option.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

// "64,1k..4k" is 64, 1k, 2k and 4k: a range doubles, and always includes its end.
std::vector<u64> parseAxis(const Option& option, const std::string& typed);

}  // namespace krping::tool
