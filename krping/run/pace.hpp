// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// With `rate`: when each of a connection's operations is due. The connections take turns.
//
// The times are fixed at the start. So an operation that is held up does not put off those behind it, and
// their latencies show the wait. The warm-up has the first turns; then they go round from the first
// connection again, as `count` is shared, so that none is left empty.
#pragma once

#include "krping/base/math.hpp"
#include "krping/command/config.hpp"

namespace krping {

class Pace {
 public:
  struct Warmup {
    u64 own;
    u64 ofAll;
  };

  Pace(const Config& config, u32 index, Warmup warmup = {})
      : step_(config.rate != 0 ? (kSecond << kFractionBits) / config.rate : 0),
        connections_(config.qps),
        index_(index),
        warmup_(warmup) {}

  explicit operator bool() const { return step_ != 0; }
  void start(u64 now) { origin_ = now; }
  u64 due(u64 operation) const {
    const u64 roundBegins = operation < warmup_.own
                                ? operation * connections_
                                : warmup_.ofAll + (operation - warmup_.own) * connections_;
    return origin_ + timeFor(roundBegins + index_ + 1);
  }
  u64 endOfWarmup() const { return origin_ + timeFor(warmup_.ofAll); }
  u64 interval() const { return timeFor(connections_); }

 private:
  static constexpr u32 kFractionBits = 32;

  u64 timeFor(u64 turns) const { return static_cast<u64>(u128{turns} * step_ >> kFractionBits); }

  u64 step_;
  u32 connections_;
  u32 index_;
  Warmup warmup_;
  u64 origin_ = 0;
};

}  // namespace krping
