// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/recorder.hpp"

namespace krping {

void Recorder::logList(const char* format, std::span<const Argument> arguments) {
  constexpr u32 kStepsInASecond = 1000;
  if (const u64 now = kp_now_ns() / kSecond; second_.exchange(now) != now) steps_ = 0;
  const u32 earlier = steps_++;
  if (earlier > kStepsInASecond) return;

  FixedText<200> line;
  line.print("run {}: ", run);
  if (earlier < kStepsInASecond)
    line.printList(format, arguments);
  else
    line.append("the rest of this second's steps are left out");
  kp_log(KP_LOG_INFO, line.c_str());
}

}  // namespace krping
