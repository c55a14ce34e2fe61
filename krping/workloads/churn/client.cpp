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
  bool over() const override { return attempts_.empty() && !wantsMore(kp_now_ns()); }
  // Half of it is left for requests that were abandoned.
  bool crowdsBacklog(u32 connecting) const {
    return connection_.device().iwarp() && connecting >= Listener::kOneClientsBacklog / 2;
  }

  Result<bool> advance(u64 now) override {
    bool moved = false;
    u32 connecting = 0;
    for (auto next = attempts_.begin(); next != attempts_.end();) {
      ChurnConnection& attempt = *next;
      ++next;
      connecting += attempt.step < Step::ping ? 1 : 0;
      moved |= TRY(step(attempt, kp_now_ns()));
      run_.pulse(kp_now_ns());
    }
    if (attempts_.size() == config_.qps || now < nextAt_ || !wantsMore(now) || crowdsBacklog(connecting))
      return moved;
    TRY(begin());
    return true;
  }

  Status begin() {
    ChurnConnection& attempt = attempts_.push(TRY(make<ChurnConnection>()));
    attempt.number = begun_++;
    if (random_.below(100) < config_.abandon)
      attempt.abandonAt = static_cast<Step>(random_.below(ChurnConnection::kSteps - 1));
    attempt.began = attempt.since = kp_now_ns();
    if (config_.delay != 0) nextAt_ = attempt.began + config_.delay;
    attempt.connection = TRY(churnEndpoint_.startResolving(routeTo(config_)));
    return {};
  }

  Result<bool> step(ChurnConnection& attempt, u64 now) {
    if (attempt.step == Step::teardown) return tearDown(attempt, now);
    if (attempt.step == attempt.abandonAt) {
      enter(attempt, Step::teardown);
      return true;
    }
    const Status healthy = attempt.connection->health();
    if (ready(attempt)) {
      TRY(proceedFrom(attempt));
      return true;
    }
    if (attempt.connection->cm().rejected()) TRY(refusal(attempt));
    TRY(healthy);
    if (attempt.step == Step::ping && now > attempt.since + kNudgeAfter) TRY(nudge(attempt));
    if (now < attempt.since + config_.timeout) return false;
    return fail(ETIMEDOUT, "no {} within {t}, on connection {}",
                kStepNames[static_cast<size_t>(attempt.step)].awaited, config_.timeout, attempt.number);
  }

  static Status nudge(ChurnConnection& attempt) {
    if (!attempt.connection->device().quirks().missesFirstMessage || std::exchange(attempt.nudged, true))
      return {};
    WorkRequest nothing(KP_OP_WRITE);
    const Guard guard(attempt.connection->lock());
    return attempt.connection->post(nothing);
  }

  // A server that refuses is ending its run, and will say why.
  static Status refusal(const ChurnConnection& attempt) {
    const Status explained = decodeRefusal(attempt.connection->cm().peerData());
    return Failure((explained ? attempt.connection->health() : explained).error().asSecondary());
  }

  static bool ready(const ChurnConnection& attempt) {
    const Stage stage = attempt.connection->cm().stage();
    switch (attempt.step) {
      case Step::address: return stage == Stage::addressResolved;
      case Step::route: return stage == Stage::routeResolved;
      case Step::connect: return stage == Stage::established;
      case Step::ping: return attempt.received;
      default: return true;
    }
  }

  // Each step's time includes the call that starts it.
  Status proceedFrom(ChurnConnection& attempt) {
    switch (attempt.step) {
      case Step::address:
        enter(attempt, Step::route);
        return churnEndpoint_.resolveRoute(*attempt.connection);
      case Step::route:
        enter(attempt, Step::qp);
        TRY(attempt.equip(config_, run_.waiter()));
        if (attempt.abandonAt == Step::qp) return {};
        enter(attempt, Step::connect);
        return connect(attempt);
      case Step::connect: enter(attempt, Step::ping); return attempt.send(config_, Role::client);
      default: enter(attempt, Step::teardown); return attempt.check(config_, Role::server);
    }
  }

  [[gnu::noinline]] Status connect(const ChurnConnection& attempt) const {
    const ConnectData connectData{config_.test, 1, clientId_,
                                  announcement(attempt.number, attempt.abandonAt.has_value())};
    return attempt.connection->cm().connect(encode(connectData).bytes());
  }

  void enter(ChurnConnection& attempt, Step next) {
    const u64 now = kp_now_ns();
    if (!attempt.abandonAt) time(attempt.step, now - attempt.since);
    attempt.step = next;
    attempt.since = now;
  }

  void time(Step step, u64 elapsed) {
    if (meter_.warm()) times_[static_cast<size_t>(step)].add(elapsed);
  }

  Result<bool> tearDown(ChurnConnection& attempt, u64 now) {
    const u64 began = attempt.began;
    const u64 since = attempt.since;
    const bool abandoned = attempt.abandonAt.has_value();
    if (!TRY(dismiss(attempt, now))) return false;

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
