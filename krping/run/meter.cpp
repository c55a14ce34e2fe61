// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/meter.hpp"

#include <algorithm>

namespace krping {

void Meter::absorb(const Totals& totals, u64 now) {
  for (size_t kind = 0; kind < kTrafficKinds; ++kind) {
    bytes_[kind] += totals.bytes[kind];
    messages_[kind] += totals.messages[kind];
  }
  complete(now, totals.payloadBytes, totals.iterations);
}

Totals Meter::total(std::span<const Meter> meters) {
  Totals totals;
  u64 begin = kNever;
  u64 end = 0;
  for (const Meter& meter : meters) {
    const u64 completed = meter.completed_;
    const u64 warmup = meter.warmup_;
    totals.completed += completed;
    if (completed >= warmup && meter.begin_ != 0) {
      totals.iterations += completed - warmup;
      begin = std::min<u64>(begin, meter.begin_);
      end = std::max<u64>(end, meter.end_);
    }
    if (const u64 kind = meter.usualKind_; kind < kTrafficKinds && completed > warmup) {
      const u64 bytes = (completed - warmup) * meter.usualBytes_;
      totals.messages[kind] += completed - warmup;
      totals.bytes[kind] += bytes;
      totals.payloadBytes += bytes;
    }
    totals.payloadBytes += meter.payloadBytes_;
    totals.lastLatency = std::max<u64>(totals.lastLatency, meter.lastLatency_);
    totals.timedPosts += meter.timedPosts_;
    totals.postTime += meter.postTime_;
    totals.reapTime += meter.reapTime_;
    for (size_t kind = 0; kind < kTrafficKinds; ++kind) {
      totals.bytes[kind] += meter.bytes_[kind];
      totals.messages[kind] += meter.messages_[kind];
    }
  }
  totals.elapsed = end > begin ? end - begin : 0;
  return totals;
}

}  // namespace krping
