// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/common/ping_pong.hpp"

namespace krping {

Result<QpAttr> PingPong::plan(Config& config, const Device& device) {
  TRY(fitToDevice(config, device));
  if (config.cqMod == 0) config.cqMod = std::max(config.txdepth / 2, 1U);
  QpAttr attr = basicQpAttr(config, config.size <= kUsualInline ? config.size : 0);
  attr.sendDepth = config.txdepth;
  return attr;
}

PingPong::PingPong(const FlowContext& context, Traffic traffic)
    : Flow(context),
      traffic_(traffic),
      signal_(traffic == Traffic::send ? "SEND" : "WRITE", Callback::to<&PingPong::onSignal>(this)),
      step_(drives_ ? Step::resting : Step::waiting) {}

Status PingPong::prepare() {
  out_ = TRY(connection_.allocate(config_.size, 0));
  patternOf(config_, index_, config_.role, 0).fill(out_->cpu().bytes());
  run_.report().note("inline", connection_.inlineBytes());
  return {};
}

Status PingPong::iterate(u64 /*now*/) { return transmit(); }

Status PingPong::arrived() {
  if (drives_) stopwatch_.stop();
  if (step_ != Step::waiting)
    return fail(EPROTO, "a transfer came out of turn in iteration {}", meter_.completed());
  step_ = Step::checking;
  return config_.validate ? offload(config_.size) : resume();
}

Status PingPong::processData() {
  TRY(checkArrival());
  const u64 next = meter_.completed() + (drives_ ? 1 : 0);
  patternOf(config_, index_, config_.role, next).fill(out_->cpu().bytes());
  return {};
}

Status PingPong::resume() {
  if (!drives_) return transmit();
  TRY(afterArrival());
  step_ = Step::resting;
  stopwatch_.record(meter_, 2);
  meter_.complete(stopwatch_.endedAt(), config_.size);
  return proceed(stopwatch_.endedAt());
}

Status PingPong::transmit() {
  if (slotsInUse_ == config_.txdepth) {
    step_ = Step::stalled;
    return {};
  }
  ++slotsInUse_;
  if (++unsignalled_ == config_.cqMod) {
    unsignalled_ = 0;
    transfer_.signalled(signal_);
  } else {
    transfer_.unsignalled();
  }

  beforeTransmit();
  TRY(drives_ ? stopwatch_.post(connection_, {&transfer_, 1}) : connection_.post(transfer_));
  meter_.count(traffic_, config_.size);
  if (!drives_) {
    TRY(afterArrival());
    meter_.complete(kp_now_ns(), config_.size);
    served_ += 1;
  }
  step_ = Step::waiting;
  return {};
}

Status PingPong::onSignal(const Wc& /*wc*/) {
  if (slotsInUse_ - unsignalled_ < config_.cqMod)
    return fail(Symptom::extraCompletion, "one {} completed twice", signal_.name);
  slotsInUse_ -= config_.cqMod;
  return step_ == Step::stalled ? transmit() : Status();
}

const char* PingPong::awaited() const {
  return step_ == Step::stalled ? "a completion to free the send queue" : "the server's answer";
}

}  // namespace krping
