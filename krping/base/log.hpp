// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Lines for the kernel's log, or standard error. Harnesses grep them: see Documentation/interface.md.
#pragma once

#include <krping/host.h>

#include "krping/base/text.hpp"

namespace krping {

void logList(kp_log_level level, const char* format, std::span<const Argument> arguments);

template <class... Args>
[[gnu::noinline]] void log(kp_log_level level, Format<sizeof...(Args)> format, Args... args) {
  const std::array<Argument, sizeof...(Args)> arguments{Argument(args)...};
  logList(level, format.text, arguments);
}

}  // namespace krping
