// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// --write-expect: the rows that would excuse what has failed.
#pragma once

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/suites/expected.hpp"

namespace krping::tool {

class ExpectWriter : Pinned {
 public:
  ExpectWriter(const Invocation& invocation, bool strict) : invocation_(invocation), strict_(strict) {}

  // The new rows come first, so that no given `pass` cancels them.
  std::string rows() const;

  using Repeat = std::function<Report(const std::string& command)>;

  // For a step, once the given rows have judged it.
  void excuse(const std::string& name, const Verdict& verdict, const Platforms& ends);
  // For a run of conform or stress, which as a whole is called `name`. One failure hides others there, so
  // this repeats the run with rows() until it shows nothing new, and gives the last report.
  Report excuseSolo(const std::string& name, Report report, const Platforms& ends, const Repeat& repeat);
  void write() const;

 private:
  struct Row {
    std::string drivers;
    std::string name;
    std::string codes;
    std::string action;
    std::string reason;
  };

  // Each is true if it has changed a row.
  bool add(const std::string& name, const Verdict& verdict, const Platforms& ends);
  bool addCasesOf(const Report& report, const Platforms& ends);
  bool markFlaky(const std::string& name);

  const Invocation& invocation_;
  bool strict_;
  std::vector<Row> rows_;
  Strings unexcused_;
  bool reachedADriver_ = false;
};

}  // namespace krping::tool
