// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What `krping check` runs, from the simplest up. The names of rungs and steps are in saved results for ever.
// No step may have the name of its rung, which the kernel's KTAP parser would take for the rung's end.
//
// It needs only the engine, so that the unit tests can climb it on simulated drivers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace krping::tool {

// Commands, less their roles, addresses and ports.
struct Step {
  std::string name;
  std::string options;
  std::string serverOptions;
};

struct Rung {
  std::string idOf(const Step& step) const { return name + '/' + step.name; }

  std::string name;
  std::vector<std::string> needs;  // the rungs after whose failure its own would say nothing new
  std::string hint;
  std::vector<Step> steps;  // none for the first, which only looks at the device
  bool measures = false;
};

// Each goes to every step that can take it.
struct LadderChoice {
  bool user = false;
  std::string memMode;  // as the option spells it; empty leaves it to the steps
  bool poll = false;
  bool thorough = false;
  std::optional<std::uint64_t> seed;
  bool lossy = false;
  std::vector<std::string> with;  // the steps of the rung `recover`, which is there only if it has any
};

// In the order in which they run: those that a driver may not survive come last.
inline constexpr std::array kDisturbances{"qp_error", "disconnect", "invalidate", "outside", "run", "mtu",
                                          "device",   "rebind",     "reset",      "address", "link"};

// Whether the program makes it, and not the engine.
bool isOfTheHost(const std::string& disturbance);

std::vector<Rung> ladder(const LadderChoice& choice);

}  // namespace krping::tool
