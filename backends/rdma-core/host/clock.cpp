// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/host/clock.hpp"

#include <krping/host.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <string>

#include "krping/base/math.hpp"

using krping::rdma_core::readClock;

uint64_t kp_now_ns() { return readClock(CLOCK_MONOTONIC); }

#ifdef __x86_64__
namespace {

uint64_t readTsc() {
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
}

struct Reading {
  uint64_t nanoseconds = 0;
  uint64_t ticks = 0;
};

// Of several tries, the one that was least held up.
Reading readBoth() {
  Reading best;
  for (uint64_t tries = 0, shortest = UINT64_MAX; tries < 8; ++tries) {
    const uint64_t before = readTsc();
    const uint64_t now = readClock(CLOCK_MONOTONIC_RAW);
    const uint64_t took = readTsc() - before;
    if (took < shortest) best = {now, before + (shortest = took) / 2};
  }
  return best;
}

// Nanoseconds in a tick, times 2^32; or 0 if the kernel does not keep its own time by the counter.
uint64_t measureTsc() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  if (source != "tsc") return 0;
  const Reading first = readBoth();
  usleep(2000);
  const Reading second = readBoth();
  return krping::divide(krping::u128{second.nanoseconds - first.nanoseconds} << 32,
                        second.ticks - first.ticks);
}

std::atomic<uint64_t> knownScale = 0;

uint64_t readScaled(uint64_t scale) { return static_cast<uint64_t>(krping::u128{readTsc()} * scale >> 32); }

// Apart, since the guard of a static would double the cost of a reading.
[[gnu::noinline]] uint64_t readFirst() {
  static const uint64_t scale = knownScale = measureTsc();
  return scale != 0 ? readScaled(scale) : kp_now_ns();
}

}  // namespace

uint64_t kp_quick_ns() {
  const uint64_t scale = knownScale.load(std::memory_order_relaxed);
  return scale != 0 ? readScaled(scale) : readFirst();
}
#else
uint64_t kp_quick_ns() { return kp_now_ns(); }
#endif
