// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What changed between two saved results.
#include <algorithm>

#include "tools/krping/invocation.hpp"
#include "tools/krping/results.hpp"
#include "tools/krping/system.hpp"
#include "tools/krping/terminal.hpp"
#include "tools/krping/text.hpp"

namespace krping::tool {
namespace {

constexpr size_t kSamplesForNoise = 3;

class Comparison {
 public:
  explicit Comparison(double thresholdPercent) : threshold_(thresholdPercent / 100) {}

  void compareMachines(const char* side, const Machine& old, const Machine& now) {
    for (const char* fact :
         {"host", "kernel", "device", "driver", "driver_version", "firmware", "mtu", "rate"})
      if (old[fact] != now[fact] && !old[fact].empty() && !now[fact].empty())
        rows_.push_back(
            {"changed", fmt::format("{} {}", side, fact), fmt::format("{} -> {}", old[fact], now[fact])});
  }

  void compareCases(const Results& old, const Results& now) {
    std::map<std::string, const Case*> before;
    for (const Case& one : old.cases) before[one.id()] = &one;
    std::map<std::string, size_t> gone;
    for (const Case& one : now.cases) {
      const auto found = before.extract(one.id());
      common_ += found.empty() ? 0 : 1;
      compareCase(found.empty() ? Case{} : *found.mapped(), one);
    }
    for (const auto& [id, one] : before) ++gone[one->group];
    for (const auto& [group, count] : gone)
      rows_.push_back({"not run", group, fmt::format("{} of its cases", count)});
  }

  size_t common() const { return common_; }
  bool regressed() const { return regressions_ != 0; }

  std::string text() const {
    std::string text = aligned(rows_);
    if (unjudged_ != 0)
      text += fmt::format("{} figures were not compared: their noise takes {} runs to measure (--repeat)\n",
                          unjudged_, kSamplesForNoise);
    return text + fmt::format("krping compare: {} ({} cases and {} figures compared)\n",
                              regressed() ? coloured("fail", fmt::format("{} regressed", regressions_))
                                          : coloured("pass", "no regression"),
                              common_, judged_);
  }

 private:
  void compareCase(const Case& old, const Case& now) {
    if (old.result == now.result) return compareFigures(old, now);
    // A capability that has gone is as much a regression as a failure.
    const bool worse = now.result == "fail" || old.result == "pass";
    regressions_ += worse ? 1 : 0;
    if (now.result == "fail")
      rows_.push_back({"newly fails", now.id(), now.reason});
    else if (now.result == "pass" && !old.result.empty())
      rows_.push_back({"newly passes", now.id()});
    else if (!old.result.empty())
      rows_.push_back({now.result == "skip" ? "newly skipped" : "stopped", now.id(), now.reason});
  }

  // A figure has moved if a gap lies between its old and its new samples that is wider than the spread of
  // either, and than the threshold: one sitting's spread understates that between sittings.
  void compareFigures(const Case& old, const Case& now) {
    const std::string& key = now.headline;
    if (!old.figures.contains(key) || !now.figures.contains(key)) return;
    if (std::min(old.figures.at(key).size(), now.figures.at(key).size()) < kSamplesForNoise)
      return void(++unjudged_);
    ++judged_;
    const bool rose = now.figure(key) > old.figure(key);
    const auto lower = std::ranges::minmax((rose ? old : now).figures.at(key));
    const auto upper = std::ranges::minmax((rose ? now : old).figures.at(key));
    const auto ratio = [](u64 more, u64 less) {
      return static_cast<double>(more) / static_cast<double>(std::max<u64>(less, 1));
    };
    const double noise = std::max(ratio(lower.max, lower.min), ratio(upper.max, upper.min));
    if (ratio(upper.min, lower.max) <= std::max(noise, 1 + threshold_)) return;

    const bool worse = rose == key.ends_with("_ns");
    regressions_ += worse ? 1 : 0;
    rows_.push_back({worse ? "slower" : "faster", now.id(),
                     fmt::format("{} {} -> {} ({:+.0f}%, noise {:.0f}%)", key,
                                 figureText(key, static_cast<double>(old.figure(key))),
                                 figureText(key, static_cast<double>(now.figure(key))),
                                 100 * (ratio(now.figure(key), old.figure(key)) - 1), 100 * (noise - 1))});
  }

  double threshold_;
  std::vector<Strings> rows_;
  size_t common_ = 0;
  size_t judged_ = 0;
  size_t unjudged_ = 0;
  size_t regressions_ = 0;
};

}  // namespace

int compare(const Invocation& invocation) try {
  exitWhenOutOfMemory();
  const Results old = loadResults(invocation.files.at(0));
  const Results now = loadResults(invocation.files.at(1));
  Comparison comparison(invocation.threshold);
  comparison.compareMachines("client", old.client, now.client);
  if (old.server.facts != old.client.facts) comparison.compareMachines("server", old.server, now.server);
  comparison.compareCases(old, now);
  if (comparison.common() == 0) throw UsageError("{} and {} have no case in common", old.file, now.file);
  if (old.user != now.user) warn("only one of the two ran with --user");
  say(comparison.text());
  finishOutput();
  return comparison.regressed() ? kExitFail : kExitPass;
} catch (const std::exception& error) {
  throw UsageError("{}", error.what());  // kExitFail would say "regression"
}

}  // namespace krping::tool
