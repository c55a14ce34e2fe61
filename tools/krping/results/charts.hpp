// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which charts some results make.
#pragma once

#include "tools/krping/results/results.hpp"

namespace krping::tool {

// A <figure> for each quantity against each option that was swept. Throws a Trouble without gnuplot.
std::string drawCharts(std::span<const Results> files);

}  // namespace krping::tool
