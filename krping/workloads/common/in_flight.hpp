// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How many requests one connection may have in flight.
//
// Depth beyond what keeps the device busy only makes a queue. Seconds of it starve the other connections and
// the heartbeats, and outlast `duration`. So the limit starts at what any device soon clears, and moves
// between that and the queue's depth by how long requests wait. A soft device's packets must fit the budget
// too.
#pragma once

#include <algorithm>

#include "krping/run/flow.hpp"
#include "krping/verbs/footprint.hpp"

namespace krping {

class InFlightLimit {
 public:
  InFlightLimit(const Config& config, const Device& device, Counter& quickest, u32 depth)
      : most_(depth),
        least_(std::clamp(std::min(kBytesAtFirst / config.size, kRequestsAtFirst) / config.qps, 1U, depth)),
        tolerated_(std::min(kLongestQueueing, config.timeout / 16)),
        bytesEach_(packetBytes(config.size, device)),
        quickest_(quickest) {}

  u32 limit() const { return limit_; }
  u32 peak() const { return peak_; }

  // The limit falls by no more than `count`, so never below what is still in flight.
  void completed(u32 count, u64 latency) {
    const u64 quickest = quickest_;
    if (latency < quickest) quickest_ = latency;
    const u64 queueing = latency - std::min(latency, quickest);
    if (queueing > 2 * tolerated_) [[unlikely]] {
      limit_ -= std::min((count + 1) / 2, limit_ - least_);
    } else if (limit_ < most_ && queueing < tolerated_) {
      raiseTo(std::min(limit_ + count, most_));
    }
  }

 private:
  // Over all of a run's connections.
  static constexpr u32 kBytesAtFirst = 2 * kMiB;
  static constexpr u32 kRequestsAtFirst = 512;
  static constexpr u64 kLongestQueueing = 100 * kMillisecond;

  void raiseTo(u32 limit) {
    if (limit > peak_ && !packets_.add((limit - peak_) * bytesEach_, "packets")) limit = most_ = peak_;
    limit_ = limit;
    peak_ = std::max(peak_, limit);
  }

  u32 most_;
  const u32 least_;
  const u64 tolerated_;
  const u64 bytesEach_;
  Counter& quickest_;
  Charge packets_;  // beyond those of the first limit, which the session charges
  u32 limit_ = least_;
  u32 peak_ = least_;
};

}  // namespace krping
