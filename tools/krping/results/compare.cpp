// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What changed between two saved results.
#include <algorithm>

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/results/scope.hpp"
#include "tools/krping/results/symptom.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr size_t kSamplesForNoise = 3;
constexpr size_t kMissingListed = 10;

double ratio(u64 more, u64 less) {
  return static_cast<double>(more) / static_cast<double>(std::max<u64>(less, 1));
}

// That of the middle figure. On a busy machine a few samples may agree by luck.
double usualSpread(const Results& results) {
  std::vector<double> spreads;
  for (const Case& one : results.cases) {
    if (!one.figures.contains(one.headline)) continue;
    const auto [least, most] = std::ranges::minmax(one.figures.at(one.headline));
    spreads.push_back(ratio(most, least));
  }
  std::ranges::sort(spreads);
  return spreads.empty() ? 1 : spreads[(spreads.size() - 1) / 2];
}

// Then the reason of the suite's run only repeats that of its first case to fail.
bool hasFailedConformanceCase(const Results& results) {
  return std::ranges::any_of(results.cases,
                             [](const Case& one) { return one.isConformanceCase() && one.result == "fail"; });
}

size_t samplesOfBoth(const Case& old, const Case& now, const std::string& key) {
  if (!old.figures.contains(key) || !now.figures.contains(key)) return 0;
  return std::min(old.figures.at(key).size(), now.figures.at(key).size());
}

struct Change {
  bool rose;
  bool moved;
  bool stayed;
  std::string text;
};

class Comparison {
 public:
  Comparison(const Invocation& invocation, const Results& old, const Results& now)
      : invocation_(invocation),
        usualSpread_(std::max(usualSpread(old), usualSpread(now))),
        suiteRepeatsACase_(hasFailedConformanceCase(now)) {
    if (old.devices.empty()) compareMachines("client", old.client, now.client);
    if (old.server.facts != old.client.facts) compareMachines("server", old.server, now.server);
    for (const Machine& device : old.devices)
      if (const auto same = std::ranges::find(now.devices, device.portName(), &Machine::portName);
          same != now.devices.end())
        compareMachines(device.portName(), device, *same);
    compareCases(old, now);
  }

  size_t common() const { return common_; }
  bool regressed() const { return regressions_ != 0; }

  std::string text() const {
    Strings counts{fmt::format("{} cases and {} figures compared", common_, judged_)};
    if (unjudged_ != 0) counts.push_back(fmt::format("{} figures not judged", unjudged_));
    if (vanished_ != 0) counts.push_back(fmt::format("{} cases vanished", vanished_));
    if (leftOut_ != 0) counts.push_back(fmt::format("{} cases left out", leftOut_));
    return aligned(rows_) + fmt::format("krping compare: {} ({})\n",
                                        regressed()
                                            ? coloured("fail", fmt::format("{} regressed", regressions_))
                                            : coloured("pass", "no regression"),
                                        join(counts, "; "));
  }

 private:
  void regress(Strings row) {
    ++regressions_;
    rows_.push_back(std::move(row));
  }

  void leaveUnjudged(Strings row) {
    ++unjudged_;
    rows_.push_back(std::move(row));
  }

  void compareMachines(const std::string& side, const Machine& old, const Machine& now) {
    for (const char* fact :
         {"host", "kernel", "device", "driver", "driver_version", "firmware", "mtu", "rate"})
      if (old[fact] != now[fact] && !old[fact].empty() && !now[fact].empty())
        rows_.push_back(
            {"changed", fmt::format("{} {}", side, fact), fmt::format("{} -> {}", old[fact], now[fact])});
  }

  void compareCases(const Results& old, const Results& now) {
    std::multimap<std::string, const Case*> before;
    for (const Case& one : old.cases) before.emplace(one.id(), &one);
    for (const Case& one : now.cases) {
      const auto found = before.extract(one.id());
      common_ += found.empty() ? 0 : 1;
      found.empty() ? compareOutcomes({}, one) : compareCase(*found.mapped(), one);
    }

    const Scope scope(now);
    std::map<std::string, Strings> vanished, leftOut;
    for (const auto& [id, one] : before)
      (scope.leavesOut(old, *one) ? leftOut : vanished)[one->fullGroup()].push_back(one->name);
    vanished_ = listMissing("vanished", vanished);
    leftOut_ = listMissing("left out", leftOut);
    regressions_ += vanished_ + (invocation_.strict ? leftOut_ : 0);
  }

  size_t listMissing(const char* how, std::map<std::string, Strings>& groups) {
    size_t total = 0;
    for (auto& [group, names] : groups) {
      const size_t count = names.size();
      names.resize(std::min(count, kMissingListed));
      rows_.push_back({how, group,
                       fmt::format("{} of its cases: {}{}", count, join(names, " "),
                                   count > names.size() ? " ..." : "")});
      total += count;
    }
    return total;
  }

  void compareCase(const Case& old, const Case& now) {
    compareOutcomes(old, now);
    compareSymptoms(old, now);
    if (invocation_.casesOnly || !old.isMeasured() || !now.isMeasured()) return;
    compareConditions(old, now);
    compareFigure(old, now, old.headline);
    if (const std::string peers = "peer_" + old.headline; now.figures.contains(peers))
      compareFigure(old, now, peers);
    if (invocation_.p99) compareFigure(old, now, "lat_p99_ns");
    for (const char* key : {"cpu_ns_per_op", "peer_cpu_ns_per_op", "lost_msgs"}) mentionCost(old, now, key);
  }

  // Each change once, though every case may have it.
  void compareConditions(const Case& old, const Case& now) {
    for (const auto& [key, value] : now.conditions) {
      if (!old.conditions.contains(key) || old.conditions.at(key) == value) continue;
      const std::string change = fmt::format("{} {} -> {}", key, old.conditions.at(key), value);
      if (changedConditions_.insert(change).second) rows_.push_back({"changed", now.id(), change});
    }
  }

  // These explain a regression, and are none by themselves.
  void mentionCost(const Case& old, const Case& now, const std::string& key) {
    if (samplesOfBoth(old, now, key) < kSamplesForNoise) return;
    if (const Change change = changeOf(old, now, key); change.moved)
      rows_.push_back({change.rose ? "costs more" : "costs less", now.id(), change.text});
  }

  // An old case without a result is one that was not there.
  void compareOutcomes(const Case& old, const Case& now) {
    if (old.outcome() == now.outcome()) return;
    const bool worked = old.result == "pass" && old.expected != "xfail";
    if (now.result == "fail") {
      regress({"newly fails", now.id(), now.seen()});
    } else if (now.expected == "xfail") {
      const std::string why = now.reason + (now.symptom.empty() ? "" : ": " + now.seen());
      if (worked && !now.isRace())
        regress({"fault is back", now.id(), why});
      else
        rows_.push_back({"known fault", now.id(), why});
    } else if (now.result == "pass") {
      if (!worked && !old.result.empty()) rows_.push_back({"newly passes", now.id(), now.reason});
    } else if (!old.result.empty()) {
      // A capability that has gone is as much a regression as a failure.
      regressions_ += old.result == "pass" ? 1 : 0;
      rows_.push_back({now.result == "skip" ? "newly skipped" : "stopped", now.id(), now.reason});
    }
  }

  void compareSymptoms(const Case& old, const Case& now) {
    const bool newlyFails = now.result == "fail" && old.result != "fail";
    if (newlyFails || old.wording().empty() || now.wording().empty() || !showsNewSymptom(old, now)) return;
    if (suiteRepeatsACase_ && workloadOf(glanceAt(now.command)).headline == Headline::cases) return;
    regress({"new symptom", now.id(), fmt::format("{} -> {}", old.seen(), now.seen())});
  }

  // A figure has moved if a gap lies between its old and its new samples that is wider than the spread of
  // either, and than the threshold: one sitting's spread understates that between sittings. It has stayed
  // only if the spreads and the step between the medians are all within the threshold.
  Change changeOf(const Case& old, const Case& now, const std::string& key) const {
    const u64 before = old.figure(key);
    const u64 after = now.figure(key);
    const bool rose = after > before;
    const auto lower = std::ranges::minmax((rose ? old : now).figures.at(key));
    const auto upper = std::ranges::minmax((rose ? now : old).figures.at(key));
    const double noise = std::max({ratio(lower.max, lower.min), ratio(upper.max, upper.min), usualSpread_});
    const double limit = 1 + invocation_.threshold / 100;
    return {.rose = rose,
            .moved = ratio(upper.min, lower.max) > std::max(noise, limit),
            .stayed = std::max(noise, ratio(std::max(before, after), std::min(before, after))) <= limit,
            .text = fmt::format("{} {} -> {} ({:+.0f}%, noise {:.0f}%)", key,
                                figureText(key, static_cast<double>(before)),
                                figureText(key, static_cast<double>(after)), 100 * (ratio(after, before) - 1),
                                100 * (noise - 1))};
  }

  void compareFigure(const Case& old, const Case& now, const std::string& key) {
    if (!old.figures.contains(key)) return;
    if (const size_t samples = samplesOfBoth(old, now, key); samples < kSamplesForNoise)
      return leaveUnjudged({"too few samples", now.id(),
                            fmt::format("{} has {} of the {} that show its noise (--repeat)", key, samples,
                                        kSamplesForNoise)});
    const Change change = changeOf(old, now, key);
    if (!change.moved && !change.stayed) return leaveUnjudged({"too noisy", now.id(), change.text});

    ++judged_;
    if (!change.moved) return;
    if (change.rose == key.ends_with("_ns")) return regress({"slower", now.id(), change.text});
    rows_.push_back({"faster", now.id(), change.text});
  }

  const Invocation& invocation_;
  double usualSpread_;
  bool suiteRepeatsACase_;
  std::vector<Strings> rows_;
  std::set<std::string> changedConditions_;
  size_t common_ = 0;
  size_t vanished_ = 0;
  size_t leftOut_ = 0;
  size_t judged_ = 0;
  size_t unjudged_ = 0;
  size_t regressions_ = 0;
};

}  // namespace

int compare(const Invocation& invocation) try {
  exitWhenOutOfMemory();
  Results old = loadResults(invocation.files.at(0));
  Results now = loadResults(invocation.files.at(1));
  // A port that has gone down leaves a check of several with one.
  if (old.devices.empty() != now.devices.empty()) {
    Results& single = old.devices.empty() ? old : now;
    single.devices = {single.server};
    for (Case& one : single.cases) one.device = single.server.portName();
  }
  const Comparison comparison(invocation, old, now);
  if (comparison.common() == 0) throw UsageError("{} and {} have no case in common", old.file, now.file);
  if (old.user != now.user) warn("only one of the two ran with --user");
  say(comparison.text());
  finishOutput();
  return comparison.regressed() ? kExitFail : kExitPass;
} catch (const std::exception& error) {
  throw UsageError("{}", error.what());  // kExitFail would say "regression"
}

}  // namespace krping::tool
