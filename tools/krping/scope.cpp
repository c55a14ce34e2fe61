// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/scope.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "tools/krping/command.hpp"
#include "tools/krping/ladder.hpp"

namespace krping::tool {
namespace {

std::set<std::string> stepsOf(const std::vector<Rung>& rungs) {
  std::set<std::string> ids;
  for (const Rung& rung : rungs)
    for (const Step& step : rung.steps) ids.insert(rung.name + '/' + step.name);
  return ids;
}

}  // namespace

Scope::Scope(const Results& results) : results_(results) {
  if (results.kind == "check") {
    only_ = "";
    stepsOfOtherLadder_ = stepsOf(ladder({.user = !results.user}));
    for (const std::string& id : stepsOf(ladder({.user = results.user}))) stepsOfOtherLadder_.erase(id);
  }
  points_.insert(results.points.begin(), results.points.end());
  if (results.kind != "run" || results.cases.empty()) return;
  if (const Config config = glanceAt(results.cases[0].command); config.test == Test::conform) {
    only_ = config.only.data();
    std::ranges::replace(*only_, '-', '_');
  }
}

bool Scope::leavesOut(const Results& other, const Case& one) const {
  const bool needsRemote = one.name.starts_with(kRemotePrefix) || one.id() == "device/client";
  if (needsRemote && !results_.remote) return true;
  if (one.isConformanceCase()) return !choosesConformanceCase(one);
  if (results_.kind == "sweep") return !points_.contains(one.id());
  return results_.kind != "check" || other.kind != "check" || stepsOfOtherLadder_.contains(one.id());
}

// As the engine matches: a pattern may stop at a dot.
bool Scope::choosesConformanceCase(const Case& one) const {
  const auto matches = [&](const std::string& glob) {
    return fnmatch(glob.c_str(), one.name.c_str(), FNM_CASEFOLD) == 0;
  };
  return only_ && (only_->empty() || matches(*only_) || matches(*only_ + ".*"));
}

}  // namespace krping::tool
