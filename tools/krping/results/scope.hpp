// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which cases the command behind some results asked for: one that it did, and that is missing, has vanished.
#pragma once

#include <optional>
#include <set>

#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/itinerary.hpp"

namespace krping::tool {

class Scope {
 public:
  explicit Scope(const Results& results);

  // Of a case in other results.
  bool leavesOut(const Results& other, const Case& one) const;

 private:
  bool checkLeavesOut(const Results& other, const Case& one) const;

  const Results& results_;
  std::optional<Config> conform_;  // if that was the one run
  Itinerary itinerary_;
  std::vector<Rung> rungs_;
  std::set<std::string> points_;
};

}  // namespace krping::tool
