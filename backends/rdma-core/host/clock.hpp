// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A POSIX clock, in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

namespace krping::rdma_core {

inline uint64_t readClock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace krping::rdma_core
