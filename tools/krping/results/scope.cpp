// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/scope.hpp"

#include <algorithm>

#include "tools/krping/hosts/command.hpp"

namespace krping::tool {
namespace {

std::vector<Rung> ladderOf(const Results& results) {
  return ladder({.user = results.user, .seed = results.seed, .with = results.with});
}

bool hasStep(const std::vector<Rung>& rungs, const std::string& id) {
  return std::ranges::any_of(rungs, [&](const Rung& rung) {
    return rung.name == id ||
           std::ranges::any_of(rung.steps, [&](const Step& step) { return rung.idOf(step) == id; });
  });
}

}  // namespace

Scope::Scope(const Results& results)
    : results_(results),
      itinerary_(results.only, results.skip),
      rungs_(itinerary_.narrow(ladderOf(results))),
      points_(results.points.begin(), results.points.end()) {
  if (results.kind != "run" || results.cases.empty()) return;
  if (const Config config = glanceAt(results.cases[0].command);
      workloadOf(config).headline == Headline::cases)
    conform_ = config;
}

bool Scope::leavesOut(const Results& other, const Case& one) const {
  if (!one.device.empty() && !results_.everyDevice && one.device != results_.server.portName()) return true;
  if (one.id() == "device/client" && !results_.remote && !results_.twoPorts) return true;
  if (one.name.starts_with(kRemotePrefix) && !results_.remote) return true;
  if (one.name.starts_with(kReversePrefix) && !results_.twoPorts) return true;
  if (one.group == "wire") return !results_.twoPorts;
  if (results_.kind == "check") return checkLeavesOut(other, one);
  if (one.isConformanceCase()) return !conform_ || !conform_->selection().chooses(one.name);
  return results_.kind != "sweep" || !points_.contains(one.id());
}

// A step that no ladder of this release has was not left out on purpose.
bool Scope::checkLeavesOut(const Results& other, const Case& one) const {
  if (one.isConformanceCase()) {
    const auto conform = std::ranges::find(rungs_, one.group, &Rung::name);
    return conform == rungs_.end() || !itinerary_.choosesCase(*conform, one.nameOnItsHost());
  }
  const std::string id = one.group == "device" ? one.group : one.group + '/' + one.nameOnItsHost();
  return other.kind != "check" || (!hasStep(rungs_, id) && hasStep(ladderOf(other), id));
}

}  // namespace krping::tool
