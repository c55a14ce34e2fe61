// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// recover: keeps its queues busy, disturbs one, and then does as nvme-rdma does. It ends them all, connects
// anew, and sends again the commands that have no answer.
#include <algorithm>

#include "krping/base/math.hpp"
#include "krping/recover/io_queue.hpp"
#include "krping/recover/port_watch.hpp"
#include "krping/recover/recover.hpp"

namespace krping::recover {
namespace {

constexpr u64 kReconnectDelay = 50 * kMillisecond;
// With `outside`, silence for this part of `timeout` ends a connection, or an attempt at one.
constexpr u32 kImpatience = 5;

constexpr std::array kDeeds{"with a QP forced into error", "with a disconnect", "with a key invalidated"};

using Disturbances = EnumSet<Disturbance, kDisturbanceNames.size()>;

Result<Disturbances> parseDisturbances(std::string_view list) {
  Disturbances named;
  while (!list.empty()) {
    const std::string_view word = takeItem(list);
    const auto found =
        std::ranges::find_if(kDisturbanceNames, [&](const char* name) { return sameWord(word, name); });
    if (found != kDisturbanceNames.end())
      named.add(static_cast<Disturbance>(found - kDisturbanceNames.begin()));
    else if (!word.empty())
      return fail(EINVAL,
                  "with takes qp_error, disconnect and invalidate, joined by +, or outside, not '{}'; "
                  "krping recover makes those of the host",
                  word);
  }
  return named;
}

// No disturbance explains these.
bool isFault(const Error& error) {
  switch (error.symptom()) {
    case Symptom::data:
    case Symptom::protocol:
    case Symptom::byteLen:
    case Symptom::extraCompletion:
    case Symptom::event: return true;
    default: return error.verdict() == Verdict::stopped;
  }
}

class Controller : Pinned {
 public:
  explicit Controller(Run& run)
      : run_(run),
        config_(run.config()),
        outside_(expectsOutside(config_)),
        random_(config_.seed),
        watch_(run) {}

  Status conduct();
  // Gives the run its verdict, while what that quotes is still there.
  void conclude(const Status& status);
  Status dismantle() { return loopback_ ? run_.dismantle(std::move(loopback_)) : Status(); }

 private:
  Meter& meter() const { return run_.report().meter(0); }
  bool over() const;
  bool excuses(const Error& error) const;
  Status prepare();
  Status choose(Disturbances named);
  Status openLoopback();
  Status connect();
  Status reconnect();
  Status serveUntil(Condition done);
  Status disturb(Disturbance kind);
  Status awaitParting(const QpPair& pair);
  Status tearDown(bool inOrder);
  void refill();
  void recovered();
  Status takeRound();

  Run& run_;
  const Config& config_;
  const bool outside_;
  Random random_;
  PortWatch watch_;
  Disturbances chosen_;
  Array<Command> commands_;
  Array<IoQueue*> queues_;
  Owned<Loopback> loopback_;
  const QpPair* suspect_ = nullptr;
  const char* doing_ = "";  // goes before the reason
  u32 turn_ = 0;
  u64 issued_ = 0;
  u64 issuedBefore_ = 0;  // the last disturbance
  u64 steps_ = 0;
  bool refills_ = true;
  u64 disturbedAt_ = 0;
  u64 least_ = kNever, most_ = 0, total_ = 0;  // of the times to recover
  FixedText<Report::kReasonSize> reason_;
};

bool Controller::over() const {
  if (config_.count != 0 && meter().completed() >= config_.count) return true;
  return config_.duration != 0 && kp_now_ns() >= meter().begin() + config_.duration;
}

bool Controller::excuses(const Error& error) const {
  return !isFault(error) || (error.symptom() == Symptom::event && outside_ && loopback_->lost());
}

Status Controller::choose(Disturbances named) {
  const bool invalidates = IoQueue::registersKeys(loopback_->device());
  if (named.has(Disturbance::invalidate) && !invalidates) {
    if (!backendHas(KP_FEATURE_FAST_REG))
      return unsupported("with=invalidate needs kernel verbs: use the module");
    return loopback_->device().require(KP_OP_LOCAL_INV);
  }
  chosen_ = !named.empty() ? named : Disturbances{Disturbance::qpError, Disturbance::disconnect};
  if (named.empty() && invalidates) chosen_.add(Disturbance::invalidate);
  return {};
}

Status Controller::prepare() {
  const Disturbances named = TRY(parseDisturbances(config_.with.data()));
  if (named.has(Disturbance::outside) && !outside_)
    return fail(EINVAL, "with=outside takes no others beside it");
  TRY(checkBackend(config_));
  TRY(commands_.allocate(size_t{config_.qps} * config_.txdepth));
  TRY(queues_.allocate(config_.qps));
  TRY(openLoopback());
  for (const kp_opcode opcode : {KP_OP_READ, KP_OP_WRITE}) TRY(loopback_->device().require(opcode));
  TRY(choose(named));
  TRY(loopback_->beginReport());
  run_.report().note("qps", config_.qps);
  run_.report().note("disturbances", 0);
  refill();
  TRY(connect());
  meter().start(kp_now_ns());
  run_.enter(Run::State::running);
  return {};
}

Status Controller::openLoopback() {
  loopback_ = TRY(make<Loopback>(run_));
  if (outside_) loopback_->setTimeout(config_.timeout / kImpatience);
  return loopback_->open();
}

Status Controller::connect() {
  for (size_t index = 0; index < queues_.size(); ++index) {
    queues_[index] = TRY(
        loopback_->keep<IoQueue>(run_, commands_.span().subspan(index * config_.txdepth, config_.txdepth)));
    TRY(queues_[index]->open(*loopback_));
  }
  if (outside_) watch_.follow(*loopback_->devices()[1]);
  return {};
}

Status Controller::reconnect() {
  doing_ = "reconnecting";
  suspect_ = nullptr;
  if (!outside_) return connect();
  for (const u64 deadline = config_.wait != 0 ? kp_now_ns() + config_.wait : kNever;;) {
    watch_.look();
    if (watch_.mayBeUp() || kp_now_ns() >= deadline) {
      Status connected = openLoopback();
      if (connected) connected = connect();
      if (connected || !loopback_ || !excuses(connected.error()) || kp_now_ns() >= deadline) return connected;
      TRY(dismantle());
    }
    TRY(run_.sleep(kReconnectDelay));
  }
}

void Controller::refill() {
  u64 unanswered = 0;
  for (size_t index = 0; index < commands_.size(); ++index) {
    Command& command = commands_[index];
    if (!command.pending && refills_) {
      // By its number, so that the timing changes no choice.
      Random choices(config_.seed + ++issued_);
      command = {.number = issued_,
                 .tag = static_cast<u32>(index % config_.txdepth),
                 .length = static_cast<u32>(choices.between(1, config_.size)),
                 .read = choices.below(2) == 0,
                 .pending = true};
    }
    unanswered += command.pending ? 1 : 0;
  }
  run_.report().note("commands", issued_ - unanswered);
}

Status Controller::serveUntil(Condition done) {
  while (!done()) {
    // On a quick device the wait below is over before it looks at either.
    TRY(run_.check(kp_now_ns()));
    TRY(loopback_->deviceHealth());
    kp_yield();
    Status status;
    const auto advance = [&] {
      watch_.look();
      bool moved = false;
      for (IoQueue* queue : queues_) {
        const Result<bool> advanced = queue->advance();
        if (!advanced) {
          suspect_ = &queue->pair();
          status = Failure(advanced.error());
          return true;
        }
        moved |= *advanced;
      }
      return moved || done();
    };
    TRY(loopback_->await("completion", advance));
    TRY(status);
    ++steps_;
    refill();
  }
  return {};
}

// Returns once the disturbance has shown.
Status Controller::disturb(Disturbance kind) {
  IoQueue& queue = *queues_[random_.below(queues_.size())];
  const u64 choice = random_.next();
  QpPair& pair = queue.pair();
  Connection& end = (choice % 2 == 0 ? pair.requester : pair.responder).connection();
  const Connection& other = (choice % 2 == 0 ? pair.responder : pair.requester).connection();
  run_.debug("run {}: {}, on QP {}", kDisturbanceNames[static_cast<size_t>(kind)], end.number());

  if (kind == Disturbance::invalidate) {
    while (!TRY(queue.invalidateInFlight(choice >> 32)))
      TRY(serveUntil([&, before = steps_] { return steps_ != before; }));
  }
  pair.requester.connection().expectErrors();
  pair.responder.connection().expectErrors();
  disturbedAt_ = kp_now_ns();
  suspect_ = &pair;
  if (kind == Disturbance::qpError) TRY(end.setError());
  if (kind == Disturbance::disconnect) TRY(checkCall(kp_cm_disconnect(end.cm().get()), "disconnect"));

  // The other queues go on for ever, so the wait has a deadline of its own.
  const auto late = [&] { return kp_now_ns() >= disturbedAt_ + config_.timeout; };
  const auto shown = [&] { return queue.outranInvalidation() || other.peerLeft(); };
  const Status served = serveUntil([&] { return shown() || late(); });
  if (served && !shown()) return fail(ETIMEDOUT, "no request has failed within {t}", config_.timeout);
  if (!served) {
    const Symptom symptom = served.error().symptom();
    const bool explained = symptom >= Symptom::statusBase || symptom == Symptom::postRefused;
    if (!explained || suspect_ != &pair) return served;
  }
  if (kind != Disturbance::disconnect) return {};
  return loopback_->await("disconnect event at the peer", [&] { return other.peerLeft(); });
}

// Each end hears of it, the first only once the second has answered.
Status Controller::awaitParting(const QpPair& pair) {
  for (const auto& [from, to] :
       {std::pair{&pair.requester, &pair.responder}, {&pair.responder, &pair.requester}}) {
    const Status asked = checkCall(kp_cm_disconnect(from->connection().cm().get()), "disconnect");
    const Status heard =
        loopback_->await("disconnect event", [peer = to] { return peer->connection().peerLeft(); });
    if (!heard) return asked ? heard : asked;
  }
  return {};
}

Status Controller::tearDown(bool inOrder) {
  for (const IoQueue* queue : queues_)
    for (const LoopbackQp* end : {&queue->pair().requester, &queue->pair().responder})
      end->connection().expectErrors();
  for (const IoQueue* queue : queues_) {
    suspect_ = &queue->pair();
    if (inOrder) TRY(awaitParting(queue->pair()));
  }

  for (IoQueue* queue : queues_) queue->halt();
  const auto flushed = [&] {
    watch_.look();
    loopback_->responder().poll();
    return std::ranges::all_of(queues_, &IoQueue::flushed);
  };
  if (!loopback_->requester().linger(flushed, config_.timeout)) TRY(run_.check(kp_now_ns()));
  for (IoQueue* queue : queues_) {
    suspect_ = &queue->pair();
    TRY(queue->account());
  }
  if (!outside_ || !loopback_->lost()) TRY(loopback_->deviceHealth());
  if (outside_) return dismantle();
  if (loopback_->reset(config_.timeout)) return {};
  TRY(run_.check(kp_now_ns()));
  return fail(ETIMEDOUT, "the queues were not drained within {t}", config_.timeout);
}

void Controller::recovered() {
  const u64 now = kp_now_ns();
  const u64 took = now - std::exchange(disturbedAt_, 0);
  meter().complete(now, 0);
  Report& report = run_.report();
  report.note("recover_min_ns", least_ = std::min(least_, took));
  report.note("recover_avg_ns", (total_ += took) / meter().completed());
  report.note("recover_max_ns", most_ = std::max(most_, took));
  run_.debug("run {}: recovered in {} us", took / kMicrosecond);
}

// From connections that are new to the next such, unless the run is over first.
Status Controller::takeRound() {
  const auto caughtUp = [&] {
    return std::ranges::none_of(
        commands_, [&](const Command& one) { return one.pending && one.number <= issuedBefore_; });
  };
  Status served = serveUntil(caughtUp);
  if (served && disturbedAt_ != 0) recovered();
  if (served && over()) return {};

  if (outside_) {
    doing_ = "";
    if (served) served = serveUntil([&] { return over(); });
    if (served || !excuses(served.error())) return served;
    if (disturbedAt_ == 0) disturbedAt_ = kp_now_ns();
    doing_ = "after an interruption";
  } else {
    TRY(served);
    doing_ = "";
    const u64 moment = steps_ + random_.between(1, 8 * commands_.size());
    TRY(serveUntil([&] { return steps_ >= moment; }));
    while (!chosen_.has(static_cast<Disturbance>(turn_ % kDisturbanceNames.size()))) ++turn_;
    const size_t kind = turn_++ % kDisturbanceNames.size();
    doing_ = kDeeds[kind];
    TRY(disturb(static_cast<Disturbance>(kind)));
  }
  run_.report().note("disturbances", meter().completed() + 1);
  TRY(tearDown(!outside_));
  refill();
  issuedBefore_ = issued_;
  TRY(reconnect());
  doing_ = "after reconnecting";
  return {};
}

Status Controller::conduct() {
  TRY(prepare());
  do TRY(takeRound());
  while (disturbedAt_ != 0 || !over());

  doing_ = "at the end";
  refills_ = false;
  TRY(serveUntil([&] {
    return std::ranges::none_of(commands_, &Command::pending) && std::ranges::all_of(queues_, &IoQueue::idle);
  }));
  return tearDown(true);
}

void Controller::conclude(const Status& status) {
  if (verdictOf(status) != Verdict::fail) return run_.report().conclude(status);
  const Error error = !outside_ && loopback_ && loopback_->lost() && status.error().code() != EILSEQ
                          ? loopback_->deviceHealth().error()
                          : status.error();
  if (*doing_ != '\0') reason_.print("{}: ", doing_);
  error.describe(reason_);
  run_.report().conclude(showing(error.symptom(), fail(error.code(), "{}", reason_.view())),
                         loopback_ ? loopback_->events() : 0);
  if (loopback_) loopback_->testify(suspect_, LineSink::to<&Report::addEvidence>(&run_.report()));
}

Status runRecover(Run& run) {
  const Owned<Controller> controller = TRY(make<Controller>(run));
  controller->conclude(controller->conduct());
  return controller->dismantle();
}

}  // namespace
}  // namespace krping::recover

namespace krping {

constinit const WorkloadOps kRecoverOps{.standalone = recover::runRecover};

}  // namespace krping
