// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Holds each case's outcome against the expectations, counts it, and prints it as KTAP.
#pragma once

#include "krping/conform/catalogue.hpp"
#include "krping/verbs/testimony.hpp"

namespace krping::conform {

struct Fault {
  Symptom symptom = Symptom::other;
  int code = EIO;  // for the run
  FixedText<Report::kReasonSize> reason;
  FixedText<2 * kMostTestimonyLines * kTestimonyLine> evidence;  // lines of KTAP
};

class Scoresheet : Pinned {
 public:
  Scoresheet(Run& run, std::span<const expect::Expectations> ends)
      : run_(run), report_(run.report()), ends_(ends) {}

  Status begin(u32 cases);
  Status skip(std::string_view name, std::string_view why);
  // Between two drivers, it may not have met the fault of the one that a row is for.
  Status pass(std::string_view name, bool oneDriver);
  // Whether it was excused.
  Result<bool> fail(std::string_view name, Fault& fault);
  Status bailOut(const Error& error);

  bool allSkipped() const { return skipped_ == cases_; }

 private:
  static constexpr u32 kCasesWithEvidence = 16;
  static constexpr size_t kLinesSize = 2 * kNameSize + Report::kReasonSize + 300;  // of one case

  // Of the case that was counted last.
  u32 number() const { return passed_ + failed_ + skipped_ + expectedFailures_; }
  Status publishOk(std::string_view name, const expect::Ruling& ruling);
  Status failOutright(std::string_view name, const Fault& fault);
  Status publish();

  Run& run_;
  Report& report_;
  const std::span<const expect::Expectations> ends_;
  FixedText<kLinesSize> lines_;
  FixedText<Report::kReasonSize> directive_;
  Fault surprise_{Symptom::passed};
  u32 cases_ = 0;
  u32 passed_ = 0;
  u32 failed_ = 0;
  u32 skipped_ = 0;
  u32 expectedFailures_ = 0;
  u32 unexpectedPasses_ = 0;
};

}  // namespace krping::conform
