// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Climbs the ladder, and says which rung broke and how to see it again.
#include <algorithm>

#include "tools/krping/command.hpp"
#include "tools/krping/device_rung.hpp"
#include "tools/krping/ladder.hpp"
#include "tools/krping/results.hpp"
#include "tools/krping/system.hpp"
#include "tools/krping/terminal.hpp"
#include "tools/krping/testbed.hpp"
#include "tools/krping/text.hpp"

namespace krping::tool {
namespace {

constexpr unsigned kRounds = 5;
constexpr unsigned kPortsToTry = 16;
constexpr size_t kFailuresListed = 10;

// The reasons that a crash leaves. The engine does not wait for a draft between two conformance cases.
constexpr const char* kEndedInCase = "the check did not get past this case";
constexpr const char* kEndedInOrAfterCase =
    "the check ended in this case, or in one that began soon after it";

using Cases = std::vector<Case>;

std::string describeRung(const Rung& rung, const Cases& cases) {
  const Tally tally(cases);
  Strings details;
  for (const Case& one : cases)
    if (rung.measures && one.result == "pass" &&
        one.at == (one.headline == "bytes_per_sec" ? cases.back() : cases.front()).at)
      details.push_back(fmt::format("{} {}", one.name,
                                    figureText(one.headline, static_cast<double>(one.figure(one.headline)))));
  if (tally["skip"] == cases.size())
    details = {cases[0].reason};
  else if (tally["pass"] != cases.size())
    details = {tally.text()};
  else if (details.empty())
    details = {fmt::format("{0} of {0} passed", cases.size())};

  std::string text =
      fmt::format("{} {:<10} {}\n", coloured(tally.result(), fmt::format("{:<7}", tally.result())), rung.name,
                  join(details, "; "));
  for (const Case& one : cases)
    if (!one.expected.empty()) text += fmt::format("          {}: {}\n", one.name, one.reason);
  size_t listed = 0;
  for (const Case& one : cases)
    if (one.result == "fail" && ++listed <= kFailuresListed)
      text += fmt::format("          {}: {}\n", one.name, one.reason);
  if (listed > kFailuresListed)
    text += fmt::format("          and {} more, which --save keeps\n", listed - kFailuresListed);
  if (const auto failed = std::ranges::find(cases, "fail", &Case::result); failed != cases.end())
    text += fmt::format("          Look at: {}\n          Reproduce: {}\n", failed->hint, failed->reproduce);
  return text;
}

Cases onRung(const Rung& rung, Cases cases) {
  for (Case& one : cases) {
    one.group = rung.name;
    if (one.result == "fail") one.hint = rung.hint;
  }
  return cases;
}

class Climb {
 public:
  explicit Climb(const Invocation& invocation)
      : invocation_(invocation),
        config_(parseOptions(invocation.options)),
        testbed_(invocation),
        results_(beginResults("check", testbed_, invocation.options, invocation.user)) {}

  Results run() {
    const bool text = invocation_.format == "text";
    if (text) say(heading());
    const std::vector<Rung> rungs = ladder({.user = invocation_.user});
    for (const Rung& rung : rungs) {
      progress_ = static_cast<double>(&rung - rungs.data()) / static_cast<double>(rungs.size());
      const Cases cases = onRung(rung, climb(rung));
      if (Tally(cases)["fail"] != 0) blame_[rung.name] = rung.name;
      if (text) say(describeRung(rung, cases));
      results_.cases.insert(results_.cases.end(), cases.begin(), cases.end());
    }
    results_.conclude();
    if (text) say(verdict());
    return results_;
  }

 private:
  std::string heading() const {
    const std::string server = testbed_.isRemote() ? "\n      to " + results_.server.summary() : "";
    return fmt::format("Checking {}{}\n", results_.client.summary(), server);
  }

  std::string verdict() const {
    const auto failed = std::ranges::find(results_.cases, "fail", &Case::result);
    return fmt::format("krping check: {}{} ({})\n", coloured(results_.result, results_.result),
                       failed != results_.cases.end() ? ", first at rung " + failed->group : "",
                       results_.tally().text());
  }

  Cases climb(const Rung& rung) {
    for (const std::string& need : rung.needs) {
      if (!blame_.contains(need)) continue;
      blame_[rung.name] = blame_[need];
      return unclimbed(rung, "skip", fmt::format("needs rung {}, which failed", blame_[need]));
    }
    if (rung.steps.empty()) return inspectDevices();
    if (interrupted()) return unclimbed(rung, "stopped", "the check was stopped");
    if (contains(kSoloTests, parseOptions(rung.steps[0].options).test)) return runOnEachHost(rung);
    return runPairs(rung);
  }

  static Cases unclimbed(const Rung& rung, const char* result, const std::string& reason) {
    Cases cases;
    for (const Step& step : rung.steps) cases.push_back({{step.name, result, reason}});
    return cases;
  }

  Cases inspectDevices() const {
    Cases cases;
    const auto inspect = [&](const char* name, const Machine& machine, const std::string& reproduce) {
      const std::string fault = deviceFault(machine, invocation_);
      cases.push_back({{name, fault.empty() ? "pass" : "fail", fault}});
      if (!fault.empty()) cases.back().reproduce = reproduce;
    };
    inspect("server", results_.server, onServer("krping devices"));
    if (testbed_.isRemote() || config_.given(Setting::srcAddr))
      inspect("client", results_.client, "krping devices");
    return cases;
  }

  // Round by round, so that the spread of a figure covers the whole time of its rung.
  Cases runPairs(const Rung& rung) {
    Cases cases = unclimbed(rung, "", "");
    const unsigned rounds = !rung.measures ? 1 : invocation_.repeat != 0 ? invocation_.repeat : kRounds;
    for (unsigned round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < cases.size(); ++i) {
        if (round != 0 && cases[i].result != "pass") continue;
        showProgress(progress_, fmt::format("{} {}", rung.name, cases[i].name));
        if (rung.measures) {
          cases[i].series = seriesOf(cases[i].name, "size");
          cases[i].axis = "size";
          cases[i].at = parseOptions(cases[i].name).size;
        }
        saveDraft(rung, cases, cases[i].name, kEndedInCase);
        runPair(rung.steps[i], cases[i]);
      }
    }
    return cases;
  }

  void runPair(const Step& step, Case& one) {
    Report report;
    std::string client;
    do {
      client =
          commaJoined({"client", invocation_.options,
                       config_.given(Setting::port) ? "" : fmt::format("port={}", config_.port + portsTaken_),
                       step.options});
      one.serverCommand = commaJoined({serverCommandFor(client), step.serverOptions});
      report = testbed_.runPair(one.serverCommand, client);
    } while (report.error == EADDRINUSE && !config_.given(Setting::port) && ++portsTaken_ < kPortsToTry);
    one.record(report);
    if (one.result == "fail")
      one.reproduce =
          fmt::format("{} & {}", onServer(shellLine(one.serverCommand)), shellLine(one.command + ",wait=30"));
  }

  Cases runOnEachHost(const Rung& rung) {
    Cases cases;
    runSolo(rung, testbed_.local(), results_.client["addr"], cases);
    if (testbed_.isRemote()) runSolo(rung, testbed_.serving(), results_.server["addr"], cases);
    return cases;
  }

  void runSolo(const Rung& rung, Host& host, const std::string& address, Cases& cases) {
    const Step& step = rung.steps[0];
    const bool remote = &host != &testbed_.local();
    const std::string prefix = remote ? kRemotePrefix : "";
    const auto line = [&](const std::string& command) {
      return remote ? onServer(shellLine(command)) : shellLine(command);
    };
    const auto withCasesOf = [&](const Report& report) {
      Cases all = cases;
      for (const Verdict& verdict : report.cases()) {
        Case& one = all.emplace_back(Case{verdict});
        one.name = prefix + verdict.name;
        if (one.result == "fail") one.reproduce = line(report["command"] + ",only=" + verdict.name);
      }
      return all;
    };

    showProgress(progress_, prefix + step.options);
    saveDraft(rung, cases, prefix + step.name, kEndedInCase);
    Observer observer;
    if (invocation_.save)
      observer.look = [&, drafted = std::string()](const Report& live) mutable {
        const std::string name = live["case"].empty() ? step.name : live["case"];
        if (std::exchange(drafted, live.ktap + name) != live.ktap + name && !live.ktap.empty())
          saveDraft(rung, withCasesOf(live), prefix + name, kEndedInOrAfterCase);
      };
    Config own = config_;
    own.givenSettings &= Config::bit(Setting::timeout);
    const Report report =
        testbed_.run(host, commaJoined({step.options, "addr=" + address, givenText(own)}), observer);
    cases = withCasesOf(report);
    Case& whole = cases.emplace_back(Case{{prefix + step.name}});
    whole.record(report);
    if (report.failed()) whole.reproduce = line(report.has("replay") ? report["replay"] : whole.command);
  }

  // What a crash would leave: the results so far, and last the case that is running, as stopped.
  void saveDraft(const Rung& rung, Cases cases, const std::string& running, const char* reason) try {
    if (!invocation_.save) return;
    std::erase_if(cases, [&](const Case& one) {
      return one.result.empty() || (one.name == running && one.result != "fail");
    });
    if (std::ranges::count(cases, running, &Case::name) == 0) cases.push_back({{running, "stopped", reason}});
    Results draft = results_;
    std::ranges::move(onRung(rung, std::move(cases)), std::back_inserter(draft.cases));
    draft.running = rung.name + '/' + running;
    draft.conclude();
    invocation_.save->draft(toJson(draft));
  } catch (const UsageError& error) {
    if (!std::exchange(draftFailed_, true))
      warn(fmt::format("cannot save the results so far: {}", error.what()));
  }

  std::string shellLine(const std::string& command) const {
    return fmt::format(fmt::runtime(invocation_.user ? "krping run --user {}" : "echo {} >/proc/krping"),
                       shellQuoted(command));
  }

  std::string onServer(const std::string& line) const {
    const RemoteAccess& remote = invocation_.remote;
    return testbed_.isRemote()
               ? fmt::format("{} {} {}", remote.ssh, shellQuoted(remote.host), shellQuoted(line))
               : line;
  }

  const Invocation& invocation_;
  Config config_;
  Testbed testbed_;
  Results results_;
  std::map<std::string, std::string> blame_;  // for each rung that cannot be stood on, the one that failed
  unsigned portsTaken_ = 0;
  double progress_ = 0;
  bool draftFailed_ = false;
};

}  // namespace

int check(const Invocation& invocation) {
  const Results results = Climb(invocation).run();
  if (invocation.format == "ktap") say(toKtap(results));
  if (invocation.format == "junit") say(toJunit(results));
  if (invocation.format == "json") say(toJson(results));
  if (invocation.save) invocation.save->write(toJson(results));
  return exitStatusOf(results.result);
}

}  // namespace krping::tool
