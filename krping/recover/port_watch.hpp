// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Follows the target's port through what is done to it from outside, and notes it in the report.
#pragma once

#include "krping/run/run.hpp"

namespace krping::recover {

// It holds the device open between connections too, when the events come.
class PortWatch : Pinned {
 public:
  explicit PortWatch(Run& run) : run_(run) {}

  void follow(const Device& device);
  // Often: the device's removal waits for it.
  void look();
  // False while there is no use in trying to connect.
  bool mayBeUp() const { return !down_; }

 private:
  Run& run_;
  FixedText<64> name_;
  u32 port_ = 0;
  Device device_;
  u64 lookedAt_ = 0;
  u64 queriedAt_ = 0;
  u32 queriedAfter_ = 0;  // these events
  u32 removals_ = 0;
  bool down_ = false;
};

}  // namespace krping::recover
