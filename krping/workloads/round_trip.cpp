// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// rtt: a paced probe. Each is a WRITE of one byte and a WRITE of `size`, from every connection.

#include <algorithm>

#include "krping/workloads/measuring.hpp"
#include "krping/workloads/table.hpp"

namespace krping {
namespace {

constexpr u32 kLongestProbe = 3;

// An iWARP WRITE completes when TCP has taken it. Only a READ behind it measures a round trip.
bool readsBack(const Config& config, const Device& device) { return config.validate || device.iwarp(); }

class Prober final : public Flow {
 public:
  explicit Prober(const FlowContext& context)
      : Flow(context), completed_("the probe", Callback::to<&Prober::onCompleted>(this)) {}

  Status prepare() override {
    const Device& device = connection_.device();
    source_ = TRY(connection_.allocate(config_.size, 0));
    if (readsBack(config_, device))
      echo_ = TRY(connection_.allocate(config_.validate ? config_.size : 1, device.readSinkAccess()));
    patternOf(config_, index_, Role::client, 0).fill(source_->cpu().bytes());
    run_.report().note("clock", "host");
    return {};
  }

  Status arm(const Offer& peer) override {
    chain_.add(WorkRequest::write(connection_.payload(*source_, 0, 1), peer.buffer));
    chain_.add(WorkRequest::write(connection_.payload(*source_, 0, config_.size), peer.buffer));
    if (connection_.device().iwarp()) chain_.add(WorkRequest::read(echo_->local(0, 1), peer.buffer));
    probe_ = chain_.take();
    probe_.back().signalled(completed_);
    if (config_.validate) readBack_ = WorkRequest::read(echo_->local(), peer.buffer).signalled(completed_);
    return checkOffer(peer, config_.size);
  }

  Status verify() override { return echo_ != nullptr ? echo_->checkGuards("the echo") : Status(); }

 private:
  enum class Step : u8 { resting, probing, readingBack };

  Status iterate(u64 /*now*/) override {
    step_ = Step::probing;
    return stopwatch_.post(connection_, probe_);
  }

  Status onCompleted(const Completion& /*completion*/) {
    switch (std::exchange(step_, Step::resting)) {
      case Step::resting: return fail(EIO, "one probe completed twice");
      case Step::readingBack: return offload(config_.size);
      case Step::probing: stopwatch_.stop();
    }
    if (!config_.validate) return resume();
    step_ = Step::readingBack;
    return connection_.post(readBack_);
  }

  Status crunch() override {
    const u64 probe = meter_.completed();
    TRY(patternOf(config_, index_, Role::client, probe).check(echo_->cpu().bytes(), probe));
    patternOf(config_, index_, Role::client, probe + 1).fill(source_->cpu().bytes());
    std::ranges::fill(echo_->cpu().bytes(), 0);
    return {};
  }

  Status resume() override {
    if (config_.verbose)
      log(KP_LOG_INFO, "probe {} on connection {}: {} bytes in {} ns", meter_.completed(), index_,
          config_.size, stopwatch_.elapsed());
    meter_.count(Traffic::write, 1);
    meter_.count(Traffic::write, config_.size);
    if (connection_.device().iwarp()) meter_.count(Traffic::read, 1);
    if (config_.validate) meter_.count(Traffic::read, config_.size);
    stopwatch_.record(meter_);
    meter_.complete(stopwatch_.endedAt(), config_.size);
    return proceed(stopwatch_.endedAt());
  }

  const char* awaited() const override { return "the probe to complete"; }

  Memory* source_ = nullptr;
  Memory* echo_ = nullptr;
  Request completed_;
  Chain<kLongestProbe> chain_;
  std::span<WorkRequest> probe_;
  WorkRequest readBack_;
  Stopwatch stopwatch_;
  Step step_ = Step::resting;
};

Result<QueueShape> plan(Config& config, const Device& device) {
  TRY(fitToDevice(config, device));
  QueueShape shape = basicShape(config, config.size <= kUsualInline ? config.size : 1);
  shape.sendDepth = kLongestProbe;
  return shape;
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  if (context.drives) return makeFlow<Prober>(context);
  const u32 reading = readsBack(context.config, context.connection.device()) ? KP_ACCESS_REMOTE_READ : 0;
  return makeFlow<Target>(context, KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | reading);
}

}  // namespace

constinit const Workload kRoundTrip{.plan = plan, .createFlow = createFlow, .countsRounds = true};

}  // namespace krping
