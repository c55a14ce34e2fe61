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
  // The peer's next transfer is there. Usually the answer can go at once, and all else be seen to while it is
  // on its way: hurries(), answer(), catchUp(). Otherwise check() takes over, and calls the hooks below.
  bool hurries(u64 now) const { return now < hurriesUntil_; }
  int answer() { return kp_qp_repeat_send(qp_, 1, nextSignal_); }
  u64 timeOfAnswer() const { return drives_ ? clock_.quickNow() : 0; }
  void catchUp(u64 arrivedAt, u64 answeredAt);
  Status check();
  // It will not come. For the driving end.
  Status giveUp();
  bool expectsArrival() const { return step_.load(std::memory_order_acquire) == Step::waiting; }
  bool awaitsSignal() const { return signalsDue_ != 0; }
  // Lets `write` change some bytes of the next transfer.
  template <class Write>
  [[gnu::always_inline]] void amend(size_t offset, size_t length, Write write) {
    if (inlineData_ != nullptr) [[likely]]
      return write(inlineData_ + offset);
    write(out_->cpu(offset, length).bytes().data());
  }
  // The peer's next datagram does not show that ours has left, and a validated one must not be torn.
  bool sourceIsBusy() const { return config_.validate && usesDatagrams(config_) && awaitsSignal(); }
  Pattern peersPattern(u64 transfer) const {
    return patternOf(config_, index_, peerOf(config_.role), transfer);
  }

  // With `validate`. It may sleep.
  virtual Status checkArrival() = 0;
  // Around the post: what comes after it costs the round trip nothing.
  virtual void beforePost(u64 /*exchange*/) {}
  virtual Status afterArrival() { return {}; }

  Memory* out_ = nullptr;
  Memory* in_ = nullptr;  // for WRITEs
  u64 exchange_ = 0;      // the number of the one under way
  bool mayHurry_;

 private:
  enum class Step : u8 { resting, waiting, held, checking, stalled };

  void enter(Step step) { step_.store(step, std::memory_order_release); }
  Status iterate(u64 now) override;
  Status beginChecking();
  Status processData() override;
  Status resume() override;
  Status stage();
  Status transmit();
  void countPost();
  void awaitArrival();
  void account(u64 now);
  Status onSignal(const Wc& wc);
  const char* awaited() const override;

  Requests requests_;
  RemoteBuffer peer_;
  Cqe signal_;
  Stopwatch stopwatch_;
  std::atomic<Step> step_;
  u64 hurriesUntil_ = 0;
  u8* inlineData_ = nullptr;  // of `out_`, if the device never sees that
  kp_qp* qp_ = nullptr;
  Cqe* nextSignal_;
  // The answer shows that a transfer arrived. Completions are only needed to free the queue's slots.
  Counter signalsDue_;
  u32 untilSignal_;  // posts, with the signalled one
  u32 freeSlots_;
};

// For the exchange that is over.
[[gnu::always_inline]] inline void PingPong::account(u64 now) {
  ++exchange_;
  if (drives_) return stopwatch_.complete(meter_, true);
  served_ += 1;
  meter_.complete(now, 0);
}

[[gnu::always_inline]] inline void PingPong::countPost() {
  --freeSlots_;
  if (--untilSignal_ > 1) [[likely]]
    return;
  if (untilSignal_ == 0) {
    signalsDue_ += 1;
    untilSignal_ = config_.cqMod;
  }
  nextSignal_ = untilSignal_ == 1 ? &signal_ : nullptr;
}

[[gnu::always_inline]] inline void PingPong::catchUp(u64 arrivedAt, u64 answeredAt) {
  countPost();
  stopwatch_.stop(arrivedAt);
  account(arrivedAt);
  stopwatch_.posted(arrivedAt, answeredAt);
  if (freeSlots_ == 0 || (drives_ && !hurriesNext())) [[unlikely]]
    hurriesUntil_ = 0;
}

}  // namespace krping
