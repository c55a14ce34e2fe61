// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// rlat: one READ at a time, from its post to its completion.

#include <algorithm>

#include "krping/workloads/common/measuring.hpp"

namespace krping {
namespace {

class Reader final : public Flow {
 public:
  explicit Reader(const FlowContext& context)
      : Flow(context), completed_("READ", Callback::to<&Reader::onRead>(this)) {}

  Status prepare() override {
    sink_ = TRY(connection_.allocate(config_.size, connection_.device().readSinkAccess()));
    return {};
  }

  Status arm(const PeerBuffer& peer) override {
    read_ = WorkRequest::read(sink_->local(), peer.buffer).signalled(completed_);
    return checkPeerBuffer(peer, config_.size);
  }

  Status checkLanding(Role /*driver*/) const override {
    return patternOf(config_, index_, Role::server, 0).checkLanded(sink_->peek(0, config_.size));
  }

  Status verify() override { return sink_->checkGuards("the sink"); }

 private:
  Status iterate(u64 /*now*/) override {
    reading_ = true;
    return stopwatch_.post(connection_, {&read_, 1});
  }

  Status onRead(const Wc& /*wc*/) {
    stopwatch_.stop();
    if (!std::exchange(reading_, false)) return fail(Symptom::extraCompletion, "one READ completed twice");
    return config_.validate ? offload(config_.size) : resume();
  }

  Status processData() override {
    const CpuAccess cpu = sink_->cpu();
    TRY(patternOf(config_, index_, Role::server, 0).check(cpu.bytes(), meter_.completed()));
    std::ranges::fill(cpu.bytes(), 0);
    return {};
  }

  Status resume() override {
    meter_.count(Traffic::read, config_.size);
    stopwatch_.record(meter_);
    meter_.complete(stopwatch_.endedAt(), config_.size);
    return proceed(stopwatch_.endedAt());
  }

  const char* awaited() const override { return "the READ to complete"; }

  Memory* sink_ = nullptr;
  Cqe completed_;
  WorkRequest read_;
  Stopwatch stopwatch_;
  bool reading_ = false;
};

Result<QpAttr> plan(Config& config, const Device& device) {
  TRY(fitToDevice(config, device));
  QpAttr attr = basicQpAttr(config, 0);
  attr.sendDepth = config.txdepth;
  if (config.role == Role::server) attr.cqMode = KP_CQ_SOFTIRQ;  // a target has nothing to poll for
  return attr;
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  if (context.drives) return makeFlow<Reader>(context);
  return makeFlow<PassiveTarget>(context, KP_ACCESS_REMOTE_READ);
}

constexpr WorkloadOps kOps{.plan = plan, .createFlow = createFlow, .logsDelta = true};

constexpr Sample kSamples[] = {
    {"rlat,count=2,validate", Sample::kFaults | Sample::kAdapters},
    {"rlat,poll", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kReadLatency{
    .keyword = keywordFor("rlat", 2, "Read latency"),
    .headline = Headline::latency,
    .defaults = {.count = 1000},
    .settings = kFlowSettings | kLatencySettings | Settings{Setting::txdepth, Setting::validate},
    .unusedByServer = [](const Config&) { return PassiveTarget::kUnused; },
    .samples = kSamples,
    .ops = &kOps,
};

}  // namespace krping
