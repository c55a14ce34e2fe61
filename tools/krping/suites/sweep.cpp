// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One test over a range of sizes, depths or queue pair counts.
#include <algorithm>

#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/testbed.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr unsigned kSweepRounds = 3;

struct Column {
  const char* title;
  const char* key;
  double divisor;
  int decimals;
};

constexpr Column kRateColumns[] = {
    {"iterations", "iterations", 1, 0}, {"MB/s", "bytes_per_sec", 1e6, 2}, {"kop/s", "ops_per_sec", 1e3, 3}};
constexpr Column kLatencyColumns[] = {{"iterations", "iterations", 1, 0}, {"min[us]", "lat_min_ns", 1e3, 2},
                                      {"avg[us]", "lat_avg_ns", 1e3, 2},  {"p50[us]", "lat_p50_ns", 1e3, 2},
                                      {"p99[us]", "lat_p99_ns", 1e3, 2},  {"max[us]", "lat_max_ns", 1e3, 2}};

std::string rowOf(const Case& point, std::span<const Column> columns) {
  std::string row = fmt::format("{:>9}", point.at);
  if (point.result != "pass")
    return fmt::format("{}  {}: {}\n", row, coloured(point.result, point.result), point.reason);
  for (const Column& column : columns)
    row += fmt::format(" {:>10.{}f}", static_cast<double>(point.figure(column.key)) / column.divisor,
                       column.decimals);
  if (point.figure(point.headline) == 0 || point.figures.at(point.headline).size() < 2) return row + '\n';
  const auto [least, most] = std::ranges::minmax(point.figures.at(point.headline));
  return row + fmt::format(" {:>6.0f}%\n", 100 * static_cast<double>(most - least) /
                                               static_cast<double>(point.figure(point.headline)));
}

class Sweep {
 public:
  explicit Sweep(const Invocation& invocation)
      : invocation_(invocation),
        config_(parseOptions(invocation.options)),
        testbed_(invocation),
        results_(beginResults("sweep", testbed_, invocation.options, invocation.user)),
        startsServer_(testbed_.isRemote() || !interfaceOf(addressText(config_.addr)).empty()) {
    const std::string& axis = invocation.axis.option;
    for (const u64 value : invocation.axis.values)
      validate(fmt::format("{},{}={}", invocation.options, axis, value));
    const std::string series = seriesOf(invocation.options, axis);
    for (const u64 value : invocation.axis.values) {
      Case& point = results_.cases.emplace_back();
      point.group = point.series = series;
      point.name = fmt::format("{}={}", axis, axis == "size" ? sizeText(value) : std::to_string(value));
      point.axis = axis;
      point.at = value;
      results_.points.push_back(point.id());
    }
  }

  // Round by round, so that the spread of a point's figures covers the whole time of the sweep.
  Results run() {
    const bool text = invocation_.format == "text";
    const unsigned rounds = invocation_.repeat != 0 ? invocation_.repeat : kSweepRounds;
    if (text) say(heading());
    size_t done = 0;
    for (unsigned round = 1; round <= rounds; ++round) {
      for (Case& point : results_.cases) {
        showProgress(static_cast<double>(done++) / static_cast<double>(rounds * results_.cases.size()),
                     point.name);
        if (point.result.empty() || point.result == "pass") measure(point);
        if (text && round == rounds) say(rowOf(point, columns()));
      }
    }
    if (interrupted()) results_.result = "stopped";
    results_.conclude();
    return results_;
  }

 private:
  std::span<const Column> columns() const {
    const Headline headline = workloadOf(config_).headline;
    if (headline == Headline::bandwidth || headline == Headline::rate) return kRateColumns;
    return kLatencyColumns;
  }

  std::string heading() const {
    std::string text =
        fmt::format("# {} to {}, from {}\n{:>9}", results_.cases[0].series, results_.server["addr"],
                    results_.client.summary(), invocation_.axis.option);
    for (const Column& column : columns()) text += fmt::format(" {:>10}", column.title);
    return text + "  spread\n";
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

  void measure(Case& point) {
    if (interrupted() || !unreachable_.empty()) {
      if (!point.result.empty()) return;
      point.result = "skip";
      point.reason = interrupted() ? "the sweep was stopped" : unreachable_;
      return;
    }
    const bool timed = !config_.given(Setting::count) && !config_.given(Setting::duration);
    const Report report =
        runOnce(point, commaJoined({invocation_.options, point.name, timed ? "duration=200ms" : "",
                                    columns().data() == kLatencyColumns ? "samples" : ""}));
    // The rounds that it completed still stand.
    if (report["result"] == "stopped" && point.result == "pass") return;
    point.record(report);
    if (report.failed() && !report.has("device") && report.error != EINVAL && report.error != ENOMEM)
      unreachable_ = "no connection could be made for " + point.name;
    if (report.error == ECONNREFUSED && results_.tally()["pass"] != 0)
      point.reason += "; a sweep needs a persistent server";
  }

  const Invocation& invocation_;
  Config config_;
  Testbed testbed_;
  Results results_;
  bool startsServer_;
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
