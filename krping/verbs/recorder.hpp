// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a run notes of its devices, beside its verdict.
#pragma once

#include "krping/verbs/counters.hpp"

namespace krping {

class Recorder : Pinned {
 public:
  // From any context. A console can be far slower than a device, so there is a limit to the lines in a
  // second.
  template <class... Args>
  [[gnu::noinline]] void logStep(Format<sizeof...(Args)> format, Args... args) {
    const std::array<Argument, sizeof...(Args)> arguments{Argument(args)...};
    logList(format.text, arguments);
  }

  u64 run = 0;
  // These hold for the QPs that are made from then on.
  bool journals = false;
  bool logsSteps = false;
  ErrorCounters counters;

 private:
  void logList(const char* format, std::span<const Argument> arguments);

  std::atomic<u64> second_ = 0;
  std::atomic<u32> steps_ = 0;  // in that second
};

}  // namespace krping
