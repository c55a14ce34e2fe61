// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What `krping check` runs, from the simplest up. The names of rungs and steps are in saved results for ever.
// No step may have the name of its rung, which the kernel's KTAP parser would take for the rung's end.
#pragma once

#include "tools/krping/common.hpp"

namespace krping::tool {

struct Step {
  std::string name;
  std::string options;
  std::string serverOptions;
};

struct Rung {
  std::string name;
  Strings needs;  // the rungs without which its result would say nothing new
  std::string hint;
  std::vector<Step> steps;  // none for the first, which only looks at the device
  bool measures = false;
};

std::vector<Rung> ladder(bool user);

}  // namespace krping::tool
