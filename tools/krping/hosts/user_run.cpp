// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A run of the engine in this process, on rdma-core.
#include <krping/engine.h>

#include <cstring>

#include "tools/krping/hosts/host.hpp"

namespace krping::tool {
namespace {

// rdma-core makes its own checks of privilege.
constexpr u32 kCaller = KRPING_CALLER_NET_ADMIN | KRPING_CALLER_RAW_IO;

class UserRun : public Run {
 public:
  UserRun(const std::string& command, const std::string& rows)
      : run_(krping_run_start_expecting(command.data(), command.size(), rows.data(), rows.size(), kCaller)) {
    if (run_ == nullptr) throw std::bad_alloc();
  }
  ~UserRun() override { krping_run_release(run_); }

  bool wait(Duration timeout) override {
    return ended_ = ended_ || krping_run_wait(run_, static_cast<u64>(timeout.count()));
  }
  void stop() override { krping_run_stop(run_); }

  Report report() override {
    std::string text(size_t{4} * kKiB, '\0');
    size_t length = 0;
    while ((length = krping_run_report(run_, text.data(), text.size())) >= text.size())
      text.resize(2 * length);
    Report report = Report::parse({text.data(), length});
    if (ended_) report.error = -krping_run_result(run_);
    return report;
  }

 private:
  krping_run* run_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Run> startInProcess(const std::string& command, const std::string& rows) {
  // Never shut down: a run that was left to a stuck driver would hold up the exit.
  static const int started = krping_engine_init();
  if (started != 0) throw Trouble("cannot start the engine: {}", strerror(-started));
  return std::make_unique<UserRun>(command, rows);
}

}  // namespace krping::tool
