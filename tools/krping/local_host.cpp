// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/host.hpp"
#include "tools/krping/log_watch.hpp"

namespace krping::tool {
namespace {

// Its report fails each conformance case during which the kernel warned. While live, it names the latest
// case.
class WatchedRun : public Run {
 public:
  WatchedRun(std::unique_ptr<Run> run, LogWatch& watch) : run_(std::move(run)), watch_(watch) {}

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
    report.addWarningsOfCases(warnings_);
    if (report.has("state")) report.set("case", watch_.latestCase(id));
    return report;
  }

 private:
  std::unique_ptr<Run> run_;
  LogWatch& watch_;
  std::map<std::string, std::string> warnings_;
};

class LocalHost : public Host {
 public:
  LocalHost(bool user, LogListener listener) : user_(user), watch_(user, std::move(listener)) {}

  std::unique_ptr<Run> start(const std::string& command) override {
    return std::make_unique<WatchedRun>(user_ ? startInProcess(command) : startInModule(command), watch_);
  }
  Machine describe(const std::string& address) override {
    if (!user_) loadModule();  // it knows which devices have kernel verbs; a run reports a failure
    Machine machine = describeMachine(address);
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
