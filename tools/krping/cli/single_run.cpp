// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping run`, the subcommand of each test, and rping's command line.
#include <algorithm>

#include "tools/krping/cli/watcher.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/expect_writer.hpp"
#include "tools/krping/suites/shrink.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Brings the engine's log, the module's as much as this process's, to whoever asked for it.
LogListener relayFor(const Config& config, bool toOutput) {
  if (!config.verbose && !config.debug && !config.persistent) return {};
  return [toOutput](std::string_view line) { toOutput ? say(fmt::format("{}\n", line)) : warn(line); };
}

bool isSuite(const Config& config) { return workloadOf(config).headline == Headline::cases; }

ExitStatus statusOf(const Report& report) {
  if ((report.error == EINVAL || report.error == E2BIG) && !report.has("role")) return kExitUsage;
  if (report["result"] != "stopped") return exitStatusOf(report["result"]);
  // Being stopped is how a run without an end ends, but one that was cut short has not passed.
  const Config config = glanceAt(report["command"]);
  const bool endless =
      report.number("count") == 0 && config.duration == 0 && !isSuite(config) && !report.has("runs");
  return config.persistent || (endless && report.number("iterations") != 0) ? kExitPass : kExitFail;
}

void requireAnEnd(const std::string& command) {
  const Config config = validate(command);
  if (config.persistent) throw UsageError("--repeat needs a run that ends, and a persistent server does not");
  if (config.role != Role::server && !isSuite(config) && config.count == 0 && config.duration == 0)
    throw UsageError("--repeat needs a run that ends: give it a count or a duration");
}

// One command, once or with --repeat until it does not pass.
class Runs {
 public:
  using Printer = std::function<void(const Report&)>;

  Runs(const Invocation& invocation, std::string command, const Watcher::Shown& shown, bool logToOutput)
      : invocation_(invocation),
        command_(std::move(command)),
        config_(glanceAt(command_)),
        shown_(isJson() ? Watcher::Shown{} : shown),
        testbed_(invocation, relayFor(config_, logToOutput && !isJson())),
        writer_(invocation, isStrict()) {
    shown_.interval = invocation.interval;
    shown_.linesToErrors = isJson();
    if (invocation.repeat > 1) requireAnEnd(command_);
    checkFloors(invocation.floors, config_);
    if (invocation.save || isJudged())
      results_ = beginResults("run", testbed_, givenText(config_), invocation.user);
    results_.setFloors(invocation.floors);
  }

  // Without --json, `print` gets each report.
  ExitStatus run(const Printer& print) {
    Report report;
    unsigned done = 0;
    do {
      report = runOnce();
      if (isJudged() && report.has("driver_id")) judge(report);
      if (statusOf(report) == kExitPass && !config_.dryRun) holdToFloors(report);
      if (invocation_.shrink && report.failed() && report.has("device"))
        report = shrink(
            report, [&](const std::string& command) { return testbed_.run(testbed_.serving(), command); });
      if (++done > 1 && report.failed() && !report.has("device") && config_.role == Role::client &&
          !startsServer())
        report.set("reason", report["reason"] + "; --repeat needs a persistent server, or --remote");
      if (done < invocation_.repeat && report.passed() && interrupted()) {
        report.set("result", "stopped");
        report.set("reason", fmt::format("stopped after {} of {} runs", done, invocation_.repeat));
      }
      if (invocation_.repeat > 1) report.set("runs", std::to_string(done));
      recordRun(results_, report);
      if (!isJson()) print(report);
    } while (report.passed() && done < invocation_.repeat);

    if (isJson()) say(toJson(report, results_));
    if (invocation_.save) invocation_.save->write(toJson(results_));
    if (invocation_.writeExpect) writer_.write();
    return statusOf(report);
  }

  const Case& whole() const { return results_.cases[0]; }

 private:
  bool isJson() const { return invocation_.format == "json"; }
  bool startsServer() const { return testbed_.isRemote() && config_.role == Role::client && !config_.dryRun; }

  bool isStrict() const { return config_.strict && workloadOf(config_).uses(Setting::strict); }
  bool isJudged() const {
    return workloadOf(config_).solo && (!invocation_.rows.empty() || invocation_.writeExpect);
  }

  void holdToFloors(Report& report) const {
    const std::string missed =
        missedFloors(invocation_.floors, [&](const std::string& key) { return toNumber(report[key]); });
    if (missed.empty()) return;
    report.setFailed(missed, kMissedFloor);
    report.erase("errno");
  }

  // As a whole, it has the name of its step in a check.
  void judge(Report& report) {
    const std::string seed = config_.given(Setting::seed) ? report["seed"] : "any";
    const std::string name = workloadOf(config_).name() + (isSuite(config_) ? "/suite" : "/seed=" + seed);
    Platforms ends{platformOf(results_.server, invocation_.user, report)};
    if (report.has("peer_driver_id"))
      ends.push_back({report["peer_driver_id"], ends[0].kernel, ends[0].user});
    if (invocation_.writeExpect) {
      writer_.excuseSolo(name, report, ends, [&](const std::string& command) {
        testbed_.expect(testbed_.serving(), writer_.rows());
        return testbed_.run(testbed_.serving(), command);
      });
    }
    const Verdict verdict = Expected(invocation_.rows, ends).verdictOfSolo(name, report, isStrict());
    if (verdict.reason != report.verdict().reason) report.setVerdict(verdict);
  }

  Report runOnce() {
    Watcher watcher(shown_, Duration(config_.duration));
    Observer observer{watcher.period()};
    // Unwatched, a benchmark has the machine to itself.
    if (shown_.pings || shown_.listening || shown_.interval != 0s || outputIsTerminal())
      observer.look = [&](const Report& live) { watcher.look(live); };
    Host& host = config_.role == Role::client ? testbed_.local() : testbed_.serving();
    Report report = startsServer() ? testbed_.runPair(serverCommandFor(command_), command_, observer)
                                   : testbed_.run(host, command_, observer);
    watcher.showPortDown(report);
    watcher.showPings(report);
    return report;
  }

  const Invocation& invocation_;
  std::string command_;
  Config config_;
  Watcher::Shown shown_;
  Testbed testbed_;
  ExpectWriter writer_;
  Results results_;
};

// "3 runs: median lat_p50_ns 41.0 us, from 39.2 us to 47.5 us"
std::string medianOf(const Case& whole) {
  const std::string& key = whole.headline;
  if (!whole.figures.contains(key) || whole.figures.at(key).size() < 2) return {};
  const auto text = [&](u64 value) { return fullFigureText(key, static_cast<double>(value)); };
  const auto [least, most] = std::ranges::minmax(whole.figures.at(key));
  return fmt::format("{} runs: median {} {}, from {} to {}\n", whole.figures.at(key).size(), key,
                     text(whole.figure(key)), text(least), text(most));
}

void warnOfIgnored(const Report& report) {
  Strings ignored = split(report["ignored"], ',');
  std::erase(ignored, "verbose");  // it shows the log here, whatever the engine makes of it
  if (!ignored.empty()) warn("these have no effect here: " + join(ignored, ","));
}

int runForPeople(const Invocation& invocation, const std::string& command, const Watcher::Shown& shown,
                 bool withHistogram) {
  Runs runs(invocation, command, shown, true);
  const ExitStatus status = runs.run([&](const Report& report) {
    if (statusOf(report) == kExitUsage) return warn(report["reason"]);
    if (report.number("runs") <= 1) warnOfIgnored(report);
    say(glanceAt(command).dryRun ? report.text() : summaryOf(report, withHistogram));
  });
  if (invocation.format != "json") say(medianOf(runs.whole()));
  return status;
}

}  // namespace

int runCommand(const Invocation& invocation) {
  return Runs(invocation, invocation.options, {}, false).run([](const Report& report) {
    say((report.number("runs") > 1 ? "\n" : "") + report.text());
  });
}

int runTest(const Invocation& invocation) {
  const Config config = parseOptions(invocation.options);
  const bool client = config.role == Role::client;
  const Headline headline = workloadOf(config).headline;
  const bool pings = client && headline == Headline::roundTrip;
  const bool latency = client && headline == Headline::latency;
  const bool endless = config.count == 0 && config.duration == 0;
  const bool sampled = (pings || latency) && (invocation.format == "text" || invocation.save);
  const std::string command =
      commaJoined({invocation.options, sampled ? "samples" : "",
                   pings && endless && !config.given(Setting::delay) && config.rate == 0 ? "delay=1s" : ""});
  return runForPeople(invocation, command,
                      {.pings = pings && invocation.interval == 0s, .listening = config.role == Role::server},
                      latency && outputIsTerminal());
}

int runAsRping(const Invocation& invocation) {
  return runForPeople(invocation, invocation.options, {}, false);
}

}  // namespace krping::tool
