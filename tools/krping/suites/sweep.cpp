// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One test over the values of one option, or of two.
#include <algorithm>

#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/testbed.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/sweep_table.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr unsigned kSweepRounds = 3;
constexpr Settings kTakenByEveryTest{Setting::size, Setting::txdepth, Setting::qps};

class Sweep {
 public:
  explicit Sweep(const Invocation& invocation)
      : invocation_(invocation),
        config_(parseOptions(invocation.options)),
        testbed_(invocation),
        results_(beginResults("sweep", testbed_, invocation.options, invocation.user)),
        startsServer_(testbed_.isRemote() || !interfaceOf(addressText(config_.addr)).empty()) {
    results_.setFloors(invocation.floors);
    if (invocation.axes.size() == 1) addSeries("");
    for (const Axis& across : std::span(invocation.axes).subspan(1))
      for (const Axis::Value& value : across.values) addSeries(across.optionFor(value));
    if (std::ranges::all_of(results_.cases, [](const Case& point) { return point.result == "skip"; }))
      throw UsageError("{}", results_.cases[0].reason);
  }

  // Round by round, so that the spread of a point's figures covers the whole time of the sweep.
  Results run() {
    const SweepTable table(configs_, variesThePath());
    const bool text = invocation_.format == "text";
    const unsigned rounds = invocation_.repeat != 0 ? invocation_.repeat : kSweepRounds;
    std::vector<Case>& points = results_.cases;
    if (text) say(table.heading(results_, points[0]));
    for (unsigned round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < points.size(); ++i) {
        showProgress(
            static_cast<double>(round * points.size() + i) / static_cast<double>(rounds * points.size()),
            points[i].name);
        if (points[i].result.empty() || points[i].result == "pass") measure(points[i], commands_[i]);
        if (round + 1 < rounds) continue;
        holdToFloors(points[i]);
        if (text && i != 0 && points[i].series != points[i - 1].series)
          say('\n' + table.heading(results_, points[i]));
        if (text) say(table.row(points[i]));
      }
    }
    if (interrupted()) results_.result = "stopped";
    results_.conclude();
    return results_;
  }

 private:
  // `across` is the option of the second axis, if there is one.
  void addSeries(const std::string& across) {
    const Axis& along = invocation_.axes[0];
    const std::string options = commaJoined({invocation_.options, across});
    std::string series = seriesOf(options, along.option->name);
    // Such as a count, which is not otherwise part of the name.
    if (series == seriesOf(invocation_.options, along.option->name)) series = commaJoined({series, across});
    const bool oneSize = along.option->setting() == Setting::size && isAtomic(parseOptions(options).op);
    for (const Axis::Value& value :
         oneSize ? parseAxis(*along.option, std::to_string(kAtomicSize)).values : along.values) {
      Case& point = results_.cases.emplace_back();
      point.group = point.series = series;
      point.name = along.optionFor(value);
      point.axis = along.option->name;
      point.at = value.amount;
      if (!along.hasAmounts) point.label = value.text;
      results_.points.push_back(point.id());
      plan(point, commaJoined({options, point.name}));
    }
  }

  // Keywords and a second axis bring combinations that nobody has meant. Those are skipped.
  void plan(Case& point, const std::string& options) {
    const Config& config = configs_.emplace_back(parseOptions(options));
    const Headline headline = workloadOf(config).headline;
    const bool timed = !config.given(Setting::count) && !config.given(Setting::duration);
    const bool sampled = headline != Headline::bandwidth && headline != Headline::rate;
    commands_.push_back(commaJoined({options, timed ? "duration=200ms" : "", sampled ? "samples" : ""}));
    checkFloors(invocation_.floors, config);
    try {
      requireEffect(validate(options));
    } catch (const UsageError& error) {
      if (invocation_.axes.size() == 1 && invocation_.axes[0].hasAmounts) throw;
      point.result = "skip";
      point.reason = error.what();
    }
  }

  // Or a point would be measured under the name of something that it is not.
  void requireEffect(const Config& config) const {
    for (const Axis& axis : invocation_.axes)
      if (const Setting setting = axis.option->setting();
          config.ignoredSettings.has(setting) && !kTakenByEveryTest.has(setting))
        throw UsageError("this value of {} has no effect here", axis.option->name);
  }

  // The same, for what only the device can tell.
  void noteEffect(Case& point, const Report& report) const {
    if (variesThePath()) point.conditions["device"] = report["device"];
    const Config asked = glanceAt(point.command);
    for (const Axis& axis : invocation_.axes) {
      const Option& option = *axis.option;
      if (kTakenByEveryTest.has(option.setting())) continue;
      if (std::ranges::count(split(report["ignored"], ','), option.name) != 0) {
        point.result = "skip";
        point.reason = fmt::format("{} has no effect on {}", option.name, report["device"]);
        return point.figures.clear();
      }
      if (axis.hasAmounts && point.conditions.contains(option.name) &&
          report.number(option.name) != option.get(asked))
        point.reason = fmt::format("{}={} was granted", option.name, report[option.name]);
    }
  }

  // By its medians, as the table has them.
  void holdToFloors(Case& point) const {
    if (point.result != "pass" || config_.dryRun) return;
    const std::string missed = missedFloors(invocation_.floors, [&](const std::string& key) {
      return point.figures.contains(key) ? std::optional(point.figure(key)) : std::nullopt;
    });
    if (missed.empty()) return;
    point.result = "fail";
    point.reason = missed;
    point.code = kMissedFloor;
  }

  bool variesThePath() const {
    return std::ranges::any_of(invocation_.axes, [](const Axis& axis) {
      return Settings{Setting::device, Setting::srcAddr, Setting::port}.has(axis.option->setting());
    });
  }

  Report runOnce(Case& point, const std::string& command) {
    if (startsServer_ && !config_.dryRun) {
      const Report report = testbed_.runPair(serverCommandFor(command), command);
      if (report.error != EADDRINUSE) {
        point.serverCommand = serverCommandFor(command);
        return report;
      }
      startsServer_ = false;  // one is there already
    }
    return testbed_.run(testbed_.local(), command);
  }

  void measure(Case& point, const std::string& command) {
    if (interrupted() || !unreachable_.empty()) {
      if (!point.result.empty()) return;
      point.result = "skip";
      point.reason = interrupted() ? "the sweep was stopped" : unreachable_;
      return;
    }
    const Report report = runOnce(point, command);
    if (report.has("port_down") && !std::exchange(warnedOfPort_, true)) warn(report["port_down"]);
    // The rounds that it completed still stand.
    if (report["result"] == "stopped" && point.result == "pass") return;
    point.record(report);
    if (point.result == "pass") noteEffect(point, report);
    if (report.failed() && !report.has("device") && report.error != EINVAL && report.error != ENOMEM &&
        !variesThePath())
      unreachable_ = "no connection could be made for " + point.name;
    if (report.error == ECONNREFUSED && results_.tally()["pass"] != 0)
      point.reason += "; a sweep needs a persistent server";
  }

  const Invocation& invocation_;
  Config config_;
  Testbed testbed_;
  Results results_;
  Strings commands_;  // of each case, as are the next
  std::vector<Config> configs_;
  bool startsServer_;
  bool warnedOfPort_ = false;
  std::string unreachable_;
};

}  // namespace

int sweep(const Invocation& invocation) {
  const Results results = Sweep(invocation).run();
  if (invocation.format == "csv") say(toCsv(results));
  if (invocation.format == "json") say(toJson(results));
  if (invocation.save) invocation.save->write(toJson(results));
  return exitStatusOf(results.result);
}

}  // namespace krping::tool
