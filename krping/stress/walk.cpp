// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// stress: a seeded random walk through the verbs. This file posts what the planner chooses, batch by batch.

#include "krping/stress/walk.hpp"

#include <krping/engine.h>

#include "krping/command/command.hpp"
#include "krping/stress/bystanders.hpp"
#include "krping/stress/excuses.hpp"
#include "krping/stress/judge.hpp"
#include "krping/stress/paths.hpp"
#include "krping/stress/planner.hpp"

namespace krping::stress {
namespace {

constexpr u64 kStepsPerFullCheck = 2048;
constexpr u64 kEarlierStepsShown = 8;
constexpr size_t kLineSize = KRPING_COMMAND_MAX + 16;
constexpr size_t kHistorySize = 24 * kKiB + Excuses::kMostListed * Report::kReasonSize;
// Long enough for a SEND to find no receive.
constexpr u64 kLateness = 20 * kMillisecond;
// The completion that explains a flush may come a little after it.
constexpr u64 kAftermath = 200 * kMillisecond;

class Walk : Pinned {
 public:
  Walk(Run& run, Loopback& loopback)
      : run_(run),
        config_(run.config()),
        loopback_(loopback),
        planner_(config_, loopback),
        paths_(loopback, planner_.repertoire(), config_.seed + 1),
        bystanders_(loopback, planner_.repertoire(), config_.seed + 2),
        quirks_{device().quirks(), loopback.devices()[1]->quirks()},
        excuses_(run, loopback.devices()) {}

  Status prepare() {
    TRY(loopback_.beginReport());
    TRY(run_.report().reserveAppendix(kHistorySize));
    TRY(planner_.allocate());
    TRY(bystanders_.allocate());
    TRY(batch_.allocate());
    TRY(pairs_.allocate(config_.qps));
    run_.report().note("qps", config_.qps);
    run_.report().note("refusals", refusals_);
    run_.report().note("expected_failures", 0);
    run_.enter(Run::State::running);
    TRY(findInlineLimit());
    return connectAll();
  }

  Status walk() {
    meter().start(kp_now_ns());
    u64 checkedAt = 0;
    do {
      TRY(run_.check(kp_now_ns()));
      TRY(planner_.plan(batch_, config_.count != 0 ? config_.count - planner_.steps() : kNever));
      const bool checksAll = planner_.steps() >= checkedAt + kStepsPerFullCheck;
      if (checksAll) checkedAt = planner_.steps();
      if (const Status taken = take(checksAll); !taken) TRY(goOnIfExcused(taken.error()));
      meter().complete(kp_now_ns(), 0, planner_.steps() - meter().completed());
      kp_yield();
    } while (!over());
    const Status settled = settle();
    return settled || excuses_.cover(nullptr, settled.error()) ? Status() : settled;
  }

  // The last steps, and the command that takes them again.
  void explain(const Error& error) {
    excuses_.blame(culprit_, error, loopback_.events());
    loopback_.testify(culprit_ != nullptr ? pairs_[culprit_->queue / 2] : nullptr,
                      LineSink::to<&Report::addEvidence>(&run_.report()));
    batch_.recall(kEarlierStepsShown, [&](const Step& step) {
      line_.clear();
      if (step.isBarrier)
        line_.print("step_{}_barrier_{}=", step.number, step.queue);
      else
        line_.print("step_{}=", step.number);
      step.describe(line_);
      publish();
    });

    replay_ = config_;
    replay_.count = planner_.steps();
    replay_.duration = 0;
    replay_.forget(Setting::duration);
    replay_.give(Setting::count);
    line_.clear();
    line_.append("replay=");
    printCommand(replay_, line_);
    publish();
  }

 private:
  const Device& device() const { return loopback_.device(); }
  Meter& meter() const { return run_.report().meter(0); }

  Connection& connectionOf(Queue queue) const {
    const QpPair& pair = *pairs_[queue / 2];
    return (sideOf(queue) == 0 ? pair.requester : pair.responder).connection();
  }

  bool over() const {
    if (config_.count != 0 && planner_.steps() >= config_.count) return true;
    return config_.duration != 0 && kp_now_ns() >= meter().begin() + config_.duration;
  }

  void publish() {
    log(KP_LOG_WARNING, "run {}: {}", run_.id(), line_.view());
    line_.append("\n");
    std::ignore = run_.report().append(line_.view());  // the verdict matters more
  }

  // Asking is the only way to learn it.
  Status findInlineLimit() {
    QpPair& pair = *TRY(loopback_.connect(planner_.attr(), planner_.attr()));
    planner_.allowInline(
        std::min(pair.requester.connection().inlineBytes(), pair.responder.connection().inlineBytes()));
    std::ignore = loopback_.disconnect(pair, config_.timeout);  // nothing was posted
    return {};
  }

  Status connectAll() {
    for (u32 pair = 0; pair < config_.qps; ++pair) TRY(connect(pair));
    return bystanders_.connect(static_cast<kp_cq_mode>(config_.cq));
  }

  Status aside(const char* name, const Status& status) {
    if (!status) excuses_.aside = name;
    return status;
  }

  Status take(bool checksAll) {
    culprit_ = nullptr;
    const Status started = bystanders_.perhapsStart();
    TRY(aside(bystanders_.name(), started));
    TRY(batch_[0].flaw == Flaw::none ? performValid() : performFlawed());
    TRY(planner_.checkTouched(culprit_));
    culprit_ = nullptr;
    TRY(aside(bystanders_.name(), bystanders_.finish()));
    TRY(aside(asideName(Aside::reset), paths_.perhapsRenew(*pairs_[planner_.steps() % config_.qps])));
    return checksAll ? settle() : Status();
  }

  Status settle() const {
    TRY(planner_.checkAll());
    return loopback_.checkHealth();
  }

  // Nothing is certain after a failure, so the walk goes on with new connections and new MRs.
  Status goOnIfExcused(const Error& error) {
    if (!loopback_.deviceHealth() || !excuses_.cover(culprit_, error)) return Failure(error);
    culprit_ = nullptr;
    excuses_.aside = nullptr;
    if (!loopback_.disconnectAll(config_.timeout)) return unflushed(planner_.steps());
    TRY(planner_.startAfresh());
    return connectAll();
  }

  Status unflushed(u64 step) {
    TRY(run_.check(kp_now_ns()));
    return fail(ETIMEDOUT, "the queues were not flushed within {t} of refused step {}", config_.timeout,
                step);
  }

  Status connect(u32 pair) {
    pairs_[pair] = TRY(paths_.connect(planner_.attr()));
    for (const Queue queue : {2 * pair, 2 * pair + 1}) {
      const Guard guard(connectionOf(queue).lock());
      connectionOf(queue).onReceive(Callback::to<&Walk::onCompletion>(this));
    }
    if (!device().iwarp()) return {};
    // The side that connected must send first.
    batch_.begin();
    planner_.addBarrier(batch_, 2 * pair);
    return performValid();
  }

  Status performValid() {
    TRY(post());
    const Status waited = loopback_.await("completion", [&] { return due_ <= 0 || troubled_; });
    if (isStop(waited) || (!waited && waited.error().code() == ENODEV)) return waited;
    if (troubled_ || !waited) awaitAftermath();
    TRY(judgeFailures(batch_, culprit_));
    if (!waited && waited.error().code() != ETIMEDOUT) return waited;
    TRY(judgeAllCompletions());
    count();
    return waited;
  }

  void awaitAftermath() {
    const auto over = [&] {
      loopback_.responder().poll();
      return due_ <= 0;
    };
    loopback_.requester().linger(over, kAftermath);
  }

  // A wrong field that is excused does no harm, and is not looked at again.
  Status judgeAllCompletions() {
    for (;;) {
      const Status judged = judgeCompletions(batch_, quirks_, config_.timeout, culprit_);
      if (judged || !Quirks::isField(judged.error().symptom()) || !excuses_.cover(culprit_, judged.error()))
        return judged;
      for (Quirks& quirks : quirks_) quirks.distrust(judged.error().symptom(), culprit_->opcode());
    }
  }

  Status performFlawed() {
    Step& step = batch_[0];
    Connection& ours = connectionOf(step.queue);
    Connection& theirs = connectionOf(peerOf(step.queue));
    ours.expectErrors();
    theirs.expectErrors();
    const Status posted = post();
    const Refusal refusal(step, device().info());
    step.refusedAtThePost =
        isRefusedPost(posted) && culprit_ == &step &&
        (refusedReceive_ ? refusal.receiveMayFailAtThePost : refusal.sendMayFailAtThePost);
    culprit_ = &step;
    if (!step.refusedAtThePost) TRY(posted ? awaitRefusal(step, refusal, ours) : posted);
    TRY(ours.health());
    TRY(theirs.health());

    // Only now has the device certainly let go of the memory.
    const u32 pair = step.queue / 2;
    if (!loopback_.disconnect(*pairs_[pair], config_.timeout)) return unflushed(step.number);
    TRY(planner_.recover(step));
    TRY(planner_.checkTouched(culprit_));
    run_.report().note("refusals", ++refusals_);
    return connect(pair);
  }

  Status awaitRefusal(const Step& step, const Refusal& refusal, const Connection& ours) {
    TRY(loopback_.await("outcome of a step that must be refused",
                        [&] { return hasOutcome(batch_, refusal, device().iwarp() && ours.peerLeft()); }));
    const bool mustFlush = !device().iwarp() && step.sent->back() && step.sent->wc.status != KP_WC_SUCCESS;
    if (mustFlush)
      TRY(loopback_.await("flush behind a refused step", [&] { return batch_[1].sent->back(); }));
    if (mustFlush && step.writes() && step.flawed == Place::remote)
      TRY(loopback_.await("flush at the responder of a refused step",
                          [&] { return batch_[1].received->back(); }));
    return judgeRefusal(batch_, refusal, mustFlush);
  }

  Status post() {
    // Any completion of a flawed step may settle it.
    due_ = 0;
    for (size_t index = 0; index < batch_.size() && batch_[0].flaw == Flaw::none; ++index)
      due_ += (batch_[index].has(KP_SEND_SIGNALED) ? 1 : 0) + (batch_[index].takesReceive() ? 1 : 0);
    troubled_ = refusedReceive_ = false;
    if (!batch_[0].lateReceive) TRY(postReceives());
    TRY(postSends());
    if (!batch_[0].lateReceive) return {};
    TRY(run_.sleep(kLateness));
    return postReceives();
  }

  Status postReceives() {
    static constexpr kp_sge kNoBytes{};
    const u32 fewestSges = device().quirks().refusesEmptyReceives ? 1 : 0;
    for (size_t index = 0; index < batch_.size(); ++index) {
      Step& step = batch_[index];
      if (!step.takesReceive()) continue;
      issue(*step.received, "RECV");
      step.received->isReceive = true;
      const std::span<const kp_sge> sges = step.receiveList();
      Connection& connection = connectionOf(peerOf(step.queue));
      const Guard guard(connection.lock());
      const kp_recv_wr receive{step.received, sges.empty() ? &kNoBytes : sges.data(),
                               std::max(static_cast<u32>(sges.size()), fewestSges)};
      const Status posted = connection.post(receive);
      refusedReceive_ = !posted;
      if (!posted) culprit_ = &step;
      TRY(posted);
    }
    return {};
  }

  Status postSends() {
    for (size_t index = 0; index < batch_.size(); ++index) {
      Step& step = batch_[index];
      if (!step.posted) continue;
      issue(*step.sent, nameOf(step.opcode()));
      chain_.add(step.request).cqe = step.sent;
      const bool goesOn = !step.endsChain && index + 1 < batch_.size() && batch_[index + 1].posted &&
                          batch_[index + 1].queue == step.queue;
      if (goesOn) continue;
      Connection& connection = connectionOf(step.queue);
      const Guard guard(connection.lock());
      const std::span<WorkRequest> chain = chain_.take();
      const Status posted = connection.post(chain);
      if (!posted) culprit_ = &batch_[index + 1 - chain.size() + connection.taken()];
      TRY(posted);
    }
    return {};
  }

  void issue(TrackedWr& tracked, const char* name) {
    tracked.name = name;
    tracked.callback = Callback::to<&Walk::onCompletion>(this);
    tracked.mayFail = true;
  }

  Status onCompletion(const Wc& wc) {
    auto& tracked = cqeOf<TrackedWr>(wc);
    if (tracked.back()) return fail(Symptom::extraCompletion, "one {} gave two completions", tracked.name);
    tracked.wc = wc;
    tracked.rank = ranks_++;
    tracked.times = 1;
    if (wc.status != KP_WC_SUCCESS) troubled_ = true;
    if (--due_ <= 0 || troubled_) run_.waiter().wake();
    return {};
  }

  void count() {
    for (size_t index = 0; index < batch_.size(); ++index) {
      const Step& step = batch_[index];
      if (step.isBarrier) continue;
      if (step.sends()) meter().count(Traffic::send, step.length);
      if (step.sends()) meter().count(Traffic::recv, step.length);
      if (step.writes()) meter().count(Traffic::write, step.length);
      if (step.reads()) meter().count(Traffic::read, step.length);
    }
  }

  Run& run_;
  const Config& config_;
  Loopback& loopback_;
  Planner planner_;
  Paths paths_;
  Bystanders bystanders_;
  std::array<Quirks, 2> quirks_;
  Excuses excuses_;
  Batch batch_;
  const Step* culprit_ = nullptr;  // of the failure that is on its way up
  bool refusedReceive_ = false;
  Array<QpPair*> pairs_;
  Chain<Batch::kMostSteps + 1> chain_;
  std::atomic<int> due_ = 0;
  std::atomic<bool> troubled_ = false;
  std::atomic<u64> ranks_ = 0;
  u64 refusals_ = 0;
  Config replay_;
  FixedText<kLineSize> line_;
};

Status takeWalk(Run& run, Loopback& loopback) {
  const Config& config = run.config();
  TRY(checkChoice(config));
  TRY(checkBackend(config));
  TRY(loopback.open());
  Walk& walk = *TRY(loopback.keep<Walk>(run, loopback));
  TRY(walk.prepare());

  const Status walked = walk.walk();
  if (walked || isStop(walked)) return walked;
  if (loopback.lost()) return loopback.deviceHealth();
  walk.explain(walked.error());
  return walked;
}

Status runStress(Run& run) {
  Owned<Loopback> loopback = TRY(make<Loopback>(run));
  const Status outcome = takeWalk(run, *loopback);
  run.report().conclude(outcome, loopback->events());
  return run.dismantle(std::move(loopback));
}

}  // namespace
}  // namespace krping::stress

namespace krping {

constinit const WorkloadOps kStressOps{.standalone = stress::runStress};

}  // namespace krping
