// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/scoresheet.hpp"

namespace krping::conform {
namespace {

// It tells `krping compare` that a fault shows only in some runs.
const char* raceMark(const expect::Row& row) {
  return row.action == expect::Action::flaky ? " (a race)" : "";
}

}  // namespace

Status Scoresheet::begin(u32 cases) {
  cases_ = cases;
  TRY(report_.reserveAppendix((cases_ + 2) * kLinesSize));
  lines_.print("KTAP version 1\n1..{}\n", cases_);
  return publish();
}

std::string_view Scoresheet::whyOf(const expect::Row& row) {
  why_.clear();
  why_.print("{}", row.reason);
  return why_.view();
}

Status Scoresheet::skip(std::string_view name, std::string_view why) {
  ++skipped_;
  lines_.print("ok {} {} # SKIP {}\n", ++number_, name, why);
  return publish();
}

Status Scoresheet::pass(std::string_view name) {
  report_.meter(0).complete(kp_now_ns(), 0);
  const expect::Row* row = expectations_.forecast(name);
  unexpectedPasses_ += row != nullptr ? 1 : 0;
  if (row != nullptr && row->action == expect::Action::xfail && run_.config().strict) {
    surprise_.symptom = Symptom::passed;
    surprise_.reason.clear();
    surprise_.reason.print("XPASS: it passed, though it is expected to fail: {}", whyOf(*row));
    return failOutright(name, surprise_);
  }

  ++passed_;
  lines_.print("ok {} {}", ++number_, name);
  if (row != nullptr)
    lines_.print(" # XPASS no longer true of this driver: {}{}", whyOf(*row), raceMark(*row));
  lines_.append("\n");
  return publish();
}

Result<bool> Scoresheet::fail(std::string_view name, Fault& fault) {
  report_.meter(0).complete(kp_now_ns(), 0);
  const expect::Row* excuse = expectations_.excuse(name, fault.symptom);
  if (excuse == nullptr) {
    if (const expect::Row* row = expectations_.suspicion(name, fault.symptom))
      printSuspicion(*row, fault.reason);
    TRY(failOutright(name, fault));
    return false;
  }

  ++expectedFailures_;
  lines_.print("# {}: {} [{}]\n", name, fault.reason.view(), nameOf(fault.symptom));
  lines_.print("ok {} {} # XFAIL {}{}\n", ++number_, name, whyOf(*excuse), raceMark(*excuse));
  TRY(publish());
  return true;
}

Status Scoresheet::failOutright(std::string_view name, const Fault& fault) {
  ++failed_;
  const std::string_view reason = fault.reason.view();
  lines_.print("# {}: {} [{}]\nnot ok {} {}\n", name, reason, nameOf(fault.symptom), ++number_, name);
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
