// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/log.hpp"

namespace krping {

void logList(kp_log_level level, const char* format, std::span<const Argument> arguments) {
  FixedText<512> line;
  line.printList(format, arguments);
  kp_log(level, line.c_str());
}

}  // namespace krping
