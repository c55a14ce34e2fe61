// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The failures of a walk that the expectations excuse. The report has each kind once, and counts them all.
#pragma once

#include "krping/stress/repertoire.hpp"

namespace krping::stress {

class Excuses : Pinned {
 public:
  static constexpr size_t kMostListed = 16;

  Excuses(Run& run, std::array<const Device*, 2> devices) : run_(run), devices_(devices) {}

  // Whether the walk may go on. `culprit` is null if no one step is to blame.
  bool cover(const Step* culprit, const Error& error);
  // For the failure that ends the walk: names it, and gives the run its verdict.
  void blame(const Step* culprit, const Error& error, u32 events);

  const char* aside = nullptr;  // to blame, if no step is

 private:
  void name(const Step* culprit);
  expect::Ruling ruleOn(const Error& error) const;

  Run& run_;
  const std::array<const Device*, 2> devices_;
  StepName name_;
  FixedText<Report::kReasonSize> text_;
  std::array<std::pair<StepName, Symptom>, kMostListed> listed_;
  size_t kinds_ = 0;
  u64 count_ = 0;
};

}  // namespace krping::stress
