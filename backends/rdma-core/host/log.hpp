// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where the engine's log goes in user space.
#pragma once

#include <krping/host.h>

#include <functional>
#include <string_view>

namespace krping::user {

// Gets each line without "krping: " or a newline. It is called from any thread, one line at a time.
using LogSink = std::function<void(kp_log_level level, std::string_view line)>;

// An empty sink restores standard error.
void setLogSink(LogSink sink);

}  // namespace krping::user
