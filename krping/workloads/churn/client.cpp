// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// churn's client: it makes the connections, and times each step.

#include "krping/base/wire.hpp"
#include "krping/workloads/churn/churn.hpp"

namespace krping {
namespace {

using Step = ChurnConnection::Step;
using Stage = CmConnector::Stage;

constexpr u64 kNudgeAfter = 200 * kMillisecond;

struct StepNames {
  const char* awaited;
  const char* p50;
  const char* p99;
  const char* max;
};

#define STEP(key, awaited) {awaited, key "_p50_ns", key "_p99_ns", key "_max_ns"}
constexpr std::array<StepNames, ChurnConnection::kSteps> kStepNames{{
    STEP("address", "address"),
    STEP("route", "route"),
    STEP("qp", "queue pair"),
    STEP("connect", "answer to connecting"),
    STEP("ping", "echo"),
    STEP("teardown", "flush"),
}};
#undef STEP

class ChurnClient final : public ChurnFlow {
 public:
  explicit ChurnClient(const FlowContext& context) : ChurnFlow(context), random_(config_.seed) {}

  Status prepare() override {
    if (config_.delay != 0) endpoint_.tickWithin(std::max(config_.delay / 8, 100 * kMicrosecond));
    TRY(times_.allocate(ChurnConnection::kSteps));
    return ChurnFlow::prepare();
  }

 private:
  bool wantsMore(u64 now) const {
    return !exhausted(now) && (config_.count == 0 || begun_ < meter_.warmup() + quota_);
  }
  bool over() const override { return churned_.empty() && !wantsMore(kp_now_ns()); }
  // Half of it is left for requests that were abandoned.
  bool crowdsBacklog(u32 connecting) const {
    return connection_.device().iwarp() && connecting >= Listener::kOneClientsBacklog / 2;
  }

  Result<bool> advance(u64 now) override {
    bool moved = false;
    u32 connecting = 0;
    for (auto next = churned_.begin(); next != churned_.end();) {
      ChurnConnection& churned = *next;
      ++next;
      connecting += churned.step < Step::ping ? 1 : 0;
      moved |= TRY(step(churned, kp_now_ns()));
      run_.pulse(kp_now_ns());
    }
    if (churned_.size() == config_.qps || now < nextAt_ || !wantsMore(now) || crowdsBacklog(connecting))
      return moved;
    TRY(begin());
    return true;
  }

  Status begin() {
    ChurnConnection& churned = churned_.push(TRY(make<ChurnConnection>()));
    churned.number = begun_++;
    if (random_.below(100) < config_.abandon)
      churned.abandonAt = static_cast<Step>(random_.below(ChurnConnection::kSteps - 1));
    churned.began = churned.since = kp_now_ns();
    if (config_.delay != 0) nextAt_ = churned.began + config_.delay;
    churned.connection = TRY(churnEndpoint_.startResolving(routeTo(config_)));
    return {};
  }

  Result<bool> step(ChurnConnection& churned, u64 now) {
    if (churned.step == Step::teardown) return tearDown(churned, now);
    if (churned.step == churned.abandonAt) {
      enter(churned, Step::teardown);
      return true;
    }
    const Status healthy = churned.connection->health();
    if (ready(churned)) {
      TRY(proceedFrom(churned));
      return true;
    }
    if (churned.connection->cm().rejected()) TRY(refusal(churned));
    TRY(healthy);
    if (churned.step == Step::ping && now > churned.since + kNudgeAfter) TRY(nudge(churned));
    if (now < churned.since + config_.timeout) return false;
    return fail(ETIMEDOUT, "no {} within {t}, on connection {}",
                kStepNames[static_cast<size_t>(churned.step)].awaited, config_.timeout, churned.number);
  }

  static Status nudge(ChurnConnection& churned) {
    if (!churned.connection->device().quirks().missesFirstMessage || std::exchange(churned.nudged, true))
      return {};
    WorkRequest nothing(KP_OP_WRITE);
    const Guard guard(churned.connection->lock());
    return churned.connection->post(nothing);
  }

  // A server that refuses is ending its run, and will say why.
  static Status refusal(const ChurnConnection& churned) {
    const Status explained = decodeRefusal(churned.connection->cm().peerData());
    return Failure((explained ? churned.connection->health() : explained).error().asSecondary());
  }

  static bool ready(const ChurnConnection& churned) {
    const Stage stage = churned.connection->cm().stage();
    switch (churned.step) {
      case Step::address: return stage == Stage::addressResolved;
      case Step::route: return stage == Stage::routeResolved;
      case Step::connect: return stage == Stage::established;
      case Step::ping: return churned.received;
      default: return true;
    }
  }

  // Each step's time includes the call that starts it.
  Status proceedFrom(ChurnConnection& churned) {
    switch (churned.step) {
      case Step::address:
        enter(churned, Step::route);
        return churnEndpoint_.resolveRoute(*churned.connection);
      case Step::route:
        enter(churned, Step::queuePair);
        TRY(churned.equip(config_, run_.waiter()));
        if (churned.abandonAt == Step::queuePair) return {};
        enter(churned, Step::connect);
        return connect(churned);
      case Step::connect: enter(churned, Step::ping); return churned.send(config_, Role::client);
      default: enter(churned, Step::teardown); return churned.check(config_, Role::server);
    }
  }

  [[gnu::noinline]] Status connect(const ChurnConnection& churned) const {
    const ConnectData connectData{Test::churn, 1, clientId_,
                                  label(churned.number, churned.abandonAt.has_value())};
    return churned.connection->cm().connect(encode(connectData).bytes());
  }

  void enter(ChurnConnection& churned, Step next) {
    const u64 now = kp_now_ns();
    if (!churned.abandonAt) time(churned.step, now - churned.since);
    churned.step = next;
    churned.since = now;
  }

  void time(Step step, u64 elapsed) {
    if (meter_.warm()) times_[static_cast<size_t>(step)].add(elapsed);
  }

  Result<bool> tearDown(ChurnConnection& churned, u64 now) {
    const u64 began = churned.began;
    const u64 since = churned.since;
    const bool abandoned = churned.abandonAt.has_value();
    if (!TRY(dismiss(churned, now))) return false;

    const u64 ended = kp_now_ns();
    const Guard guard(connection_.lock());
    if (abandoned) {
      abandoned_ += meter_.warm() ? 1 : 0;
    } else {
      ++echoes_;
      time(Step::teardown, ended - since);
      meter_.count(Traffic::send, config_.size);
      meter_.count(Traffic::recv, config_.size);
      meter_.sample(ended - began);
    }
    meter_.complete(ended, 0);
    return true;
  }

  Status conclude() override {
    std::array<u8, sizeof(echoes_)> word{};
    WireWriter(word).put(echoes_);
    return endpoint_.execute(connection_, mailbox_.stage(word));
  }

  void noteFigures() override {
    run_.report().note("abandoned", abandoned_);
    for (size_t step = 0; step < ChurnConnection::kSteps; ++step) {
      const LatencySummary summary = Histogram::summarise(times_.span().subspan(step, 1));
      if (summary.samples == 0) continue;
      run_.report().note(kStepNames[step].p50, summary.p50);
      run_.report().note(kStepNames[step].p99, summary.p99);
      run_.report().note(kStepNames[step].max, summary.max);
    }
  }

  Array<Histogram> times_;
  Random random_;
  u64 begun_ = 0;
  u64 echoes_ = 0;
  u64 abandoned_ = 0;
  u64 nextAt_ = 0;
};

}  // namespace

Result<Owned<Flow>> makeChurnClient(const FlowContext& context) { return makeFlow<ChurnClient>(context); }

}  // namespace krping
