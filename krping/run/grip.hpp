// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Whether a polling thread keeps a CPU that another task wants.
//
// A soft device wakes a worker for each step of a transfer, often on the poller's CPU, while one that is
// already running elsewhere could take the step too. Giving way at once then doubles the latency. But where
// pollers fill the CPUs, nothing moves until one gives way. So it holds on for a moment, and the less often
// the more that has been in vain.
#pragma once

#include <algorithm>

#include "krping/base/sync.hpp"

namespace krping {

class Grip {
 public:
  // After a look that has found nothing.
  bool holds() {
    if (since_ == 0 && kp_may_spin()) return true;
    if (concessions_ != 0) return --concessions_, false;
    const u64 now = kp_now_ns();
    if (since_ == 0) since_ = now;
    if (now - since_ < kLongestHold) return true;

    since_ = 0;
    concessions_ = penalty_ = std::min(4 * penalty_ + 1, kMostConcessions);
    return false;
  }

  void found() {
    if (std::exchange(since_, 0) != 0) penalty_ /= 2;
  }

 private:
  static constexpr u64 kLongestHold = 100 * kMicrosecond;
  static constexpr u32 kMostConcessions = 1024;

  u64 since_ = 0;
  u32 concessions_ = 0;
  u32 penalty_ = 0;
};

}  // namespace krping
