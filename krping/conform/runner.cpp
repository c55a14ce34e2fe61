// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Chooses the cases and runs them, each with what the earlier ones have shown of the driver.

#include "krping/base/ktap.hpp"
#include "krping/conform/scoresheet.hpp"
#include "krping/conform/suite.hpp"

namespace krping::conform {
namespace {

// After one stall the verdict is certain, and the others only add detail.
constexpr u32 kMostStalls = 3;
constexpr u32 kImpatience = 5;
// For a case that a row says may time out, and not just that it may fail somehow.
constexpr u64 kExpectedStall = 250 * kMillisecond;
// The other families are about errors, timers or what is not sent again.
constexpr std::string_view kBearingLoss = "basic+fields+data+sge+atomics+order+pages+endurance";

// A case's random choices depend on the seed and its name, not on which others run.
u64 seedFor(u64 seed, std::string_view name) {
  for (const char letter : name) seed = Random(seed + static_cast<u8>(letter)).next();
  return seed;
}

// These say nothing about the driver. A refused post is secondary, and does.
bool endsTheRun(const Error& error) {
  return error.verdict() == Verdict::stopped || error.code() == ENODEV ||
         (error.code() == ENOMEM && !error.isSecondary());
}

class Runner : Pinned {
 public:
  explicit Runner(Run& run) : run_(run), selection_(run.config().selection()), sheet_(run, expectations_) {}

  Status runAll();
  u32 events() const { return loopback_ ? loopback_->events() & kRuinEvents : 0; }
  Status dismantle();

 private:
  Result<u32> countChosen() const;
  Status openLoopback();
  u64 timeoutFor(const Entry& entry) const;
  const expect::Row* findRow(const Entry& entry, expect::Expectations::Filter fits) const;
  Status consider(const Entry& entry);
  void assumeFor(const Entry& entry);
  void learn(const Entry& entry, bool faulty);
  Status runCase(const Entry& entry);
  Status cleanUpAfter(const Entry& entry, const Fixture& fixture, const Status& status);
  void explain(const Fixture& fixture, const Error& error, u32 events);
  Status recordFailure(const Entry& entry);

  Run& run_;
  const Selection selection_;
  // The requester's, and the responder's.
  std::array<expect::Expectations, 2> expectations_;
  std::array<Quirks, 2> quirks_;
  bool oneDriver_ = true;
  Scoresheet sheet_;
  Owned<Loopback> loopback_;
  QpPair* pair_ = nullptr;
  Fault fault_;
  FixedText<200> skipped_;  // why the last case was
  bool faulty_ = false;
  u32 stalls_ = 0;
};

Result<u32> Runner::countChosen() const {
  TRY(checkGlobs(selection_, forEachConformanceCase, "keys.stale.write"));
  u32 cases = 0;
  forEachConformanceCase([&](std::string_view name) { cases += selection_.chooses(name) ? 1 : 0; });
  if (cases == 0) return fail(EINVAL, "skip={} leaves no case to run", selection_.skip);
  return cases;
}

Status Runner::runAll() {
  const Config& config = run_.config();
  const u32 cases = TRY(countChosen());
  TRY(checkBackend(config));
  TRY(openLoopback());
  // A failure costs the loopback, and the device's own with it.
  const auto devices = loopback_->devices();
  for (size_t end = 0; end < devices.size(); ++end) {
    if (end == 0 || loopback_->hasTwoPorts())
      TRY(devices[end]->loadExpectations(run_.usersRows(), expectations_[end]));
    quirks_[end] = devices[end]->quirks();
  }
  oneDriver_ = devices[0]->info().driver_id == devices[1]->info().driver_id;
  TRY(loopback_->beginReport());
  TRY(sheet_.begin(cases));
  run_.enter(Run::State::running);

  run_.report().meter(0).start(kp_now_ns());
  const Status status = forEachEntry(
      [&](const Entry& entry) { return selection_.chooses(entry.name) ? consider(entry) : Status(); });
  if (!status) TRY(sheet_.bailOut(status.error()));
  TRY(status);
  if (sheet_.allSkipped()) return unsupported("every case was skipped, the last because {}", skipped_.view());
  return {};
}

Status Runner::openLoopback() {
  loopback_ = TRY(make<Loopback>(run_));
  return loopback_->open();
}

const expect::Row* Runner::findRow(const Entry& entry, expect::Expectations::Filter fits) const {
  return expect::findAtAnyEnd(expectations_, entry.name, fits);
}

u64 Runner::timeoutFor(const Entry& entry) const {
  const u64 usual = run_.config().timeout / (stalls_ != 0 ? kImpatience : 1);
  const auto stalls = [](const expect::Row& row) {
    const bool excuses = row.action == expect::Action::xfail || row.action == expect::Action::flaky;
    return excuses && row.covers(Symptom::timeout) && !row.covers(Symptom::other);
  };
  return findRow(entry, stalls) != nullptr && !run_.config().lossy ? std::min(usual, kExpectedStall) : usual;
}

Status Runner::dismantle() {
  pair_ = nullptr;
  return loopback_ ? run_.dismantle(std::move(loopback_)) : Status();
}

Status Runner::consider(const Entry& entry) {
  TRY(run_.check(kp_now_ns()));
  // Whatever the kernel logs next, a crash too, belongs to this case.
  log(run_.debugs() ? KP_LOG_INFO : KP_LOG_DEBUG, "run {}: case={}", run_.id(), entry.name);

  const auto skips = [](const expect::Row& row) { return row.action == expect::Action::skip; };
  const expect::Row* row = selection_.names(entry.name) ? nullptr : findRow(entry, skips);
  const bool needsSoundLink = run_.config().lossy && !matchesAny(kBearingLoss, entry.name);
  const bool dangerous = (entry.testCase.needs & kCleanRecord) != 0 && faulty_;
  if (row == nullptr && !dangerous && !needsSoundLink) return runCase(entry);

  skipped_.clear();
  if (row != nullptr)
    skipped_.print("{}: name it in only= to run it", row->reason);
  else if (needsSoundLink)
    skipped_.append("it needs a link that loses nothing");
  else
    skipped_.append("it could crash a driver that is already known to be faulty");
  return sheet_.skip(entry.name, skipped_.view());
}

// No case is spared the very fault that it looks for.
void Runner::assumeFor(const Entry& entry) {
  std::array<Quirks, 2> ends = quirks_;
  for (Quirks& assumed : ends) {
    if (entry.family.showsQuirks) assumed.distrustEveryField();
    assumed.learn(entry.name, false);
    if ((entry.testCase.needs & kPlainest) != 0 && backendHas(KP_FEATURE_FAST_REG))
      assumed.learn("basic.reg_mr", true);
  }
  loopback_->assume(ends);
}

// No case tells which end is at fault, and a pass clears only the one that had its part.
void Runner::learn(const Entry& entry, bool faulty) {
  if (faulty || oneDriver_)
    for (Quirks& quirks : quirks_) quirks.learn(entry.name, faulty);
}

Status Runner::runCase(const Entry& entry) {
  if (!loopback_) TRY(openLoopback());
  assumeFor(entry);
  loopback_->setTimeout(timeoutFor(entry));
  const Owned<Fixture> fixture =
      TRY(make<Fixture>(run_, *loopback_, pair_, entry.use, seedFor(run_.config().seed, entry.name)));
  const Status status = fixture->perform(entry.testCase, entry.testCase.needs | entry.family.needs);
  if (!status && loopback_->lost()) return loopback_->deviceHealth();
  if (!status && endsTheRun(status.error())) return status;

  const bool failed = verdictOf(status) == Verdict::fail;
  if (failed) {
    explain(*fixture, status.error(), loopback_->events());
    fixture->testify([&](std::string_view line) { ktap::printEvidence(line, fault_.evidence); });
    learn(entry, true);
    loopback_->assume(quirks_);
  } else if (!status) {
    skipped_.clear();
    status.error().describe(skipped_);
  }

  // A driver that keeps a case's requests has failed that case.
  const Status cleaned = cleanUpAfter(entry, *fixture, status);
  if (!failed && isStop(cleaned)) return cleaned;
  if (!failed && !cleaned) explain(*fixture, cleaned.error(), 0);
  fault_.code = isCause(cleaned) ? ETIMEDOUT : EIO;

  if (failed || !cleaned) {
    TRY(recordFailure(entry));
  } else if (status) {
    learn(entry, false);
    TRY(sheet_.pass(entry.name, oneDriver_));
  } else {
    TRY(sheet_.skip(entry.name, skipped_.view()));
  }
  TRY(cleaned);
  return stalls_ == kMostStalls ? fail(ETIMEDOUT, "the driver has stalled in {} cases", stalls_) : Status();
}

Status Runner::recordFailure(const Entry& entry) {
  if (TRY(sheet_.fail(entry.name, fault_))) return {};
  faulty_ = true;
  stalls_ += fault_.symptom == Symptom::timeout ? 1 : 0;
  return {};
}

Status Runner::cleanUpAfter(const Entry& entry, const Fixture& fixture, const Status& status) {
  // Nothing of a failed case is trusted again, not even its PDs.
  if (verdictOf(status) == Verdict::fail || fixture.overran()) return dismantle();
  // What a connection is made with depends on the basic operations.
  pair_ = &entry.family != &kBasic ? fixture.reusablePair() : nullptr;
  if (pair_ != nullptr || loopback_->reset(run_.config().timeout)) return {};
  return dismantle();
}

void Runner::explain(const Fixture& fixture, const Error& error, u32 events) {
  fault_.symptom = error.symptom();
  fault_.reason.clear();
  fault_.evidence.clear();
  if (!fixture.lastDone().empty()) fault_.reason.print("{}: ", fixture.lastDone());
  error.describe(fault_.reason);
  appendEvents(events, fault_.reason);
}

Status conform(Run& run) {
  const Owned<Runner> runner = TRY(make<Runner>(run));
  const Status outcome = runner->runAll();
  run.report().conclude(outcome, runner->events());
  return runner->dismantle();
}

}  // namespace
}  // namespace krping::conform

namespace krping {

constinit const WorkloadOps kConformOps{.standalone = conform::conform};

}  // namespace krping
