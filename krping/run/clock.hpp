// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The clock that a benchmark times its requests by.
#pragma once

#include "krping/command/config.hpp"

namespace krping {

// The quick one, set to the usual one. The two drift apart by parts in a million, so a flow that pauses until
// a given time keeps to the usual one.
class Clock {
 public:
  explicit Clock(const Config& config) : quick_(config.rate == 0 && config.delay == 0) { set(); }

  void set() {
    // Of several tries, the one that was least held up.
    offset_ = difference();
    for (int tries = 0; tries < 2; ++tries)
      if (const u64 other = difference(); static_cast<std::int64_t>(other - offset_) < 0) offset_ = other;
  }

  u64 now() const { return quick_ ? quickNow() : kp_now_ns(); }
  u64 quickNow() const { return kp_quick_ns() + offset_; }

 private:
  static u64 difference() {
    const u64 quick = kp_quick_ns();
    return kp_now_ns() - quick;
  }

  bool quick_;
  u64 offset_ = 0;
};

}  // namespace krping
