// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What wlat and slat share: one transfer out, one back, and half the round trip as the figure.
#pragma once

#include "krping/workloads/common/measuring.hpp"

namespace krping {

class PingPong : public Flow {
 public:
  static constexpr Settings kSettings =
      kFlowSettings | kLatencySettings | Settings{Setting::txdepth, Setting::inlineBytes, Setting::validate};

  static Result<QpAttr> plan(Config& config, const Device& device);

  PingPong(const FlowContext& context, Traffic traffic);

  Status prepare() override;
  bool observesPeer() const override { return !drives_; }

 protected:
  // The peer's next transfer is there.
  Status arrived();
  bool expectsArrival() const { return step_ == Step::waiting; }
  Pattern expectedPattern() const {
    return patternOf(config_, index_, peerOf(config_.role), meter_.completed());
  }
  Pattern firstPattern() const { return patternOf(config_, index_, peerOf(config_.role), 0); }

  // With `validate`, as part of processData().
  virtual Status checkArrival() { return {}; }
  // Around the post: what comes after it costs the round trip nothing.
  virtual void beforeTransmit() {}
  virtual Status afterArrival() { return {}; }

  Memory* out_ = nullptr;
  WorkRequest transfer_;

 private:
  enum class Step : u8 { resting, waiting, checking, stalled };

  Status iterate(u64 now) override;
  Status processData() override;
  Status resume() override;
  Status transmit();
  Status onSignal(const Wc& wc);
  const char* awaited() const override;

  const Traffic traffic_;
  Cqe signal_;
  Stopwatch stopwatch_;
  std::atomic<Step> step_;
  // The answer shows that a transfer arrived. Completions are only needed to free the queue's slots.
  u32 unsignalled_ = 0;
  u32 slotsInUse_ = 0;
};

}  // namespace krping
