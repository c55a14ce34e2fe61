// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Failures that look alike, under the first of them.
#pragma once

#include "tools/krping/results/results.hpp"

namespace krping::tool {

struct Cause {
  // "2 more like it: a.b c.d", or of many, how many each family has. Empty if it stands alone.
  std::string likeIt() const;

  const Case* first;
  std::vector<const Case*> others;
};

// A run of conform that only repeats the failure of one of its cases is none.
std::vector<Cause> causesOf(std::span<const Case> cases);
// A few lines for each of the first ten.
std::string causesText(std::span<const Case> cases, std::string_view indent);

}  // namespace krping::tool
