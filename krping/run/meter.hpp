// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What one connection has done. Its flow writes it under the connection's lock; reports read it at any time.
#pragma once

#include <algorithm>
#include <optional>

#include "krping/run/histogram.hpp"

namespace krping {

// In the order of a live row's columns.
enum class Traffic : u8 { send, recv, write, read };
inline constexpr size_t kTrafficKinds = 4;

struct Totals {
  u64 completed = 0;  // with the warm-up
  u64 iterations = 0;
  u64 payloadBytes = 0;
  u64 elapsed = 0;
  u64 lastLatency = 0;
  u64 timedPosts = 0;
  u64 postTime = 0;
  u64 reapTime = 0;
  std::array<u64, kTrafficKinds> bytes{};
  std::array<u64, kTrafficKinds> messages{};
};

// What is left of an amount when so many of so many messages were lost.
constexpr u64 lessLosses(u64 amount, u64 lost, u64 sent) {
  return lost == 0 ? amount : divide(u128{amount} * (sent - std::min(lost, sent)), sent);
}

// An iteration's traffic and latency come before its complete(). The warm-up leaves no trace in any figure.
class Meter {
 public:
  void keepLatencies(Histogram& histogram) { histogram_ = &histogram; }
  void warmUp(u64 iterations) { warmup_ = iterations; }
  // For a flow whose every iteration is one such transfer. It then leaves that out of count() and complete().
  void standsFor(Traffic kind, u64 bytes) {
    usualKind_ = static_cast<size_t>(kind);
    usualBytes_ = bytes;
  }
  void start(u64 now) {
    if (completed_ != 0) return;
    begin_ = now;
    end_ = now;
  }
  // Keeps a warm-up that this meter does not see out of its time.
  void beginNoSoonerThan(u64 time) {
    earliest_ = time;
    begin_ = std::max<u64>(begin_, time);
  }

  bool warm() const { return completed_ >= warmup_; }
  u64 warmup() const { return warmup_; }
  u64 completed() const { return completed_; }
  const Counter& progress() const { return completed_; }
  u64 begin() const { return begin_; }

  void count(Traffic kind, u64 bytesEach, u64 messages = 1) {
    if (warm()) countAlways(kind, bytesEach, messages);
  }
  // For the peer's traffic in a duplex test, whose warm-up is not ours.
  void countAlways(Traffic kind, u64 bytesEach, u64 messages = 1) {
    bytes_[static_cast<size_t>(kind)] += bytesEach * messages;
    messages_[static_cast<size_t>(kind)] += messages;
  }
  void sample(u64 latency) {
    if (warm() && histogram_ != nullptr) addLatency(latency);
  }
  // The time inside the post, and from its return until the outcome was in hand.
  void split(u64 postTime, u64 reapTime) {
    if (warm()) addSplit(postTime, reapTime);
  }
  // One call must not span the end of the warm-up.
  void complete(u64 now, u64 payloadBytes, u64 iterations = 1) {
    if (warm())
      payloadBytes_ += payloadBytes;
    else
      begin_ = std::max(now, earliest_);
    end_ = now;
    completed_ += iterations;
  }
  // With standsFor(): all of the above at once, for so many transfers.
  [[gnu::always_inline]] void completeTimed(u64 now, u64 latency, u64 transfers,
                                            std::optional<std::pair<u64, u64>> split = {}) {
    const u64 completed = completed_;
    if (completed < warmup_) [[unlikely]] {
      begin_ = std::max(now, earliest_);
    } else {
      addLatency(latency);
      if (split) addSplit(split->first, split->second);
    }
    end_ = now;
    completed_ = completed + transfers;
  }
  // Adds a finished run's figures to those of the server that ran it.
  void absorb(const Totals& totals, u64 now);

  static Totals total(std::span<const Meter> meters);

 private:
  [[gnu::always_inline]] void addLatency(u64 latency) {
    histogram_->add(latency);
    lastLatency_ = latency;
  }
  void addSplit(u64 postTime, u64 reapTime) {
    timedPosts_ += 1;
    postTime_ += postTime;
    reapTime_ += reapTime;
  }

  Counter completed_;
  Counter warmup_;
  Counter payloadBytes_;
  Counter usualKind_ = kTrafficKinds;
  Counter usualBytes_;
  Counter begin_;
  Counter end_;
  Counter lastLatency_;
  Counter timedPosts_;
  Counter postTime_;
  Counter reapTime_;
  std::array<Counter, kTrafficKinds> bytes_;
  std::array<Counter, kTrafficKinds> messages_;
  Histogram* histogram_ = nullptr;
  u64 earliest_ = 0;
  [[maybe_unused]] std::array<u8, 64> apart_{};  // from the next meter, which another CPU may write
};

}  // namespace krping
