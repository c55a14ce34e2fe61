// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/expected.hpp"

#include <krping/engine.h>

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

using expect::Ruling;

std::string readRows(const std::string& path) {
  constexpr std::string_view kLine = "line ";
  std::string rows = readFile(path, KRPING_EXPECT_MAX);
  if (const Status checked = expect::checkRows(rows); !checked)
    throw UsageError("{}:{}", path, printable(reasonOf(checked.error())).substr(kLine.size()));
  if (!rows.empty() && !rows.ends_with('\n')) rows += '\n';
  return rows;
}

std::string textOf(const Ruling& ruling) {
  Ruling::Text text;
  ruling.print(text);
  return std::string(text.view());
}

}  // namespace

std::string readExpectations(const Strings& paths) {
  std::string rows;
  for (const std::string& path : paths) {
    rows += readRows(path);
    if (rows.size() > KRPING_EXPECT_MAX)
      throw UsageError("{}: with it, the expectations are larger than the limit of {} KiB", path,
                       KRPING_EXPECT_MAX / kKiB);
  }
  return rows;
}

Platform platformOf(const Machine& machine, bool user, const Report& report) {
  return {report.has("driver_id") ? report["driver_id"] : machine["driver_id"], machine["kernel"], user};
}

Expected::Expected(std::string rows, const Platforms& ends) : rows_(std::move(rows)) {
  for (const auto& [driver, kernel, user] : ends)
    if (const Status loaded = ends_.emplace_back().load(rows_, {driver, kernel, user}); !loaded)
      throw Trouble("{}", reasonOf(loaded.error()));
}

std::string Expected::reasonToSkip(const std::string& name) const {
  for (const expect::Expectations& end : ends_)
    if (const expect::Row* row = end.skip(name))
      return printable(row->reason) + ": name it in --only to run it";
  return "";
}

void Expected::judge(const std::string& name, Verdict& verdict, bool strict) const {
  if (verdict.outcome() == "fail") return judgeFailure(name, verdict);
  const Ruling ruling = Ruling::onPass(ends_, name, strict);
  if (verdict.outcome() != "pass" || ruling.kind == Ruling::pass) return;
  verdict.reason = textOf(ruling);
  if (ruling.kind == Ruling::strictXpass) {
    verdict.result = "fail";
    verdict.code = nameOf(Symptom::passed);
  } else {
    verdict.expected = "xpass";
  }
}

Verdict Expected::verdictOfSolo(const std::string& name, const Report& report, bool strict) const {
  Verdict verdict = report.verdict();
  if (report.number("failed") == 0) judge(name, verdict, strict);
  return verdict;
}

// One without a code is no fault of the driver's: a lost SSH session, say.
void Expected::judgeFailure(const std::string& name, Verdict& verdict) const {
  std::string firstExcuse;
  bool excused = !verdict.failedByPassing();
  for (const std::string& code : split(verdict.code, '+')) {
    const Ruling ruling = Ruling::onFailure(ends_, name, findSymptom(code).value_or(Symptom::other));
    const std::string text = textOf(ruling);
    excused &= ruling.kind == Ruling::xfail;
    if (ruling.kind == Ruling::xfail && firstExcuse.empty()) firstExcuse = text;
    if (ruling.kind == Ruling::fail && !verdict.reason.contains(text)) verdict.reason += text;
  }
  if (!excused || firstExcuse.empty()) return;
  verdict.symptom = std::exchange(verdict.reason, firstExcuse);
  verdict.result = "pass";
  verdict.expected = "xfail";
}

Strings lessonsOf(const Report& conform) {
  if (!conform.has("driver_id")) return {};  // the first release takes no rows
  Strings mended, faulty;
  for (const Verdict& verdict : conform.cases()) {
    if (verdict.failedByPassing() || (verdict.expected == "xpass" && !verdict.isRace()))
      mended.push_back(verdict.name);
    else if (verdict.result == "fail")
      faulty.push_back(verdict.name);
  }
  Strings rows;
  if (!mended.empty()) rows.push_back(fmt::format("* * {} * pass it passed", join(mended, "+")));
  if (!faulty.empty()) rows.push_back(fmt::format("* * {} * xfail it failed", join(faulty, "+")));
  return rows;
}

}  // namespace krping::tool
