// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a case failed, less what differs from one run of the same fault to the next.
#pragma once

#include "tools/krping/results/results.hpp"

namespace krping::tool {

// Of two runs of a case that failed or was an XFAIL in both.
bool showsNewSymptom(const Case& old, const Case& now);
// The same for failures that look alike, whichever operation each was trying.
std::string likenessOf(const Case& failure);

}  // namespace krping::tool
