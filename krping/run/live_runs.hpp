// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The runs that have started and not yet ended: what a fresh read of /proc/krping shows.
#pragma once

#include "krping/run/run.hpp"

namespace krping {

class LiveRuns {
 public:
  // Each client of a persistent server counts as one.
  static constexpr u32 kLimit = 4096;

  static Status init();
  static void exit();

  static u64 nextId();
  static Status add(Run& run);
  static void remove(Run& run);
  static void print(TextWriter& out);
  static void printStatus(TextWriter& out);
  // Ends those whose thread is stuck in a driver.
  static void watch();
  static void failThoseIn(u32 deletedNetwork);

 private:
  // The first that fits, with a reference for the caller.
  static Run* take(auto fits);
};

}  // namespace krping
