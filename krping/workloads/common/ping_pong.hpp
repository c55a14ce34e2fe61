// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What wlat and slat share: one transfer out, one back, and half the round trip as the figure.
#pragma once

#include "krping/workloads/common/operation.hpp"

namespace krping {

class PingPong : public Flow {
 public:
  static constexpr Settings kSettings =
      kFlowSettings | kLatencySettings | Settings{Setting::op,          Setting::txdepth, Setting::rxdepth,
                                                  Setting::inlineBytes, Setting::sges,    Setting::validate};

  static Result<QpAttr> plan(Config& config, const Device& device);

  explicit PingPong(const FlowContext& context);

  Status prepare() override;
  PeerBuffer bufferForPeer() const override;
  Status arm(const PeerBuffer& peer) override;
  Status verify() override;
  bool observesPeer() const override { return !drives_; }

 protected:
  // The peer's next transfer is there.
  Status arrived();
  // It will not come. For the driving end.
  Status giveUp(u64 now);
  bool expectsArrival() const { return step_.load(std::memory_order_acquire) == Step::waiting; }
  Pattern peersPattern(u64 transfer) const {
    return patternOf(config_, index_, peerOf(config_.role), transfer);
  }

  // With `validate`. It may sleep.
  virtual Status checkArrival() = 0;
  // Around the post: what comes after it costs the round trip nothing. The first only with `prepares_`.
  virtual Status beforePost() { return {}; }
  virtual Status afterArrival() { return {}; }

  Memory* out_ = nullptr;
  Memory* in_ = nullptr;  // for WRITEs
  u64 exchange_ = 0;      // the number of the one under way
  bool prepares_ = false;

 private:
  enum class Step : u8 { resting, waiting, checking, stalled };

  void enter(Step step) { step_.store(step, std::memory_order_release); }
  bool hasRoom() const { return slotsInUse_ != config_.txdepth; }
  Status iterate(u64 now) override;
  Status check(u64 now);
  Status processData() override;
  Status resume() override;
  Status stage();
  Status post();
  Status transmit();
  Status answered();
  Status account(const Stopwatch& stopwatch);
  Status onSignal(const Wc& wc);
  const char* awaited() const override;

  const Traffic traffic_;
  const bool answersAtOnce_;
  Requests requests_;
  RemoteBuffer peer_;
  Cqe signal_;
  Stopwatch stopwatch_;
  std::atomic<Step> step_;
  // The answer shows that a transfer arrived. Completions are only needed to free the queue's slots.
  u32 unsignalled_ = 0;
  u32 slotsInUse_ = 0;
};

// These two are the way from a completion to the next post.

[[gnu::always_inline]] inline Status PingPong::post() {
  ++slotsInUse_;
  if (prepares_) TRY(beforePost());
  const bool signals = ++unsignalled_ == config_.cqMod;
  if (signals) unsignalled_ = 0;
  return connection_.repeat(1, signals ? &signal_ : nullptr);
}

[[gnu::always_inline]] inline Status PingPong::arrived() {
  const bool free = expectsArrival() && hasRoom();
  if (free && answersAtOnce_) {
    TRY(post());
    return answered();
  }
  const u64 now = kp_now_ns();
  if (!free || !hurries(now)) [[unlikely]]
    return check(now);

  ++exchange_;
  TRY(post());
  Stopwatch last = stopwatch_;
  stopwatch_.posted(now);
  last.stop(now);
  return account(last);
}

}  // namespace krping
