// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// churn's client: it makes the connections, and times each step.

#include "krping/base/wire.hpp"
#include "krping/workloads/churn/churn.hpp"

namespace krping {
namespace {

using Step = Visit::Step;
using Stage = Connection::Stage;

constexpr u64 kNudgeAfter = 200 * kMillisecond;

struct StepNames {
  const char* awaited;
  const char* p50;
  const char* p99;
  const char* max;
};

#define STEP(key, awaited) {awaited, key "_p50_ns", key "_p99_ns", key "_max_ns"}
constexpr std::array<StepNames, Visit::kSteps> kStepNames{{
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
    TRY(times_.allocate(Visit::kSteps));
    return ChurnFlow::prepare();
  }

 private:
  bool wantsMore(u64 now) const {
    return !exhausted(now) && (config_.count == 0 || begun_ < meter_.warmup() + quota_);
  }
  bool over() const override { return visits_.empty() && !wantsMore(kp_now_ns()); }
  // Half of it is left for requests that were abandoned.
  bool crowdsBacklog(u32 connecting) const {
    return connection_.device().iwarp() && connecting >= Listener::kOneClientsBacklog / 2;
  }

  Result<bool> advance(u64 now) override {
    bool moved = false;
    u32 connecting = 0;
    for (auto next = visits_.begin(); next != visits_.end();) {
      Visit& visit = *next;
      ++next;
      connecting += visit.step < Step::ping ? 1 : 0;
      moved |= TRY(step(visit, kp_now_ns()));
      run_.pulse(kp_now_ns());
    }
    if (visits_.size() == config_.qps || now < nextAt_ || !wantsMore(now) || crowdsBacklog(connecting))
      return moved;
    TRY(begin());
    return true;
  }

  Status begin() {
    Visit& visit = visits_.push(TRY(make<Visit>()));
    visit.number = begun_++;
    if (random_.below(100) < config_.abandon)
      visit.abandonAt = static_cast<Step>(random_.below(Visit::kSteps - 1));
    visit.began = visit.since = kp_now_ns();
    if (config_.delay != 0) nextAt_ = visit.began + config_.delay;
    visit.connection = TRY(venue_.startResolving(routeTo(config_)));
    return {};
  }

  Result<bool> step(Visit& visit, u64 now) {
    if (visit.step == Step::teardown) return tearDown(visit, now);
    if (visit.step == visit.abandonAt) {
      enter(visit, Step::teardown);
      return true;
    }
    const Status healthy = visit.connection->health();
    if (ready(visit)) {
      TRY(proceedFrom(visit));
      return true;
    }
    if (visit.connection->rejected()) TRY(refusal(visit));
    TRY(healthy);
    if (visit.step == Step::ping && now > visit.since + kNudgeAfter) TRY(nudge(visit));
    if (now < visit.since + config_.timeout) return false;
    return fail(ETIMEDOUT, "no {} within {t}, on connection {}",
                kStepNames[static_cast<size_t>(visit.step)].awaited, config_.timeout, visit.number);
  }

  static Status nudge(Visit& visit) {
    if (!visit.connection->device().quirks().missesFirstMessage || std::exchange(visit.nudged, true))
      return {};
    WorkRequest nothing(KP_OP_WRITE);
    const Guard guard(visit.connection->lock());
    return visit.connection->post(nothing);
  }

  // A server that refuses is ending its run, and will say why.
  static Status refusal(const Visit& visit) {
    const Status explained = decodeRefusal(visit.connection->peerData());
    return Failure((explained ? visit.connection->health() : explained).error().asSecondary());
  }

  static bool ready(const Visit& visit) {
    const Stage stage = visit.connection->stage();
    switch (visit.step) {
      case Step::address: return stage == Stage::addressResolved;
      case Step::route: return stage == Stage::routeResolved;
      case Step::connect: return stage == Stage::established;
      case Step::ping: return visit.received;
      default: return true;
    }
  }

  // Each step's time includes the call that starts it.
  Status proceedFrom(Visit& visit) {
    switch (visit.step) {
      case Step::address: enter(visit, Step::route); return venue_.resolveRoute(*visit.connection);
      case Step::route:
        enter(visit, Step::queuePair);
        TRY(visit.equip(config_, run_.waiter()));
        if (visit.abandonAt == Step::queuePair) return {};
        enter(visit, Step::connect);
        return connect(visit);
      case Step::connect: enter(visit, Step::ping); return visit.send(config_, Role::client);
      default: enter(visit, Step::teardown); return visit.check(config_, Role::server);
    }
  }

  [[gnu::noinline]] Status connect(const Visit& visit) const {
    const Greeting greeting{Test::churn, 1, clientId_, ticket(visit.number, visit.abandonAt.has_value())};
    return visit.connection->connect(encode(greeting).bytes());
  }

  void enter(Visit& visit, Step next) {
    const u64 now = kp_now_ns();
    if (!visit.abandonAt) time(visit.step, now - visit.since);
    visit.step = next;
    visit.since = now;
  }

  void time(Step step, u64 elapsed) {
    if (meter_.warm()) times_[static_cast<size_t>(step)].add(elapsed);
  }

  Result<bool> tearDown(Visit& visit, u64 now) {
    const u64 began = visit.began;
    const u64 since = visit.since;
    const bool abandoned = visit.abandonAt.has_value();
    if (!TRY(dismiss(visit, now))) return false;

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
    for (size_t step = 0; step < Visit::kSteps; ++step) {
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
