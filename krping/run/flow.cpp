// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/flow.hpp"

#include <algorithm>

namespace krping {
namespace {

// A sleep overshoots, and with `rate` that is in the latency. So a thread that polls anyway wakes early.
constexpr u64 kWakingTime = 200 * kMicrosecond;

u64 lastToHurry(const FlowContext& context) {
  const Config& config = context.config;
  if (!context.drives || config.validate || config.delay != 0 || config.rate != 0 ||
      context.connection.heedsPosts())
    return 0;
  return config.count != 0 ? std::max<u64>(context.meter.warmup() + context.quota, 1) - 1 : kNever;
}

}  // namespace

Flow::Flow(const FlowContext& context)
    : run_(context.run),
      config_(context.config),
      endpoint_(context.endpoint),
      connection_(context.connection),
      meter_(context.meter),
      index_(context.index),
      quota_(context.quota),
      drives_(context.drives),
      olderPeer_(context.olderPeer),
      pace_(context.config, context.index, {context.meter.warmup(), context.warmupOfAll}),
      clock_(context.config),
      lastToHurry_(lastToHurry(context)),
      worker_(&context.run.waiter()),
      finished_(!context.drives) {
  const Guard guard(connection_.lock());
  connection_.countsIn(meter_.progress());
}

void Flow::start(const Waiter& worker, u64 began) {
  const Guard guard(connection_.lock());
  worker_ = &worker;
  clock_.set();
  progressAt_ = kp_now_ns();
  meter_.start(began);
  pace_.start(began);
  if (pace_) meter_.beginNoSoonerThan(pace_.endOfWarmup());
  if (finished() || !connection_.working()) return;
  if (exhausted(progressAt_)) return finish();
  pace_ ? pauseWithinDuration(pace_.due(0)) : connection_.record(iterate(progressAt_));
}

bool Flow::exhausted(u64 now) const {
  if (!meter_.warm()) return false;
  if (config_.count != 0 && meter_.completed() - meter_.warmup() >= quota_) return true;
  // However short the time, there is one iteration.
  return config_.duration != 0 && meter_.completed() > meter_.warmup() &&
         now >= meter_.begin() + config_.duration;
}

Status Flow::proceed(u64 now) {
  if (exhausted(now)) {
    finish();
    return {};
  }
  const u64 due = pace_ ? pace_.due(meter_.completed()) : now + config_.delay;
  if (due <= now) return iterate(now);
  pauseWithinDuration(due);
  return {};
}

void Flow::pauseWithinDuration(u64 time) {
  const bool timed = config_.duration != 0 && meter_.warm();
  pauseUntil(std::min(time, timed ? meter_.begin() + config_.duration : kNever));
}

void Flow::pauseUntil(u64 time) {
  if (resumeAt_ == time) return;
  resumeAt_ = time;
  worker_->wake();
}

void Flow::finish() {
  finished_.store(true, std::memory_order_release);
  run_.waiter().wake();
}

Status Flow::offload(size_t bytes) {
  if (bytes > kCallbackBytes) return offloadToThread();
  TRY(processData());
  return resume();
}

Status Flow::offloadToThread() {
  offloaded_.store(true, std::memory_order_release);
  worker_->wake();
  return {};
}

bool Flow::service(u64 now, u64& wakeAt) {
  bool busy = spins_ && connection_.poll();
  busy |= look();
  if (offloaded_.load(std::memory_order_acquire)) {
    runOffloaded();
    busy = true;
  }
  if (resumeAt_ <= now) {
    endPause();
    busy = true;
  }
  if (const u64 resumeAt = resumeAt_; resumeAt != kNever)
    wakeAt = std::min(wakeAt, resumeAt - (pace_ && needsPolling() ? std::min(kWakingTime, resumeAt) : 0));
  patrol(now);
  watch(now);
  return busy;
}

void Flow::runOffloaded() {
  offloaded_ = false;
  const Status processed = processData();
  const Guard guard(connection_.lock());
  connection_.record(processed);
  if (connection_.working()) connection_.record(resume());
  progressAt_ = kp_now_ns();
}

bool Flow::endPauseIfDue() {
  if (resumeAt_ == kNever || kp_now_ns() < resumeAt_) return false;
  endPause();
  return true;
}

void Flow::endPause() {
  const Guard guard(connection_.lock());
  progressAt_ = kp_now_ns();
  resumeAt_ = kNever;
  if (connection_.working()) connection_.record(afterPause(progressAt_));
}

Status Flow::afterPause(u64 now) {
  if (!exhausted(now)) return iterate(now);
  meter_.complete(now, 0, 0);
  finish();
  return {};
}

void Flow::watch(u64 now) {
  const u64 progress = connection_.completions() + meter_.completed();
  if (progress != progress_ || !watched()) {
    progress_ = progress;
    progressAt_ = now;
  } else if (now > progressAt_ + config_.timeout) {
    const Guard guard(connection_.lock());
    connection_.record(fail(ETIMEDOUT, "no progress for {t} in iteration {}, waiting for {}", config_.timeout,
                            meter_.completed(), awaited()));
    progressAt_ = now;
  }
}

}  // namespace krping
