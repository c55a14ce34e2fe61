// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A seed's steps change with any option, so nothing can be cut out of a walk. This tries other walks instead,
// which are narrowed to what has failed and end one step short of the best so far.
#include "tools/krping/suites/shrink.hpp"

#include <algorithm>

#include "krping/base/math.hpp"
#include "krping/verbs/requests.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr unsigned kMostTries = 80;
constexpr unsigned kTriesWithoutGain = 24;
constexpr u64 kShortEnough = 20;
constexpr Duration kLongestSearch = 2min;

class Search {
 public:
  Search(const Report& failed, std::function<Report(const std::string&)> run)
      : first_(failed), best_(failed), run_(std::move(run)), random_(failed.number("seed")) {}

  Report shortest() {
    for (unsigned idle = 0; tries_ < kMostTries && steps() > 1 && mayGoOn(); ++idle) {
      if (idle == kTriesWithoutGain && steps() <= kShortEnough) break;
      if (adopt(commaJoined({variation(), fmt::format("seed={}", random_.below(1000))}), steps() - 1))
        idle = 0;
    }
    // What makes it no longer, and easier to read.
    for (const std::string& simpler : {focus(), std::string("qps=1"), std::string("size=64")})
      if (mayGoOn() && !best_["replay"].contains(simpler)) adopt(simpler, steps());
    if (best_["replay"] != first_["replay"]) best_.set("shrunk_from", first_["replay"]);
    return best_;
  }

 private:
  u64 steps() const { return glanceAt(best_["replay"]).count; }
  bool mayGoOn() const { return !interrupted() && Clock::now() < deadline_; }
  std::string focus() const {
    return first_["failed_case"] != "stress.other" ? "only=" + first_["failed_case"] : "";
  }

  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_.below(choices.size())];
  }

  // Those of the last steps are the likeliest to be needed.
  std::string someOperations() {
    const std::string steps = join(best_.verdict().evidence, " ");
    Strings kept;
    for (size_t opcode = 0; opcode < kOperationNames.size(); ++opcode)
      if (first_["failed_case"].ends_with(fmt::format(".{}", kOperationNames[opcode])) ||
          (steps.contains(fmt::format(" {} ", nameOf(static_cast<kp_opcode>(opcode)))) &&
           random_.below(3) != 0))
        kept.emplace_back(kOperationNames[opcode]);
    return kept.empty() ? "" : "ops=" + join(kept, "+");
  }

  // The likeliest first, and then any mixture. What it does not name stays as in the best walk.
  std::string variation() {
    if (tries_ < 3) return commaJoined({focus(), "qps=1", tries_ < 2 ? "txdepth=2" : ""});
    if (best_["replay"] != first_["replay"] && random_.below(2) == 0) return {};
    return commaJoined({oneOf({focus(), focus(), someOperations(), std::string()}),
                        oneOf({"qps=1", "qps=1", ""}),
                        oneOf({"txdepth=1", "txdepth=2", "txdepth=4", "txdepth=24"}),
                        oneOf({"", "", "size=64", "size=9k", "size=128k"})});
  }

  bool failsAlike(const Report& report) const {
    return report.failed() && report.has("replay") && report["failed_case"] == first_["failed_case"] &&
           report["symptom"] == first_["symptom"];
  }

  // Only if its replay fails too: a race may have been lucky.
  bool adopt(const std::string& changes, u64 most) {
    showProgress(static_cast<double>(++tries_) / kMostTries, fmt::format("shrinking: {} steps", steps()));
    const Config base = parseOptions(best_["replay"]);
    const std::string changed = commaJoined({changes, fmt::format("count={}", most)});
    const Report tried = run_(
        commaJoined({givenText(base, base.givenSettings - parseOptions(changed).givenSettings), changed}));
    if (!failsAlike(tried)) return false;
    Report replayed = run_(tried["replay"]);
    if (!failsAlike(replayed)) return false;
    best_ = std::move(replayed);
    return true;
  }

  const Report& first_;
  Report best_;
  const std::function<Report(const std::string&)> run_;
  Random random_;
  const Clock::time_point deadline_ = Clock::now() + kLongestSearch;
  unsigned tries_ = 0;
};

}  // namespace

Report shrink(const Report& failed, const std::function<Report(const std::string&)>& run) {
  if (failed.has("replay")) return Search(failed, run).shortest();
  warn("--shrink needs a step that has failed, and this run names none");
  return failed;
}

}  // namespace krping::tool
