// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/flow.hpp"

#include <algorithm>

namespace krping {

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
      worker_(&context.run.waiter()),
      finished_(!context.drives) {
  const Guard guard(connection_.lock());
  connection_.countsIn(meter_.progress());
}

void Flow::start(const Waiter& worker, u64 began) {
  const Guard guard(connection_.lock());
  worker_ = &worker;
  progressAt_ = kp_now_ns();
  meter_.start(began);
  if (finished() || !connection_.working()) return;
  if (exhausted(progressAt_)) return finish();
  connection_.record(iterate(progressAt_));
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
  if (config_.delay == 0) return iterate(now);

  const bool timed = config_.duration != 0 && meter_.warm();
  resumeAt_ = std::min(now + config_.delay, timed ? meter_.begin() + config_.duration : kNever);
  worker_->wake();
  return {};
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
  bool busy = look();
  if (offloaded_.load(std::memory_order_acquire)) {
    runOffloaded();
    busy = true;
  }
  if (resumeAt_ <= now) {
    endPause();
    progressAt_ = now;
    busy = true;
  }
  wakeAt = std::min<u64>(wakeAt, resumeAt_);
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

void Flow::endPause() {
  const Guard guard(connection_.lock());
  const u64 now = kp_now_ns();
  resumeAt_ = kNever;
  if (exhausted(now)) {
    meter_.complete(now, 0, 0);
    finish();
  } else if (connection_.working()) {
    connection_.record(iterate(now));
  }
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
