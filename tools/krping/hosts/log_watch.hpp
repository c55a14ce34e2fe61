// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The kernel's warnings, each with the conformance case that it followed.
//
// The engine logs a case's name before it runs, so the order of the log tells, however late it is read.
#pragma once

#include <map>
#include <mutex>

#include "tools/krping/hosts/host.hpp"
#include "tools/krping/hosts/kernel_log.hpp"

namespace krping::tool {

class LogWatch : Pinned {
 public:
  // With `user` the engine's lines come from this process, and otherwise from the kernel's log.
  LogWatch(bool user, LogListener listener);
  ~LogWatch();

  bool seesKernel() const { return log_.readable(); }
  // Call it often enough for the kernel's ring not to wrap.
  void catchUp();

  // Empty if the run has begun no case.
  std::string latestCase(u64 run);
  // A warning is given once, by either of these. This adds the first of each case, by the case's name.
  void takeWarningsOfCases(u64 run, std::map<std::string, std::string>& warnings);
  KernelNews takeNews();

 private:
  using Cases = std::map<u64, std::string>;  // the latest of each run

  struct Warning {
    std::string text;
    Cases during;
  };

  void hearKernel(const KernelLog::Message& message);
  void hearEngine(std::string_view line, bool debug);

  bool user_;
  LogListener listener_;
  std::recursive_mutex mutex_;  // this process's engine logs from its own threads
  KernelLog log_;
  Cases cases_;
  std::vector<Warning> warnings_;
  bool missedSome_ = false;
};

}  // namespace krping::tool
