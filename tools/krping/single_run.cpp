// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping run`, the subcommand of each test, and rping's command line.
#include "tools/krping/command.hpp"
#include "tools/krping/results.hpp"
#include "tools/krping/terminal.hpp"
#include "tools/krping/watcher.hpp"

namespace krping::tool {
namespace {

// Brings the engine's log, the module's as much as this process's, to whoever asked for it.
LogListener relayFor(const Config& config, bool toOutput) {
  if (!config.verbose && !config.debug && !config.persistent) return {};
  return [toOutput](std::string_view line) { toOutput ? say(fmt::format("{}\n", line)) : warn(line); };
}

Report execute(const Invocation& invocation, const std::string& command, Watcher::Shown shown,
               bool forPeople) {
  const Config config = glanceAt(command);
  Testbed testbed(invocation, relayFor(config, forPeople));
  Results results;
  if (invocation.save) results = beginResults("run", testbed, givenText(config), invocation.user);

  shown.interval = invocation.interval;
  shown.linesToErrors = invocation.format == "json";
  Watcher watcher(shown, Duration(config.duration));
  Observer observer{watcher.period()};
  // Unwatched, a benchmark has the machine to itself.
  if (shown.pings || shown.listening || shown.interval != 0s || outputIsTerminal())
    observer.look = [&](const Report& live) { watcher.look(live); };

  const bool paired = testbed.isRemote() && config.role == Role::client && !config.dryRun;
  const Report report =
      paired
          ? testbed.runPair(serverCommandFor(command), command, observer)
          : testbed.run(config.role == Role::client ? testbed.local() : testbed.serving(), command, observer);
  watcher.showPings(report);
  if (invocation.save) {
    results.cases = {caseOf(report)};
    for (const Verdict& one : report.cases()) results.cases.push_back({one, report["test"]});
    results.result = report["result"];
    invocation.save->write(toJson(results));
  }
  return report;
}

ExitStatus statusOf(const Report& report) {
  if ((report.error == EINVAL || report.error == E2BIG) && !report.has("role")) return kExitUsage;
  if (report["result"] != "stopped") return exitStatusOf(report["result"]);
  // Being stopped is how a run without an end ends, but one that was cut short has not passed.
  const Config config = glanceAt(report["command"]);
  const bool endless = report.number("count") == 0 && config.duration == 0 && config.test != Test::conform;
  return config.persistent || (endless && report.number("iterations") != 0) ? kExitPass : kExitFail;
}

int runForPeople(const Invocation& invocation, const std::string& command, const Watcher::Shown& shown,
                 bool withHistogram) {
  const bool json = invocation.format == "json";
  const Report report = execute(invocation, command, json ? Watcher::Shown{} : shown, !json);
  if (json) {
    say(toJson(report));
  } else if (statusOf(report) == kExitUsage) {
    warn(report["reason"]);
  } else {
    if (!report["ignored"].empty()) warn("these have no effect here: " + report["ignored"]);
    say(glanceAt(command).dryRun ? report.text() : summaryOf(report, withHistogram));
  }
  return statusOf(report);
}

}  // namespace

int runCommand(const Invocation& invocation) {
  const Report report = execute(invocation, invocation.options, {}, false);
  say(invocation.format == "json" ? toJson(report) : report.text());
  return statusOf(report);
}

int runTest(const Invocation& invocation) {
  const Config config = parseOptions(invocation.options);
  const bool client = config.role == Role::client;
  const bool pings = client && contains(setOf({Test::ping, Test::rtt}), config.test);
  const bool latency = client && contains(setOf({Test::wlat, Test::rlat, Test::slat}), config.test);
  const bool endless = config.count == 0 && config.duration == 0;
  const bool sampled = (pings || latency) && (invocation.format == "text" || invocation.save);
  const std::string command =
      commaJoined({invocation.options, sampled ? "samples" : "",
                   pings && endless && !config.given(Setting::delay) ? "delay=1s" : ""});
  return runForPeople(invocation, command,
                      {.pings = pings && invocation.interval == 0s, .listening = config.role == Role::server},
                      latency && outputIsTerminal());
}

int runAsRping(const Invocation& invocation) {
  return runForPeople(invocation, invocation.options, {}, false);
}

}  // namespace krping::tool
