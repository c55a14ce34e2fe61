// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/expect_writer.hpp"

#include <algorithm>

#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr unsigned kMostRuns = 32;
constexpr size_t kLongestReason = 200;

// "rxe:kernel" or "mlx5+irdma:user". Empty if none is known.
std::string driversOf(const Platforms& ends) {
  Strings drivers;
  for (const Platform& end : ends)
    if (!end.driver.empty() && std::ranges::count(drivers, end.driver) == 0) drivers.push_back(end.driver);
  return drivers.empty() ? "" : join(drivers, "+") + (ends.front().user ? ":user" : ":kernel");
}

// It will stand between quotes.
std::string reasonFor(const Verdict& verdict) {
  std::string reason = printable(verdict.reason);
  std::ranges::replace(reason, '"', '\'');
  if (reason.size() > kLongestReason) reason = reason.substr(0, kLongestReason) + "...";
  return reason.find_first_not_of(' ') == std::string::npos ? "it failed" : reason;
}

// A remote host names the cases and the drivers.
bool parses(const std::string& drivers, const std::string& name, const std::string& codes) {
  const std::string row = fmt::format("{} * {} {} xfail why", drivers, name, codes);
  return std::ranges::count(row, ' ') == 5 && !row.starts_with('#') && expect::checkRows(row);
}

}  // namespace

std::string ExpectWriter::rows() const {
  std::string text;
  for (const auto& [drivers, name, codes, action, reason] : rows_)
    text += fmt::format("{} * {} {} {} \"{}\"\n", drivers, name, codes, action, reason);
  return text + invocation_.rows;
}

bool ExpectWriter::add(const std::string& name, const Verdict& verdict, const Platforms& ends) {
  Row row{driversOf(ends), name, verdict.code, "xfail", reasonFor(verdict)};
  if (verdict.failedByPassing()) row = {row.drivers, name, "*", "pass", "it no longer fails"};
  const auto same = [&](const Row& other) {
    return other.drivers == row.drivers && other.name == name && other.codes == row.codes;
  };
  if (!parses(row.drivers, name, row.codes) || std::ranges::any_of(rows_, same)) return false;
  rows_.push_back(std::move(row));
  return true;
}

bool ExpectWriter::markFlaky(const std::string& name) {
  bool marked = false;
  for (Row& row : rows_) {
    if (row.name != name || row.action != "xfail") continue;
    row.action = "flaky";
    marked = true;
  }
  return marked;
}

bool ExpectWriter::addCasesOf(const Report& report, const Platforms& ends) {
  if (report.has("failed_case")) {
    Verdict verdict = report.verdict();
    verdict.code.resize(
        std::min(verdict.code.find('+'), verdict.code.size()));  // a warning is the whole run's
    return add(report["failed_case"], verdict, ends);
  }
  bool changed = false;
  for (const Verdict& verdict : report.cases()) {
    if ((verdict.expected == "xpass" || verdict.failedByPassing()) && markFlaky(verdict.name))
      changed |= verdict.result == "fail";
    else if (verdict.result == "fail")
      changed |= add(verdict.name, verdict, ends);
  }
  return changed;
}

void ExpectWriter::excuse(const std::string& name, const Verdict& verdict, const Platforms& ends) {
  reachedADriver_ |= verdict.result == "pass";
  if (verdict.result == "fail" && !add(name, verdict, ends)) unexcused_.push_back(name);
}

Report ExpectWriter::excuseSolo(const std::string& name, Report report, const Platforms& ends,
                                const Repeat& repeat) {
  const auto whole = [&] { return Expected(rows(), ends).verdictOfSolo(name, report, strict_); };
  // The report's command has the seed.
  for (unsigned runs = 1; whole().expected != "xfail" && runs < kMostRuns && addCasesOf(report, ends);
       ++runs) {
    if (interrupted()) return report;
    report = repeat(report["command"]);
  }
  if (report.number("failed") == 0)
    excuse(name, whole(), ends);
  else
    unexcused_.push_back(name);
  return report;
}

void ExpectWriter::write() const {
  OutputFile& file = *invocation_.writeExpect;
  if (!unexcused_.empty()) warn("no row excuses the failure of " + join(unexcused_, " "));
  if (rows_.empty() && !reachedADriver_) return warn("nothing was tested, so no expectations were written");
  file.write(rows());
  warn(fmt::format("wrote {} new row{} to {}{}", rows_.size(), rows_.size() == 1 ? "" : "s", file.path(),
                   interrupted() ? ", for what had run before it was stopped" : ""));
}

}  // namespace krping::tool
