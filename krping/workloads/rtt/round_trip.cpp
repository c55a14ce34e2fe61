// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// rtt: a paced probe. Each is a WRITE of one byte and a WRITE of `size`, from every connection.
//
// Where the device stamps its completions, an empty READ goes between them, since a fence waits for nothing
// else. The time is then that from the READ's completion to the fenced WRITE's. Otherwise it is the host's,
// from the post to the last completion.

#include <algorithm>

#include "krping/base/math.hpp"
#include "krping/command/command.hpp"
#include "krping/workloads/common/measuring.hpp"

namespace krping {
namespace {

constexpr u32 kLongestProbe = 3;

// An iWARP WRITE completes when TCP has taken it. Only a READ behind it measures a round trip.
bool readsBack(const Config& config, const Device& device) { return config.validate || device.iwarp(); }

class Prober final : public Flow {
 public:
  explicit Prober(const FlowContext& context)
      : Flow(context),
        opened_("the probe's empty READ", Callback::to<&Prober::onOpened>(this)),
        completed_("the probe", Callback::to<&Prober::onCompleted>(this)) {}

  Status prepare() override {
    const Device& device = connection_.device();
    source_ = TRY(connection_.allocate(config_.size, 0));
    if (readsBack(config_, device))
      echo_ = TRY(connection_.allocate(config_.validate ? config_.size : 1, device.readSinkAccess()));
    if (config_.validate) {
      patternOf(config_, index_, Role::server, 0).fill(echo_->cpu().bytes());
      stageProbe(0);
    } else {
      patternOf(config_, index_, Role::client, 0).fill(source_->cpu().bytes());
    }
    run_.report().note("clock", connection_.stamped() ? "hardware" : "host");
    run_.report().note("transport", nameOf(config_.transport));
    return {};
  }

  Status arm(const PeerBuffer& peer) override {
    chain_.add(WorkRequest::write(connection_.payload(*source_, 0, 1), peer.buffer));
    // It needs no right, so a server need not know how its client measures.
    if (connection_.stamped()) chain_.add(WorkRequest::read({}, peer.buffer)).signalled(opened_);
    chain_.add(WorkRequest::write(connection_.payload(*source_, 0, config_.size), peer.buffer));
    if (connection_.device().iwarp()) chain_.add(WorkRequest::read(echo_->local(0, 1), peer.buffer));
    probe_ = chain_.take();
    probe_.back().signalled(completed_);
    if (connection_.stamped()) probe_.back().fenced();
    if (config_.transport == Transport::dc) TRY(aimAt(peer));
    if (config_.validate) readBack_ = WorkRequest::read(echo_->local(), peer.buffer).signalled(completed_);
    return checkPeerBuffer(peer, config_.size);
  }

  Status verify() override { return echo_ != nullptr ? echo_->checkGuards("the echo") : Status(); }

 private:
  enum class Step : u8 { resting, opening, probing, readingBack };

  Status aimAt(const PeerBuffer& peer) const {
    if (peer.dcTarget == 0) return fail(EPROTO, "the server named no DC target");
    const kp_dc_address target{peer.dcKey, peer.dcTarget, peer.buffer.rkey};
    return checkCall(kp_dc_aim(connection_.qp(), &target), "addressing the DC target");
  }

  Status iterate(u64 /*now*/) override {
    step_ = connection_.stamped() ? Step::opening : Step::probing;
    const u64 began = kp_now_ns();
    TRY(connection_.post(probe_));
    stopwatch_.posted(began, kp_now_ns(), lateness(began));
    return {};
  }

  Status onOpened(const Wc& wc) {
    if (std::exchange(step_, Step::probing) != Step::opening)
      return fail(Symptom::extraCompletion, "one probe completed twice");
    openedAt_ = wc.timestamp;
    return {};
  }

  // The device's counter is narrower than 64 bits, and wraps.
  u64 timeSinceOpening(const Wc& wc) const {
    const kp_device_info& info = connection_.device().info();
    return divide(u128{(wc.timestamp - openedAt_) & info.timestamp_mask} * kMillisecond, info.clock_khz);
  }

  Status onCompleted(const Wc& wc) {
    switch (std::exchange(step_, Step::resting)) {
      case Step::resting: return fail(Symptom::extraCompletion, "one probe completed twice");
      case Step::readingBack: return offload(config_.size);
      case Step::opening:
        return fail(Symptom::order, "the probe's second WRITE completed, but not the READ before it");
      case Step::probing: stopwatch_.stop(kp_now_ns());
    }
    roundTrip_ = connection_.stamped() ? timeSinceOpening(wc) : stopwatch_.elapsed();
    if (!config_.validate) return resume();
    step_ = Step::readingBack;
    return connection_.post(readBack_);
  }

  Status processData() override {
    const u64 probe = meter_.completed();
    const ConstBytes sent = source_->peek(0, config_.size);
    const ConstBytes echo = echo_->peek(0, config_.size);
    if (const auto wanted = std::ranges::mismatch(sent, echo).in1; wanted != sent.end())
      return dataMismatch(probe,
                          Damage::of(echo, wanted - sent.begin(), [&](size_t at) { return sent[at]; }));
    stageProbe(probe + 1);
    return {};
  }

  // Nobody clears the target, so each byte must differ from what the echo shows that it holds.
  void stageProbe(u64 probe) {
    const CpuAccess source = source_->cpu();
    const CpuAccess echo = echo_->cpu();
    patternOf(config_, index_, Role::client, probe).fill(source.bytes());
    std::ranges::transform(source.bytes(), echo.bytes(), source.bytes().begin(),
                           [](u8 next, u8 held) -> u8 { return next != held ? next : held % 255 + 1; });
    std::ranges::fill(echo.bytes(), 0);
  }

  Status resume() override {
    if (config_.verbose)
      log(KP_LOG_INFO, "probe {} on connection {}: {} bytes in {} ns", meter_.completed(), index_,
          config_.size, roundTrip_);
    meter_.count(Traffic::write, 1);
    meter_.count(Traffic::write, config_.size);
    if (connection_.device().iwarp()) meter_.count(Traffic::read, 1);
    if (connection_.stamped()) meter_.count(Traffic::read, 0);
    if (config_.validate) meter_.count(Traffic::read, config_.size);
    meter_.sample(stopwatch_.lateness() + roundTrip_);
    if (!connection_.stamped()) stopwatch_.split(meter_);
    meter_.complete(stopwatch_.endedAt(), config_.size);
    return proceed(stopwatch_.endedAt());
  }

  const char* awaited() const override { return "the probe to complete"; }

  Memory* source_ = nullptr;
  Memory* echo_ = nullptr;
  Cqe opened_;
  Cqe completed_;
  Chain<kLongestProbe> chain_;
  std::span<WorkRequest> probe_;
  WorkRequest readBack_;
  Stopwatch stopwatch_;
  u64 openedAt_ = 0;
  u64 roundTrip_ = 0;
  Step step_ = Step::resting;
};

// Every client of this address writes through the same target, each to memory of its own.
class DcTarget final : public PassiveTarget {
 public:
  using PassiveTarget::PassiveTarget;

  Status prepare() override {
    memory_ = TRY(connection_.allocate(config_.size, 0));
    address_ = TRY(connection_.openDcTarget(*memory_, access_));
    return {};
  }
  PeerBuffer bufferForPeer() const override {
    return {{memory_->cpuAddress(0), address_.rkey, config_.size}, 1, address_.number, address_.access_key};
  }

 private:
  kp_dc_address address_{};
};

Result<QpAttr> plan(Config& config, const Device& device) {
  TRY(fitToDevice(config, device));
  QpAttr attr = basicQpAttr(config, config.size <= kUsualInline ? config.size : 1);
  attr.sendDepth = kLongestProbe;
  if (config.role == Role::server) attr.cqMode = KP_CQ_SOFTIRQ;  // a target has nothing to poll for
  attr.timestamps = config.role == Role::client && device.can(KP_CAP_TIMESTAMPS) && !device.iwarp() &&
                    !device.quirks().refusesEmptyReads;
  attr.dc = config.transport == Transport::dc;
  if (attr.dc && !device.can(KP_CAP_DC))
    return unsupported("transport=dc needs an mlx5 adapter and a build with mlx5dv; {} can run transport=rc",
                       device.name());
  return attr;
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  if (context.drives) return makeFlow<Prober>(context);
  const u32 reading = readsBack(context.config, context.connection.device()) ? KP_ACCESS_REMOTE_READ : 0;
  const u32 access = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | reading;
  return context.config.transport == Transport::dc ? makeFlow<DcTarget>(context, access)
                                                   : makeFlow<PassiveTarget>(context, access);
}

constexpr WorkloadOps kOps{.plan = plan, .createFlow = createFlow, .countsRounds = true};

constexpr Sample kSamples[] = {
    {"rtt,count=2,qps=2,validate", Sample::kFaults},
    {"rtt,qps=2", Sample::kAdapters},
    {"rtt,qps=2,delay=1ms", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kRoundTrip{
    .keyword = keywordFor("rtt", 5, "A paced round-trip probe"),
    .headline = Headline::roundTrip,
    .defaults = {.endlessDelay = kSecond},
    .settings = kFlowSettings | kLatencySettings |
                Settings{Setting::transport, Setting::inlineBytes, Setting::validate, Setting::verbose},
    .unused =
        [](const Config& config) {
          // One target serves all clients.
          return config.transport == Transport::dc ? Settings{Setting::mtu} : Settings();
        },
    .unusedByServer = [](const Config&) { return PassiveTarget::kUnused | Settings{Setting::verbose}; },
    .transports = {Transport::rc, Transport::dc},
    .samples = kSamples,
    .ops = &kOps,
};

}  // namespace krping
