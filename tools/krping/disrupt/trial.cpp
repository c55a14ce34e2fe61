// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/disrupt/trial.hpp"

#include <numeric>

#include "backends/rdma-core/kernel_view.hpp"
#include "krping/base/math.hpp"
#include "tools/krping/disrupt/upset.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Drivers free some things from work queues.
constexpr Duration kFreeing = 5s;

// The run has ended by itself, or the user wants it to.
struct CutShort : std::exception {};

// The port's state may lag behind a carrier that has gone.
bool isUp(const std::string& address) {
  const Machine port = describeMachine(address);
  return port.isUp() && firstLine("/sys/class/net/" + port["netdev"] + "/carrier") == "1";
}

// One disturbance of the host, under one run.
class Trial final : public Onlooker {
 public:
  Trial(Run& run, Upset& upset, const Machine& port, Duration patience)
      : run_(run), upset_(upset), address_(port["addr"]), patience_(patience) {}

  Report conduct() {
    attempt([&] {
      // The run has deadlines of its own until it has connected.
      await(std::chrono::years(1), [&] { return live()["state"] == "running"; });
      if (!awaitTraffic()) throw NotFollowed("expected traffic before the disturbance, found none");
      upset_.prepare(*this);
      linger();
      disturb();
    });
    const bool endedByItself = run_.wait(0s);
    for (run_.stop(); !run_.wait(50ms);) continue;

    Report report = run_.report();
    if (!failure_.reason.empty() && (!report.failed() || failure_.code.empty()))
      report.setFailed(failure_.reason, failure_.code);
    if (!recovery_ || report["result"] != "stopped" || endedByItself) return report;
    report.setVerdict({.result = "pass"});
    report.set("recover_avg_ns", std::to_string(recovery_->count()));
    return report;
  }

  void expect(const std::string& what, const std::function<bool()>& condition) override {
    if (!await(patience_, condition))
      throw NotFollowed("expected {}, found that it did not happen within {}", what,
                        timeText(static_cast<double>(patience_.count())));
  }
  Report live() override { return run_.report(); }

 private:
  // The first failure stands. One without a code is the host's, and no row excuses it.
  bool attempt(const std::function<void()>& deed) {
    const auto keep = [&](const char* reason, const char* code) {
      if (failure_.reason.empty()) return void(failure_ = {.reason = reason, .code = code});
      failure_ = {.reason = failure_.reason + "; then " + reason};
    };
    try {
      deed();
      return true;
    } catch (const NotFollowed& fault) {
      keep(fault.what(), nameOf(Symptom::timeout));
    } catch (const CutShort&) {
      return false;
    } catch (const std::exception& trouble) {
      keep(trouble.what(), "");
    }
    return false;
  }

  bool await(Duration patience, const std::function<bool()>& condition) {
    return eventually(patience, [&] {
      if (interrupted() || run_.wait(0s)) throw CutShort();
      return condition();
    });
  }

  // More commands than can have been under way.
  bool awaitTraffic() {
    const Report start = live();
    const u64 enough = start.number("commands") + 2 * start.number("qps") * start.number("txdepth");
    return await(patience_, [&] { return live().number("commands") > enough; });
  }

  void linger() {
    if (!random_) random_.emplace(live().number("seed"));
    await(random_->between(20, 300) * 1ms, [] { return false; });
  }

  void disturb() {
    const bool followed = attempt([&] {
      upset_.apply();
      upset_.follow(*this);
      linger();
    });
    const auto mending = Clock::now();
    if (!attempt([&] { upset_.undo(); }) || !followed) return;

    // Many cards train their link anew after any change, and traffic within a host need not wait for that.
    expect("the port to be up again", [&] { return isUp(address_); });
    const bool resumed = awaitTraffic();
    const Duration took = Clock::now() - mending;
    upset_.followBack(*this);
    if (!resumed)
      throw NotFollowed("expected the traffic to resume, found that it did not within {}",
                        timeText(static_cast<double>(patience_.count())));
    recovery_ = took;
  }

  Run& run_;
  Upset& upset_;
  const std::string address_;
  const Duration patience_;
  std::optional<Random> random_;
  Verdict failure_;
  std::optional<Duration> recovery_;
};

// A run for each time, since the events that a run has seen stay seen.
Report repeatUpset(Testbed& testbed, const std::string& name, const std::string& command, const Machine& port,
                   const Invocation& invocation) {
  Config config = parseOptions(command);
  const u64 count = config.given(Setting::count) ? config.count : config.duration != 0 ? 0 : 1;
  const auto end = config.duration != 0 ? Clock::now() + Duration(config.duration) : Clock::time_point::max();
  config.forget(Setting::duration);
  config.give(Setting::count);
  config.count = 0;

  Report report;
  std::vector<u64> times;
  do {
    const std::unique_ptr<Upset> upset = upsetFor(name, port, invocation.ownCommand);
    report = testbed.conduct(testbed.local(), givenText(config), [&](Run& run) {
      return Trial(run, *upset, port, invocation.patience).conduct();
    });
    if (!report.passed()) return report;
    times.push_back(report.number("recover_avg_ns"));
    ++config.seed;
  } while (times.size() != count && Clock::now() < end);

  for (const auto& [key, value] : {std::pair<const char*, u64>{"iterations", times.size()},
                                   {"recover_min_ns", std::ranges::min(times)},
                                   {"recover_avg_ns", std::reduce(times.begin(), times.end()) / times.size()},
                                   {"recover_max_ns", std::ranges::max(times)}})
    report.set(key, std::to_string(value));
  return report;
}

// Empty if there are no more of any kind than before. librdmacm keeps its contexts for good.
std::string leaksOf(const Machine& port, const std::map<std::string, u64>& before) {
  Strings leaks;
  eventually(kFreeing, [&] {
    leaks.clear();
    for (const auto& [kind, count] : rdma_core::resourcesOf(port["device"]))
      if (kind != "ctx" && before.contains(kind) && count > before.at(kind))
        leaks.push_back(fmt::format("{} of {}, not {}", count, printable(kind), before.at(kind)));
    return leaks.empty();
  });
  return join(leaks, "; ");
}

std::string obstacleTo(const std::string& name, const Machine& port, const Invocation& invocation) {
  if (invocation.user && (name == "device" || name == "rebind" || name == "reset"))
    return "librdmacm keeps a device open for good, so that its removal could wait for ever";
  return upsetFor(name, port, "")->obstacle();
}

}  // namespace

void checkDisturbances(const std::vector<Step>& steps, const Machine& port, const Invocation& invocation) {
  for (const Step& step : steps) {
    if (!isOfTheHost(step.name)) continue;
    if (!invocation.remote.host.empty())
      throw UsageError("{} is done to this host, so it takes no --remote; --with names other disturbances",
                       step.name);
    if (invocation.force || port["device"].empty()) continue;
    if (obstacleTo(step.name, port, invocation).empty())
      refuseLifeline(step.name, *upsetFor(step.name, port, ""));
  }
}

Report runTrial(Testbed& testbed, const std::string& disturbance, const std::string& command,
                const Machine& port, const Invocation& invocation) {
  const bool ofTheHost = isOfTheHost(disturbance);
  if (const std::string obstacle = ofTheHost ? obstacleTo(disturbance, port, invocation) : "";
      !obstacle.empty()) {
    Report skipped = Report::failure(command, obstacle);
    skipped.set("result", "skip");
    return skipped;
  }

  const auto before =
      testbed.isRemote() ? std::map<std::string, u64>() : rdma_core::resourcesOf(port["device"]);
  Report report = ofTheHost ? repeatUpset(testbed, disturbance, command, port, invocation)
                            : testbed.run(testbed.serving(), command);
  if (const std::string leaks = report.passed() ? leaksOf(port, before) : ""; !leaks.empty())
    report.setFailed(fmt::format("expected the resources of {} to be back, found {}", port["device"], leaks),
                     nameOf(Symptom::other));
  return report;
}

}  // namespace krping::tool
