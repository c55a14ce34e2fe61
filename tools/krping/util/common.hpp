// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Exit statuses, and the two ways in which the program gives up.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "krping/base/types.hpp"

namespace krping::tool {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;
using Strings = std::vector<std::string>;
using namespace std::chrono_literals;

// kselftest's.
enum ExitStatus : int { kExitPass = 0, kExitFail = 1, kExitUsage = 2, kExitSkip = 4 };

// Something that the work needs is missing or broken.
struct Trouble : std::runtime_error {
  template <class... Args>
  explicit Trouble(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The arguments, or a file that they name, are wrong.
struct UsageError : Trouble {
  using Trouble::Trouble;
};

inline double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace krping::tool
