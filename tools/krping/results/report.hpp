// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A run's report, as the engine wrote it: key=value lines, and for `conform` a KTAP document.
#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "krping/expect/expectations.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

// How many samples took up to this long, and longer than the bucket before.
struct Bucket {
  u64 nanoseconds;
  u64 count;
};
using Histogram = std::vector<Bucket>;

using Counters = std::map<std::string, u64>;

// "duplicate_request 3, the peer's rcvd_seq_err 1"
std::string countersText(const Counters& counters);

struct Verdict {
  const std::string& outcome() const { return expected.empty() ? result : expected; }
  bool isRace() const { return reason.contains(expect::kRaceMark); }
  // An XPASS under `strict`.
  bool failedByPassing() const;
  // How a failure or an XFAIL showed; otherwise empty.
  const std::string& wording() const { return result == "fail" ? reason : symptom; }
  // The same, ending with its code: "found 7 [data]".
  std::string seen() const;

  std::string name;
  std::string result;  // "pass", "fail" or "skip"
  std::string reason;
  std::string expected;  // of a pass whose driver has a known fault: "xfail" if it showed, "xpass" if not
  std::string symptom;   // how it showed
  std::string code;      // of a failure or an XFAIL: its symptom as a row names it, or several joined by +
  Strings evidence;      // of a failure: what the QPs tell, and the last steps of a walk
};

// What the reason of a pass says of a known fault.
std::string expectationIn(std::string_view reason);

struct Report {
  static Report parse(std::string_view text);
  // For a run that never reached the engine.
  static Report failure(std::string_view command, std::string_view reason);

  bool has(std::string_view key) const;
  std::string operator[](std::string_view key) const;  // empty if it is missing
  u64 number(std::string_view key) const;              // likewise 0
  double real(std::string_view key) const { return static_cast<double>(number(key)); }
  void set(std::string_view key, std::string_view value);
  void erase(std::string_view key);
  void setFailed(std::string_view reason, std::string_view code = "");
  void addEvidence(const Strings& lines);
  // Those that have moved, by their keys.
  Counters counters() const;
  // Of the run as a whole. A run of stress that went past a known fault is an XFAIL.
  Verdict verdict() const;
  void setVerdict(const Verdict& verdict);
  // Fails the run, whatever the engine made of it, because of a line in the log of "the kernel", say.
  void addWarning(std::string_view kernel, std::string_view line);
  // The same for conformance cases, by their names: in the KTAP and the counts too. `judge` may excuse each.
  void addWarningsOfCases(const std::map<std::string, std::string>& lines,
                          const std::function<void(Verdict&)>& judge);

  bool passed() const { return (*this)["result"] == "pass"; }
  bool failed() const { return (*this)["result"] == "fail"; }
  Histogram histogram() const;
  std::vector<u64> recent() const;  // the latest latencies, oldest first
  std::vector<Verdict> cases() const;
  std::string text() const;

  std::vector<std::pair<std::string, std::string>> values;
  std::string ktap;
  int error = 0;  // the run's errno, once it has ended
};

}  // namespace krping::tool
