// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Climbs the ladder, and says which rung broke and how to see it again.
#include <krping/engine.h>

#include <algorithm>

#include "tools/krping/disrupt/trial.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/testbed.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/device_rung.hpp"
#include "tools/krping/suites/expect_writer.hpp"
#include "tools/krping/suites/itinerary.hpp"
#include "tools/krping/suites/reproduction.hpp"
#include "tools/krping/suites/rung_text.hpp"
#include "tools/krping/suites/survey.hpp"
#include "tools/krping/suites/wire_watch.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr unsigned kRounds = 5;
constexpr unsigned kPortsToTry = 16;

// The reasons that a crash leaves. The engine does not wait for a draft between two conformance cases.
constexpr const char* kEndedInCase = "the check did not get past this case";
constexpr const char* kEndedInOrAfterCase =
    "the check ended in this case, or in one that began soon after it";

using Cases = std::vector<Case>;

Cases onRung(const Rung& rung, Cases cases) {
  for (Case& one : cases) {
    one.group = rung.name;
    if (one.result == "fail") one.hint = rung.hint;
  }
  return cases;
}

class Climb {
 public:
  Climb(const Invocation& invocation, ExpectWriter& writer, const Survey& survey)
      : invocation_(invocation),
        survey_(survey),
        config_(parseOptions(invocation.options)),
        itinerary_(invocation.only, invocation.skip),
        testbed_(invocation),
        writer_(writer),
        results_(beginResults("check", testbed_,
                              commaJoined({isRemoteClient() ? "client" : "", invocation.options}),
                              invocation.user)) {
    results_.only = invocation.only;
    results_.skip = invocation.skip;
    results_.seed = invocation.ladder.seed;
    results_.with = invocation.ladder.with;
    if (results_.twoPorts) wire_.emplace(results_);
  }

  Results run() {
    const bool text = invocation_.format == "text";
    const std::vector<Rung> rungs = itinerary_.narrow(ladder(invocation_.ladder));
    if (rungs.back().name == "recover") checkDisturbances(rungs.back().steps, results_.server, invocation_);
    if (text) say(heading());
    for (const Rung& rung : rungs) {
      if (rung.name == "recover") judgeWire();  // which may start the counters anew
      progress_ = static_cast<double>(&rung - rungs.data()) / static_cast<double>(rungs.size());
      const Cases cases = onRung(rung, climb(rung));
      // Once its rows have been written, a failure will no longer hold back the rungs above it.
      if (Tally(cases)["fail"] != 0 && (!invocation_.writeExpect || rung.steps.empty()))
        blocking_.insert(rung.name);
      keep(rung, cases);
    }
    judgeWire();
    results_.conclude();
    if (text) say(hintAtGlobalKey() + verdict());
    return results_;
  }

 private:
  // Then -d picks this host's source. Otherwise it is the device that has both ends.
  bool isRemoteClient() const { return testbed_.isRemote() && !invocation_.recovers; }

  void keep(const Rung& rung, const Cases& cases) {
    if (invocation_.format == "text") say(describeRung(rung, cases));
    results_.cases.insert(results_.cases.end(), cases.begin(), cases.end());
  }

  void judgeWire() {
    if (wire_ && !invocation_.recovers) keep({"wire"}, {wire_->judge()});
    wire_.reset();
  }

  std::string heading() const {
    std::string server =
        testbed_.isRemote() || results_.twoPorts ? "\n      to " + results_.server.summary() : "";
    if (results_.twoPorts && !invocation_.recovers) server += ", with conform and stress in both directions";
    return fmt::format("Checking {}{}\n", results_.client.summary(), server);
  }

  std::string hintAtGlobalKey() const {
    const bool lacksRkeys =
        !invocation_.user && invocation_.ladder.memMode != "dma" &&
        (results_.client.lacksFastRegistration() || results_.server.lacksFastRegistration());
    if (!lacksRkeys || results_.tally()["skip"] == 0) return {};
    return "Without fast registration, READ and WRITE need --mem-mode dma, which opens all memory to the "
           "peer\n";
  }

  std::string verdict() const {
    const auto failed = std::ranges::find(results_.cases, "fail", &Case::result);
    return fmt::format("krping {}: {}{} ({})\n", invocation_.recovers ? "recover" : "check",
                       coloured(results_.result, results_.result),
                       failed != results_.cases.end() ? ", first at rung " + failed->group : "",
                       results_.tally().text());
  }

  Cases climb(const Rung& rung) {
    if (const std::string failed = failureBelow(rung.name); !failed.empty())
      return unclimbed(rung, "skip", fmt::format("needs rung {}, which failed", failed));
    if (rung.steps.empty()) return inspectDevices();
    if (interrupted()) return unclimbed(rung, "stopped", "the check was stopped");
    if (rung.name == "recover") return runTrials(rung);
    return casesOf(rung.name) != nullptr ? runOnEachHost(rung) : runPairs(rung);
  }

  // Through the rungs that are left out, too.
  std::string failureBelow(const std::string& name) const {
    const std::vector<Rung> whole = ladder(invocation_.ladder);
    for (const std::string& need : std::ranges::find(whole, name, &Rung::name)->needs)
      if (std::string failed = blocking_.contains(need) ? need : failureBelow(need); !failed.empty())
        return failed;
    return {};
  }

  // What conform has shown on each host comes first, unless it would take the rows over the engine's limit.
  void handOutRows() {
    for (const Host* host : {&testbed_.local(), &testbed_.serving()}) {
      std::string rows = writer_.rows();
      const std::string lessons = join(lessons_[host], "\n") + '\n';
      if (!lessons_[host].empty() && lessons.size() + rows.size() <= KRPING_EXPECT_MAX)
        rows.insert(0, lessons);
      testbed_.expect(*host, std::move(rows));
    }
  }

  // False if a row says otherwise.
  bool mayRun(const Rung& rung, const Step& step, const Platforms& ends, Case& one) const {
    if (itinerary_.names(rung, step)) return true;
    one.reason = Expected(invocation_.rows, ends).reasonToSkip(rung.idOf(step));
    if (!one.reason.empty()) one.result = "skip";
    return one.reason.empty();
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
    inspect("server", results_.server,
            testbed_.isRemote() ? lineOnRemoteHost("krping devices", invocation_.remote) : "krping devices");
    if (testbed_.isRemote() || config_.given(Setting::srcAddr))
      inspect("client", results_.client, "krping devices");
    return cases;
  }

  // Round by round, so that the spread of a figure covers the whole time of its rung.
  Cases runPairs(const Rung& rung) {
    Cases cases = unclimbed(rung, "", "");
    handOutRows();
    const unsigned rounds = !rung.measures ? 1 : invocation_.repeat != 0 ? invocation_.repeat : kRounds;
    for (unsigned round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < cases.size(); ++i) {
        const Step& step = rung.steps[i];
        if (round == 0 ? !mayRun(rung, step, bothEnds(), cases[i]) : cases[i].outcome() != "pass") continue;
        showProgress(progress_, fmt::format("{} {}", rung.name, cases[i].name));
        if (rung.measures) {
          cases[i].series = seriesOf(cases[i].name, "size");
          cases[i].axis = "size";
          cases[i].at = parseOptions(cases[i].name).size;
        }
        saveDraft(rung, cases, cases[i].name, kEndedInCase);
        runPair(step, cases[i]);
        if (cases[i].result == "fail" || round + 1 == rounds) judgePair(rung.idOf(step), cases[i]);
      }
    }
    return cases;
  }

  void judgeStep(const std::string& id, Case& one) {
    Expected(invocation_.rows, bothEnds()).judge(id, one, invocation_.strict);
    if (invocation_.writeExpect) writer_.excuse(id, one, bothEnds());
  }

  void judgePair(const std::string& id, Case& one) {
    judgeStep(id, one);
    if (one.result == "fail")
      one.reproduce = fmt::format("{} & {}", lineToRunOn(testbed_.serving(), one.serverCommand),
                                  lineToRunOn(testbed_.local(), one.command + ",wait=30"));
  }

  Platforms bothEnds() const {
    return {platformOf(results_.client, invocation_.user), platformOf(results_.server, invocation_.user)};
  }

  void runPair(const Step& step, Case& one) {
    Report report;
    std::string client;
    do {
      client =
          commaJoined({"client", invocation_.options,
                       config_.given(Setting::port) ? "" : fmt::format("port={}", config_.port + portsTaken_),
                       step.options});
      one.serverCommand =
          givenText(parseOptions(commaJoined({serverCommandFor(client), step.serverOptions})));
      report = testbed_.runPair(one.serverCommand, client);
    } while (report.error == EADDRINUSE && !config_.given(Setting::port) && ++portsTaken_ < kPortsToTry);
    if (wire_) wire_->add(report);
    one.record(report);
    // A device without a uverbs file tells its driver only to the module.
    if (report.has("driver_id")) results_.client.facts.try_emplace("driver_id", report["driver_id"]);
  }

  Cases runTrials(const Rung& rung) {
    Cases cases = unclimbed(rung, "", "");
    handOutRows();
    for (size_t i = 0; i < cases.size(); ++i) {
      const Step& step = rung.steps[i];
      Case& one = cases[i];
      if (!mayRun(rung, step, bothEnds(), one)) continue;
      showProgress(progress_, "recover " + step.name);
      saveDraft(rung, cases, step.name, kEndedInCase);
      one.series = "recover,with=" + step.name;
      Settings there{Setting::addr, Setting::timeout};
      if (!isRemoteClient()) there.add(Setting::device);
      const std::string options = testbed_.isRemote() ? givenText(config_, there) : invocation_.options;
      for (unsigned round = 0; round == 0 || (round < invocation_.repeat && one.result == "pass"); ++round)
        one.record(runTrial(testbed_, step.name,
                            commaJoined({options, step.options, invocation_.trialOptions}), results_.server,
                            invocation_));
      judgeStep(rung.idOf(step), one);
      if (one.result != "fail") continue;
      one.reproduce = isOfTheHost(step.name) ? lineToDisturb(one.command, step.name, invocation_)
                                             : lineToRunOn(testbed_.serving(), one.command);
    }
    return cases;
  }

  // Where a run of conform or stress has its ends.
  struct Placing {
    const char* prefix;
    Host* host;
    const Machine* responder;
    const Machine* requester;
  };

  std::vector<Placing> placings() {
    Host* const local = &testbed_.local();
    const Machine *client = &results_.client, *server = &results_.server;
    if (results_.twoPorts) return {{"", local, server, client}, {kReversePrefix, local, client, server}};
    if (!testbed_.isRemote()) return {{"", local, client, client}};
    return {{"", local, client, client}, {kRemotePrefix, &testbed_.serving(), server, server}};
  }

  // What one direction has shown must not excuse the other.
  Cases runOnEachHost(const Rung& rung) {
    Cases cases;
    std::map<const Host*, Strings> learnt;
    for (const Placing& placing : placings()) {
      const Strings lessons = runSolo(rung, placing, cases);
      learnt[placing.host].insert(learnt[placing.host].begin(), lessons.begin(), lessons.end());
    }
    for (const auto& [host, lessons] : learnt)
      if (!lessons.empty()) lessons_[host] = lessons;
    return cases;
  }

  // Gives its lessons.
  Strings runSolo(const Rung& rung, const Placing& placing, Cases& cases) {
    Host& host = *placing.host;
    const Step& step = rung.steps[0];
    const std::string prefix = placing.prefix;
    Case whole{{prefix + step.name}};
    const Platform responder = platformOf(*placing.responder, invocation_.user);
    if (!mayRun(rung, step, {platformOf(*placing.requester, invocation_.user), responder}, whole)) {
      cases.push_back(whole);
      return {};
    }

    const auto withCasesOf = [&](const Report& report) {
      Cases all = cases;
      for (const Verdict& verdict : report.cases()) {
        Case& one = all.emplace_back(Case{verdict});
        one.name = prefix + verdict.name;
        if (one.result == "fail")
          one.reproduce = lineToRunOn(host, report["command"] + ",only=" + verdict.name);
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
    handOutRows();
    const Report report = testbed_.run(host, soloCommand(rung, placing), observer);
    if (wire_) wire_->add(report);
    cases = withCasesOf(report);
    Platforms ends{platformOf(*placing.requester, invocation_.user, report)};
    if (results_.twoPorts) ends.push_back(responder);
    Report judged = report;
    judged.setVerdict(
        Expected(invocation_.rows, ends).verdictOfSolo(rung.idOf(step), report, invocation_.strict));
    whole.record(judged);
    if (judged.failed())
      whole.reproduce = lineToRunOn(host, report.has("replay") ? report["replay"] : whole.command);
    cases.push_back(whole);
    return learnFrom(report, rung, host, ends);
  }

  std::string soloCommand(const Rung& rung, const Placing& placing) const {
    return commaJoined({rung.steps[0].options, itinerary_.optionsFor(rung),
                        invocation_.strict && rung.name == "conform" ? "strict" : "",
                        "addr=" + (*placing.responder)["addr"],
                        results_.twoPorts ? "src_addr=" + (*placing.requester)["addr"] : "",
                        givenText(config_, {Setting::timeout})});
  }

  Strings learnFrom(Report report, const Rung& rung, Host& host, const Platforms& ends) {
    if (invocation_.writeExpect) {
      report = writer_.excuseSolo(rung.idOf(rung.steps[0]), report, ends, [&](const std::string& command) {
        showProgress(progress_, rung.name + " again, with the rows so far");
        handOutRows();
        return testbed_.run(host, command);
      });
    }
    return report.ktap.empty() ? Strings() : lessonsOf(report);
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
    invocation_.save->draft(toJson(survey_.with(draft)));
  } catch (const UsageError& error) {
    if (!std::exchange(draftFailed_, true))
      warn(fmt::format("cannot save the results so far: {}", error.what()));
  }

  std::string lineToRunOn(const Host& host, const std::string& command) {
    return lineToRun(command, &host != &testbed_.local(), lessons_[&host], invocation_);
  }

  const Invocation& invocation_;
  const Survey& survey_;
  Config config_;
  Itinerary itinerary_;
  Testbed testbed_;
  ExpectWriter& writer_;
  Results results_;
  std::optional<WireWatch> wire_;
  std::set<std::string> blocking_;  // the rungs that have failed, and cannot be stood on
  std::map<const Host*, Strings> lessons_;
  unsigned portsTaken_ = 0;
  double progress_ = 0;
  bool draftFailed_ = false;
};

}  // namespace

int check(const Invocation& invocation) {
  ExpectWriter writer(invocation, invocation.strict);
  Survey survey(invocation);
  for (const Invocation& onDevice : survey.invocations()) survey.add(Climb(onDevice, writer, survey).run());
  const Results& results = survey.results();
  if (invocation.format == "text") say(survey.verdict());
  if (invocation.format == "ktap") say(toKtap(results));
  if (invocation.format == "junit") say(toJunit(results));
  if (invocation.format == "json") say(toJson(results));
  if (invocation.save) invocation.save->write(toJson(results));
  if (invocation.writeExpect) writer.write();
  return exitStatusOf(results.result);
}

}  // namespace krping::tool
