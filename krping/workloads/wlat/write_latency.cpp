// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// wlat: each end WRITEs to the other, and watches the last byte of its own buffer for the answer.
// With immediate data, a receive tells of it instead.

#include <algorithm>

#include "krping/workloads/common/announced.hpp"

namespace krping {
namespace {

// Never the zero that a buffer starts with.
u8 markerOf(u64 iteration) { return static_cast<u8>(iteration % 255 + 1); }
u8 markerAfter(u8 marker) { return marker == 255 ? 1 : marker + 1; }

class WriteLatency final : public PingPong {
 public:
  explicit WriteLatency(const FlowContext& context) : PingPong(context) { spins_ = true; }

  Status checkLanding(Role /*driver*/) const override {
    return peersPattern(0).checkLanded(in_->peek(0, last_));
  }

 private:
  void mark(u8 marker) {
    amend(last_, 1, [&](u8* byte) { *byte = marker; });
  }
  void beforePost(u64 exchange) override { mark(markerOf(exchange)); }

  bool spin() override {
    const bool reaped = awaitsSignal() && connection_.poll();
    if (!expectsArrival()) return reaped;
    const u8 marker = __atomic_load_n(in_->peek(last_, 1).data(), __ATOMIC_ACQUIRE);
    if (marker == lastMarker_) return reaped;
    if (marker != markerAfter(lastMarker_) || config_.validate) [[unlikely]]
      return examine(marker) || reaped;

    lastMarker_ = marker;
    firstLookAt_ = 0;
    const Guard guard(connection_.lock());
    if (connection_.working()) connection_.record(take(marker));
    return true;
  }

  [[gnu::always_inline]] Status take(u8 marker) {
    const u64 now = clock_.quickNow();
    if (!hurries(now)) [[unlikely]]
      return check();
    mark(drives_ ? markerAfter(marker) : marker);
    if (const int refusal = answer()) return connection_.repeatRefused(refusal);
    catchUp(now, timeOfAnswer());
    return {};
  }

  // False while there is time for the rest of the WRITE to land.
  [[gnu::noinline]] bool examine(u8 marker) {
    const Status placed = checkPlacement(marker);
    if (!placed && !placementOverdue()) return false;
    lastMarker_ = marker;
    firstLookAt_ = 0;
    const Guard guard(connection_.lock());
    if (connection_.working()) connection_.record(placed ? check() : placed);
    return true;
  }

  Status checkPlacement(u8 marker) const {
    const u64 iteration = exchange_;
    if (marker != markerOf(iteration))
      return dataMismatch(iteration, {last_, markerOf(iteration), marker, Damage::unknown, 1});
    if (!config_.validate) return {};
    return peersPattern(iteration).check(in_->peek(0, last_), iteration);
  }

  // spin() has done the checking. A byte that is left could pass for the next transfer's.
  Status checkArrival() override {
    if (last_ != 0) std::ranges::fill(in_->cpu(0, last_).bytes(), 0);
    return {};
  }

  bool placementOverdue() {
    const u64 now = kp_now_ns();
    if (firstLookAt_ == 0) firstLookAt_ = lastLookAt_ = now;
    // The look that counts must have begun after the time was up.
    return std::exchange(lastLookAt_, now) - firstLookAt_ > std::min(kPlacementTime, config_.timeout / 2);
  }

  const size_t last_ = config_.size - 1;
  u8 lastMarker_ = 0;
  u64 firstLookAt_ = 0;
  u64 lastLookAt_ = 0;
};

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  return hasImmediate(context.config.op) ? makeFlow<AnnouncedPingPong>(context)
                                         : makeFlow<WriteLatency>(context);
}

constexpr WorkloadOps kOps{.plan = PingPong::plan, .createFlow = createFlow, .logsDelta = true};

constexpr Sample kSamples[] = {
    {"wlat,count=3,txdepth=2,validate", Sample::kFaults},
    {"wlat,validate", Sample::kAdapters | Sample::kGuests},
};

}  // namespace

extern constinit const Workload kWriteLatency{
    .keyword = keywordFor("wlat", 1, "Write latency: half a round trip"),
    .headline = Headline::latency,
    .defaults = {.count = 1000},
    .settings = PingPong::kSettings,
    .unused = unusedByOperation,
    .operations = {Operation::write, Operation::writeImm},
    .samples = kSamples,
    .ops = &kOps,
};

}  // namespace krping
