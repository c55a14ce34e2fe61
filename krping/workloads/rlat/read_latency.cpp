// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// rlat: one READ or atomic at a time, from its post to its completion.

#include <algorithm>

#include "krping/command/command.hpp"
#include "krping/workloads/common/operation.hpp"

namespace krping {
namespace {

class Reader final : public Flow {
 public:
  explicit Reader(const FlowContext& context)
      : Flow(context),
        requests_(config_, connection_, index_),
        completed_(nameOf(opcodeOf(config_.op)), Callback::to<&Reader::onRead>(this)) {
    meter_.standsFor(Traffic::read, config_.size);
  }

  Status prepare() override {
    run_.report().note("op", nameOf(config_.op));
    run_.report().note("sges", config_.sges);
    sink_ = TRY(connection_.allocate(config_.size, connection_.device().readSinkAccess()));
    return requests_.allocate(1);
  }

  Status arm(const PeerBuffer& peer) override {
    TRY(checkPeerBuffer(peer, config_.size));
    source_ = peer.buffer;
    const Guard guard(connection_.lock());
    return stage();
  }

  Status checkLanding(Role /*driver*/) const override {
    const ConstBytes bytes = sink_->peek(0, config_.size);
    if (!isAtomic(config_.op)) return patternOf(config_, index_, Role::server, 0).checkLanded(bytes);
    const u64 last = meter_.completed() - 1;
    return checkFetched(config_, bytes, last, finished() ? last : last + 1);
  }

  Status verify() override { return sink_->checkGuards("the sink"); }

 private:
  Status stage() { return connection_.stage(requests_.make(0, meter_.completed(), *sink_, 0, source_)); }

  Status iterate(u64 /*now*/) override {
    if (config_.validate) TRY(stage());
    reading_ = true;
    const u64 began = clock_.now();
    TRY(connection_.repeat(1, &completed_));
    stopwatch_.posted(began, clock_.now(), lateness(began));
    hurriesUntil_ = hurriesUntil();
    return {};
  }

  [[gnu::always_inline]] Status onRead(const Wc& /*wc*/) {
    const u64 now = clock_.quickNow();
    if (now >= hurriesUntil_) [[unlikely]]
      return stop();
    if (const int refusal = kp_qp_repeat_send(connection_.qp(), 1, &completed_))
      return connection_.repeatRefused(refusal);
    catchUp(now);
    return {};
  }

  [[gnu::noinline]] void catchUp(u64 now) {
    const u64 posted = clock_.quickNow();
    stopwatch_.stop(now);
    stopwatch_.complete(meter_);
    stopwatch_.posted(now, posted);
    if (!hurriesNext()) hurriesUntil_ = 0;
  }

  [[gnu::noinline]] Status stop() {
    stopwatch_.stop(clock_.now());
    if (!std::exchange(reading_, false))
      return fail(Symptom::extraCompletion, "one {} completed twice", completed_.name);
    hurriesUntil_ = 0;
    return config_.validate ? offload(config_.size) : resume();
  }

  Status processData() override {
    const CpuAccess cpu = sink_->cpu();
    const u64 transfer = meter_.completed();
    TRY(isAtomic(config_.op) ? checkFetched(config_, cpu.bytes(), transfer, transfer)
                             : patternOf(config_, index_, Role::server, 0).check(cpu.bytes(), transfer));
    std::ranges::fill(cpu.bytes(), 0);
    return {};
  }

  Status resume() override {
    stopwatch_.complete(meter_);
    return proceed(stopwatch_.endedAt());
  }

  const char* awaited() const override {
    return isAtomic(config_.op) ? "the atomic to complete" : "the READ to complete";
  }

  Requests requests_;
  Memory* sink_ = nullptr;
  RemoteBuffer source_;
  Cqe completed_;
  Stopwatch stopwatch_;
  u64 hurriesUntil_ = 0;
  bool reading_ = false;
};

Result<QpAttr> plan(Config& config, const Device& device) {
  QpAttr attr = TRY(planOperation(config, device));
  if (config.role == Role::server) attr.cqMode = KP_CQ_SOFTIRQ;  // a target has nothing to poll for
  return attr;
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  if (context.drives) return makeFlow<Reader>(context);
  return makeFlow<PassiveTarget>(context, targetAccess(context.config.op));
}

constexpr WorkloadOps kOps{.plan = plan, .createFlow = createFlow, .logsDelta = true};

constexpr Sample kSamples[] = {
    {"rlat,count=2,validate", Sample::kFaults | Sample::kAdapters},
    {"rlat,poll", Sample::kGuests},
    {"rlat,op=fetch_add,count=3", Sample::kFaults, Sample::Needs::noIwarp},
};

}  // namespace

extern constinit const Workload kReadLatency{
    .keyword = keywordFor("rlat", 2, "The latency of a READ or an atomic"),
    .headline = Headline::latency,
    .defaults = {.op = Operation::read, .count = 1000},
    .settings = kFlowSettings | kLatencySettings |
                Settings{Setting::op, Setting::txdepth, Setting::sges, Setting::validate},
    .unused = unusedByOperation,
    .unusedByServer = [](const Config&) { return PassiveTarget::kUnused; },
    .operations = {Operation::read, Operation::fetchAdd, Operation::compareSwap},
    .samples = kSamples,
    .ops = &kOps,
};

}  // namespace krping
