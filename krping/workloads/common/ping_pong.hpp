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
  Status giveUp();
  bool expectsArrival() const { return step_.load(std::memory_order_acquire) == Step::waiting; }
  Pattern peersPattern(u64 transfer) const {
    return patternOf(config_, index_, peerOf(config_.role), transfer);
  }

  // With `validate`. It may sleep.
  virtual Status checkArrival() = 0;
  // Around the post: what comes after it costs the round trip nothing. The first only with `prepares_`.
  virtual void beforePost(u64 /*exchange*/) {}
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
  Status check();
  Status processData() override;
  Status resume() override;
  Status stage();
  Status transmit();
  Status catchUp(u64 arrivedAt);
  void countPost();
  void awaitArrival();
  Status account(u64 now);
  Status onSignal(const Wc& wc);
  const char* awaited() const override;

  const Traffic traffic_;
  Requests requests_;
  RemoteBuffer peer_;
  Cqe signal_;
  Stopwatch stopwatch_;
  std::atomic<Step> step_;
  u64 hurriesUntil_ = 0;
  Cqe* nextSignal_;
  // The answer shows that a transfer arrived. Completions are only needed to free the queue's slots.
  u32 unsignalled_ = 0;
  u32 slotsInUse_ = 0;
};

// The way from a completion to the next post.
[[gnu::always_inline]] inline Status PingPong::arrived() {
  const u64 now = clock_.quickNow();
  if (now >= hurriesUntil_) [[unlikely]]
    return check();
  if (prepares_) beforePost(exchange_ + (drives_ ? 1 : 0));
  if (const int refusal = kp_qp_repeat_send(connection_.qp(), 1, nextSignal_))
    return connection_.repeatRefused(refusal);
  return catchUp(now);
}

}  // namespace krping
