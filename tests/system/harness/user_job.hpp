// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A command that the program runs, in the module or in user space.
#pragma once

#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "outcome.hpp"
#include "process.hpp"

namespace krping::test {

enum Side { kModule, kUser };

// The tool prints the report, and its exit status says less than the report's errno.
class UserJob {
 public:
  // `launcher` is a command such as taskset, with its arguments.
  UserJob(Side side, const std::string& command, const std::string& launcher = "")
      : process_(
            fmt::format("exec {} krping run {} '{}'", launcher, side == kUser ? "--user" : "", command)) {}

  void interrupt() { process_.signal(SIGINT); }
  void kill() { process_.signal(SIGKILL); }
  Outcome wait() {
    Outcome outcome{process_.wait(), process_.output()};
    for (int error = 1; error <= EHWPOISON; ++error)
      if (strerrorname_np(error) != nullptr && outcome["errno"] == strerrorname_np(error))
        outcome.error = error;
    return outcome;
  }

 private:
  Process process_;
};

}  // namespace krping::test
