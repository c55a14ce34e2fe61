// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <krping/host.h>

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/device_name.hpp"
#include "tools/krping/hosts/host.hpp"
#include "tools/krping/hosts/log_watch.hpp"
#include "tools/krping/suites/expected.hpp"

namespace krping::tool {
namespace {

// Its report fails each conformance case during which the kernel warned, unless a row expects that. While
// live, it names the latest case.
class WatchedRun : public Run {
 public:
  WatchedRun(std::unique_ptr<Run> run, LogWatch& watch, std::string rows, bool user)
      : run_(std::move(run)), watch_(watch), rows_(std::move(rows)), user_(user) {}

  bool wait(Duration timeout) override {
    const bool ended = run_->wait(timeout);
    watch_.catchUp();
    return ended;
  }
  void stop() override { run_->stop(); }

  Report report() override {
    Report report = run_->report();
    if (report.ktap.empty()) return report;
    const u64 id = report.number("run_id");
    watch_.takeWarningsOfCases(id, warnings_);
    if (!warnings_.empty()) {
      const Expected expected(rows_, {{report["driver_id"], kp_kernel_release(), user_}});
      report.addWarningsOfCases(warnings_, [&](Verdict& verdict) { expected.judge(verdict.name, verdict); });
    }
    if (report.has("state")) report.set("case", watch_.latestCase(id));
    return report;
  }

 private:
  std::unique_ptr<Run> run_;
  LogWatch& watch_;
  std::string rows_;
  bool user_;
  std::map<std::string, std::string> warnings_;
};

Machine describePlace(const std::string& place) try {
  const bool isAddress = place.empty() || place == "any" || glanceAt("addr=" + place).given(Setting::addr);
  return describeMachine(isAddress ? place : addressOfDevice(place));
} catch (const Trouble& trouble) {
  Machine machine = describeMachine("");
  for (const Machine& port : rdmaPorts())
    if (port["device"] == place || port.portName() == place || port["netdev"] == place) machine = port;
  machine.facts["trouble"] = trouble.what();
  return machine;
}

class LocalHost : public Host {
 public:
  LocalHost(bool user, LogListener listener) : user_(user), watch_(user, std::move(listener)) {}

  std::unique_ptr<Run> start(const std::string& command, const std::string& rows) override {
    return std::make_unique<WatchedRun>(user_ ? startInProcess(command, rows) : startInModule(command, rows),
                                        watch_, rows, user_);
  }
  Machine describe(const std::string& place) override {
    if (!user_) loadModule();  // it knows which devices have kernel verbs; a run reports a failure
    Machine machine = describePlace(place);
    machine.facts["kernel_log"] = watch_.seesKernel() ? "watched" : "unreadable";
    return machine;
  }
  KernelNews kernelNews() override { return watch_.takeNews(); }

 private:
  bool user_;
  LogWatch watch_;
};

}  // namespace

std::unique_ptr<Host> localHost(bool user, LogListener listener) {
  return std::make_unique<LocalHost>(user, std::move(listener));
}

}  // namespace krping::tool
