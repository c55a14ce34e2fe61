// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/module_report.hpp"

#include "krping/command/value.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {

bool isModulesReport(std::string_view text) {
  text = withoutWrapping(text);
  return text.starts_with("result=") || text.starts_with("state=");
}

Results resultsOfReport(const std::string& path, std::string_view text) {
  // Each key is looked for among the earlier ones.
  constexpr size_t kMostKeys = 1000;
  if (text.contains('\033')) throw UsageError("{}: the report has a terminal's colour codes in it", path);
  Strings lines;
  size_t keys = 0, verdicts = 0;
  for (const std::string& line : split(withoutWrapping(text), '\n')) {
    const std::string& kept = lines.emplace_back(trimmed(line));
    keys += kept.contains('=') && !kept.starts_with('#') && !kept.contains("ok ") ? 1 : 0;
    verdicts += kept.starts_with("result=") ? 1 : 0;
  }
  if (verdicts > 1) throw UsageError("{}: {} reports in one file; give each its own", path, verdicts);
  if (keys > kMostKeys) throw UsageError("{}: not a report of krping's, which never has {} keys", path, keys);

  Report report = Report::parse(join(lines, "\n"));
  if (report["result"] == "running")
    report.setVerdict({.result = "stopped", .reason = "the run had not ended"});
  if (!report.has("command") || (report.has("test") && !report.has("run_id")))
    throw UsageError("{}: the report is truncated", path);
  if (const std::string result = report["result"];
      result != "pass" && result != "fail" && result != "skip" && result != "stopped")
    throw UsageError("{}: damaged report: '{}' is not pass, fail, skip or stopped", path, result);

  Results results{.file = printable(path), .kind = "run"};
  try {
    recordRun(results, report);
  } catch (const UsageError& error) {
    throw UsageError("{}: damaged report: {}", path, error.what());
  }
  results.client.facts["device"] = report["device"];
  results.server.facts["addr"] = report["addr"];
  return results;
}

}  // namespace krping::tool
