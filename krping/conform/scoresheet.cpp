// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/scoresheet.hpp"

#include "krping/base/ktap.hpp"

namespace krping::conform {

using expect::Ruling;

Status Scoresheet::begin(u32 cases) {
  cases_ = cases;
  TRY(report_.reserveAppendix((cases_ + 2) * kLinesSize +
                              std::min(cases_, kCasesWithEvidence) * sizeof(Fault::evidence)));
  lines_.print("KTAP version 1\n1..{}\n", cases_);
  return publish();
}

Status Scoresheet::skip(std::string_view name, std::string_view why) {
  ++skipped_;
  ktap::printSkip(number(), name, why, lines_);
  return publish();
}

Status Scoresheet::pass(std::string_view name, bool oneDriver) {
  report_.meter(0).complete(kp_now_ns(), 0);
  const Ruling ruling = Ruling::onPass(ends_.first(oneDriver ? 1 : 0), name, run_.config().strict);
  unexpectedPasses_ += ruling.kind != Ruling::pass ? 1 : 0;
  if (ruling.kind == Ruling::strictXpass) {
    surprise_.reason.clear();
    ruling.print(surprise_.reason);
    return failOutright(name, surprise_);
  }
  ++passed_;
  return publishOk(name, ruling);
}

Result<bool> Scoresheet::fail(std::string_view name, Fault& fault) {
  report_.meter(0).complete(kp_now_ns(), 0);
  const Ruling ruling = Ruling::onFailure(ends_, name, fault.symptom);
  if (ruling.kind == Ruling::fail) {
    ruling.print(fault.reason);
    TRY(failOutright(name, fault));
    return false;
  }

  ++expectedFailures_;
  ktap::printSeen(name, fault.reason.view(), nameOf(fault.symptom), lines_);
  TRY(publishOk(name, ruling));
  return true;
}

Status Scoresheet::publishOk(std::string_view name, const Ruling& ruling) {
  directive_.clear();
  ruling.print(directive_);
  ktap::printResult(true, number(), name, directive_.view(), lines_);
  return publish();
}

Status Scoresheet::failOutright(std::string_view name, const Fault& fault) {
  ++failed_;
  const std::string_view reason = fault.reason.view();
  if (failed_ <= kCasesWithEvidence) TRY(report_.append(fault.evidence.view()));
  ktap::printSeen(name, reason, nameOf(fault.symptom), lines_);
  ktap::printResult(false, number(), name, "", lines_);
  // At once, in case a later case brings this driver down.
  log(KP_LOG_WARNING, "run {}: {} failed: {}", run_.id(), name, reason);
  report_.conclude(showing(fault.symptom, krping::fail(fault.code, "{}: {}", name, reason)));
  return publish();
}

Status Scoresheet::bailOut(const Error& error) {
  lines_.append("Bail out! ");
  error.describe(lines_);
  lines_.append("\n");
  return publish();
}

Status Scoresheet::publish() {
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

}  // namespace krping::conform
