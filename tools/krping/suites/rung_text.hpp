// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a rung has gone, for a person.
#pragma once

#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/ladder.hpp"

namespace krping::tool {

std::string describeRung(const Rung& rung, const std::vector<Case>& cases);

}  // namespace krping::tool
