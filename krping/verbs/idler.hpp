// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a thread does between two looks at its work: sleep, or spin without starving anybody.
#pragma once

#include <algorithm>

#include "krping/base/sync.hpp"

namespace krping {

class Idler {
 public:
  // How long nothing may happen before a spinning thread starts to doze.
  explicit Idler(u64 patience = 0) : patience_(patience + kLeastPatience) {}

  // `polling`: no wake will announce the work. `busy`: the last look found some.
  void rest(const Waiter& waiter, bool polling, bool busy, u64 now, u64 until) {
    if (busy || lastBusy_ == 0) lastBusy_ = now;
    const u64 idle = now - lastBusy_;
    // A thread that is woken without pause never sleeps. A yield here would be part of the next latency.
    if (busy) kp_allow_preemption();
    if (until > now && (!polling || idle >= patience_))
      waiter.wait(polling ? std::min({until - now, idle / kDozeFraction, kLongestDoze}) : until - now);
    else if (!busy)
      kp_yield();
  }
  bool dozes(u64 now) const { return lastBusy_ != 0 && now - lastBusy_ >= patience_; }

 private:
  static constexpr u64 kLeastPatience = 2 * kMillisecond;
  static constexpr u64 kDozeFraction = 16;
  static constexpr u64 kLongestDoze = 10 * kMillisecond;

  u64 patience_;
  u64 lastBusy_ = 0;
};

}  // namespace krping
