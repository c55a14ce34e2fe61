// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Rows of expectations, for what the engine cannot judge: a run as a whole, and the kernel's warnings.
#pragma once

#include "krping/expect/expectations.hpp"
#include "tools/krping/hosts/machine.hpp"
#include "tools/krping/results/report.hpp"

namespace krping::tool {

// The text of them all. Throws a UsageError that names the file, and the line of a bad row.
std::string readExpectations(const Strings& paths);

// One end of a run.
struct Platform {
  std::string driver;  // as the engine names it
  std::string kernel;
  bool user = false;
};
using Platforms = std::vector<Platform>;

// The report of a run there, if there is one, knows the driver best.
Platform platformOf(const Machine& machine, bool user, const Report& report = {});

// The given rows and the built-in ones. A row counts if it applies to either end.
class Expected : Pinned {
 public:
  Expected(std::string rows, const Platforms& ends);

  // Empty unless a row says to skip it.
  std::string reasonToSkip(const std::string& name) const;
  // A failure whose every code is excused becomes an XFAIL. A pass where one is expected becomes an XPASS,
  // which `strict` fails.
  void judge(const std::string& name, Verdict& verdict, bool strict = false) const;
  // Of a run of conform or stress as a whole. No row for that excuses a conformance case.
  Verdict verdictOfSolo(const std::string& name, const Report& report, bool strict) const;

 private:
  void judgeFailure(const std::string& name, Verdict& verdict) const;

  std::string rows_;
  std::vector<expect::Expectations> ends_;
};

// What a run of conform has shown of a driver, as rows that steer later runs: round the faults that it found,
// and no longer round those that are mended.
Strings lessonsOf(const Report& conform);

}  // namespace krping::tool
