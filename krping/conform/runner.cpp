// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Chooses the cases, runs them, and judges and prints each as KTAP.

#include "krping/conform/fixture.hpp"
#include "krping/conform/suite.hpp"

namespace krping::conform {
namespace {

// What all else relies on comes first, so that the first failure is near its cause.
constexpr const Family* kFamilies[] = {
    &kData,        &kLists,  &kAtomicOperations, &kCompletions,  &kOrdering,     &kPages,
    &kEndurance,   &kKeys,   &kInvalidation,     &kRights,       &kBounds,       &kReceiverNotReady,
    &kSharedQueue, &kErrors, &kCombined,         &kWindowsType1, &kWindowsType2,
};

constexpr size_t kNameSize = 80;
constexpr size_t kLinesSize = 2 * kNameSize + Report::kReasonSize + 200;  // one case's KTAP
// After one stall the verdict is certain, and the others only add detail.
constexpr u32 kMostStalls = 3;
constexpr u32 kImpatience = 5;

char folded(char letter) {
  if (letter == '-') return '_';
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// A glob of * and ?, which may stop short at a dot: "keys" is "keys.*".
bool matches(std::string_view glob, std::string_view name) {
  size_t at = 0;
  size_t afterStar = 0;
  size_t starEnd = 0;
  for (size_t index = 0; index < name.size();) {
    if (at == glob.size() && name[index] == '.') return true;
    if (at < glob.size() && glob[at] == '*') {
      afterStar = ++at;
      starEnd = index;
    } else if (at < glob.size() && (glob[at] == '?' || folded(glob[at]) == name[index])) {
      ++at;
      ++index;
    } else if (afterStar != 0) {
      at = afterStar;
      index = ++starEnd;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', at) == std::string_view::npos;
}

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
  explicit Runner(Run& run) : run_(run), report_(run.report()) {}

  Status runAll();
  Status dismantle();

 private:
  using Visitor = FunctionRef<Status(const Case&, const UseTraits*)>;

  Status forEachChosen(Visitor visit);
  Status visitIfChosen(const Family& family, const Case& testCase, const UseTraits* use, Visitor visit);
  Status openLoopback();
  Status runCase(const Case& testCase, const UseTraits* use);
  Status cleanUpAfter(const Fixture& fixture, const Status& status);
  void explain(const Fixture& fixture, const Error& error);
  bool covers(const ExpectedFailure& excuse) const {
    return driver_.view() == excuse.driver && name_.view() == excuse.name &&
           !(excuse.userSpace && portHas(KP_FEATURE_FAST_REG));
  }
  bool knownToStall() const;
  const ExpectedFailure* findExcuse(bool failed) const;
  Status recordSkip(const char* reason);
  Status recordVerdict(bool failed, bool flushed);
  Status publish();

  Run& run_;
  Report& report_;
  Owned<Loopback> loopback_;
  Link* link_ = nullptr;
  FixedText<16> driver_;
  FixedText<kNameSize> name_;
  FixedText<Report::kReasonSize> reason_;
  FixedText<kLinesSize> lines_;
  u32 cases_ = 0;
  u32 number_ = 0;
  u32 passed_ = 0;
  u32 failed_ = 0;
  u32 skipped_ = 0;
  u32 expectedFailures_ = 0;
  u32 unexpectedPasses_ = 0;
  u32 stalls_ = 0;
};

Status Runner::visitIfChosen(const Family& family, const Case& testCase, const UseTraits* use,
                             Visitor visit) {
  name_.clear();
  name_.print("{}.{}", family.name, testCase.name);
  if (use != nullptr) name_.print(".{}", use->name);
  const std::string_view only = run_.config().only.data();
  return only.empty() || matches(only, name_.view()) ? visit(testCase, use) : Status();
}

Status Runner::forEachChosen(Visitor visit) {
  for (const Family* family : kFamilies) {
    for (const Case& testCase : family->cases) {
      if (testCase.uses == 0) TRY(visitIfChosen(*family, testCase, nullptr, visit));
      for (const UseTraits& use : allUses())
        if ((testCase.uses & use.use) != 0) TRY(visitIfChosen(*family, testCase, &use, visit));
    }
  }
  return {};
}

Status Runner::runAll() {
  const Config& config = run_.config();
  TRY(forEachChosen([&](const Case&, const UseTraits*) {
    ++cases_;
    return Status();
  }));
  if (cases_ == 0)
    return fail(EINVAL, "only={} matches no case: names are like keys.stale.write, and * stands for anything",
                config.only.data());

  TRY(checkPort(config));
  TRY(openLoopback());
  driver_.append(loopback_->device().info().driver);
  TRY(report_.begin(config, loopback_->device().name(), {}));
  TRY(report_.reserveAppendix((cases_ + 2) * kLinesSize));
  lines_.print("KTAP version 1\n1..{}\n", cases_);
  TRY(publish());
  run_.enter(Run::State::running);

  report_.meter(0).start(kp_now_ns());
  const Status status =
      forEachChosen([&](const Case& testCase, const UseTraits* use) { return runCase(testCase, use); });
  if (!status) {
    lines_.append("Bail out! ");
    status.error().describe(lines_);
    lines_.append("\n");
    TRY(publish());
  }
  TRY(status);
  if (skipped_ == cases_) return unsupported("every case was skipped, the last because {}", reason_.view());
  return {};
}

Status Runner::openLoopback() {
  loopback_ = TRY(make<Loopback>(run_));
  if (stalls_ != 0) loopback_->setTimeout(run_.config().timeout / kImpatience);
  return loopback_->open();
}

Status Runner::dismantle() {
  link_ = nullptr;
  return loopback_ ? run_.dismantle(std::move(loopback_)) : Status();
}

Status Runner::runCase(const Case& testCase, const UseTraits* use) {
  TRY(run_.check(kp_now_ns()));
  // Whatever the kernel logs next, a crash too, belongs to this case.
  log(run_.debugs() ? KP_LOG_INFO : KP_LOG_DEBUG, "run {}: case={}", run_.id(), name_.view());
  if ((testCase.needs & kCleanRecord) != 0 && failed_ != 0)
    return recordSkip("it could crash a driver that is already known to be faulty");
  if (knownToStall()) return recordSkip("it is known to stall this driver: name it in only= to run it");
  if (!loopback_) TRY(openLoopback());

  const Owned<Fixture> fixture =
      TRY(make<Fixture>(run_, *loopback_, link_, use, seedFor(run_.config().seed, name_.view())));
  const Status status = fixture->perform(testCase);
  if (!status && loopback_->device().removed()) return deviceRemoved();
  if (!status && endsTheRun(status.error())) return status;
  if (!status) explain(*fixture, status.error());

  // A driver that keeps a case's requests has failed that case.
  const Status cleaned = cleanUpAfter(*fixture, status);
  if (status && isStop(cleaned)) return cleaned;
  if (status && !cleaned) explain(*fixture, cleaned.error());
  TRY(fixture->skipReason() != nullptr ? recordSkip(fixture->skipReason())
                                       : recordVerdict(!status || !cleaned, !isCause(cleaned)));
  TRY(cleaned);

  if (!status && status.error().code() == ETIMEDOUT && ++stalls_ == kMostStalls)
    return fail(ETIMEDOUT, "the driver has stalled in {} cases", stalls_);
  return {};
}

Status Runner::cleanUpAfter(const Fixture& fixture, const Status& status) {
  // Nothing of a failed case is trusted again, not even its protection domains.
  if (!status && fixture.skipReason() == nullptr) return dismantle();
  link_ = fixture.reusableLink();
  if (link_ != nullptr || loopback_->reset(run_.config().timeout)) return {};
  return dismantle();
}

void Runner::explain(const Fixture& fixture, const Error& error) {
  reason_.clear();
  if (!fixture.lastDone().empty()) reason_.print("{}: ", fixture.lastDone());
  error.describe(reason_);
}

bool Runner::knownToStall() const {
  return name_.view() != run_.config().only.data() &&
         std::ranges::any_of(expectedFailures(),
                             [&](const auto& excuse) { return excuse.stalls && covers(excuse); });
}

const ExpectedFailure* Runner::findExcuse(bool failed) const {
  for (const ExpectedFailure& excuse : expectedFailures())
    if (covers(excuse) && (!failed || reason_.view().contains(excuse.symptom))) return &excuse;
  return nullptr;
}

Status Runner::recordSkip(const char* reason) {
  ++skipped_;
  reason_.clear();
  reason_.append(reason);
  lines_.print("ok {} {} # SKIP {}\n", ++number_, name_.view(), reason);
  return publish();
}

Status Runner::recordVerdict(bool failed, bool flushed) {
  const ExpectedFailure* excuse = findExcuse(failed);
  if (failed) lines_.print("# {}: {}\n", name_.view(), reason_.view());
  lines_.print("{} {} {}", failed && excuse == nullptr ? "not ok" : "ok", ++number_, name_.view());

  if (failed && excuse != nullptr) {
    ++expectedFailures_;
    lines_.print(" # XFAIL {}", excuse->why);
  } else if (failed) {
    ++failed_;
    // At once, in case a later case brings this driver down.
    log(KP_LOG_WARNING, "run {}: {} failed: {}", run_.id(), name_.view(), reason_.view());
    report_.conclude(fail(flushed ? EIO : ETIMEDOUT, "{}: {}", name_.view(), reason_.view()));
  } else {
    ++passed_;
    if (excuse != nullptr) {
      ++unexpectedPasses_;
      lines_.print(" # XPASS no longer true of this driver: {}", excuse->why);
    }
  }
  lines_.append("\n");
  report_.meter(0).complete(kp_now_ns(), 0);
  return publish();
}

Status Runner::publish() {
  report_.note("cases", cases_);
  report_.note("passed", passed_);
  report_.note("failed", failed_);
  report_.note("skipped", skipped_);
  report_.note("expected_failures", expectedFailures_);
  report_.note("unexpected_passes", unexpectedPasses_);
  TRY(report_.append(lines_.view()));
  lines_.clear();
  return {};
}

Status conform(Run& run) {
  const Owned<Runner> runner = TRY(make<Runner>(run));
  run.report().conclude(runner->runAll());
  return runner->dismantle();
}

}  // namespace
}  // namespace krping::conform

namespace krping {

constinit const Workload kConform{.standalone = conform::conform};

}  // namespace krping
