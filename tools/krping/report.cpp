// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/report.hpp"

#include <algorithm>

#include "krping/command/value.hpp"
#include "tools/krping/tally.hpp"
#include "tools/krping/text.hpp"

namespace krping::tool {
namespace {

// "not ok 3 name # reason", after the diagnostic lines that explain it.
Verdict parseVerdict(std::string_view line, const Strings& diagnostics) {
  const bool ok = line.starts_with("ok ");
  line.remove_prefix(std::min(line.find_first_not_of("0123456789 ", ok ? 3 : 7), line.size()));
  const size_t hash = std::min(line.find(" # "), line.size());
  const std::string_view directive = line.substr(std::min(hash + 3, line.size()));
  Verdict verdict{std::string(line.substr(0, hash)), ok ? "pass" : "fail", std::string(directive)};
  if (directive.starts_with("SKIP")) {
    verdict.result = "skip";
    verdict.reason = trimmed(directive.substr(4));
  }
  std::string seen = join(diagnostics, "; ");
  if (seen.starts_with(verdict.name + ": ")) seen.erase(0, verdict.name.size() + 2);
  if (!ok && verdict.reason.empty()) verdict.reason = seen;
  if (ok) verdict.expected = expectationIn(directive);
  if (verdict.expected == "xfail") verdict.symptom = seen;
  return verdict;
}

std::string warningText(std::string_view kernel, std::string_view line) {
  return fmt::format("{} logged \"{}\" (see dmesg)", kernel, printable(line));
}

// As the engine writes them.
std::string ktapLines(const Verdict& verdict, size_t number) {
  const bool failed = verdict.result == "fail";
  const std::string& seen = failed ? verdict.reason : verdict.symptom;
  std::string text = seen.empty() ? "" : fmt::format("# {}: {}\n", verdict.name, seen);
  text += fmt::format("{} {} {}", failed ? "not ok" : "ok", number, verdict.name);
  if (verdict.result == "skip") text += " # SKIP " + verdict.reason;
  if (!verdict.expected.empty()) text += " # " + verdict.reason;
  return text + '\n';
}

// The version and the plan stay ahead of the cases, and a "Bail out!" behind.
std::string withVerdicts(std::string_view ktap, const std::vector<Verdict>& verdicts) {
  std::string text(ktap.substr(0, ktap.find('\n', ktap.find("1..")) + 1));
  for (size_t i = 0; i < verdicts.size(); ++i) text += ktapLines(verdicts[i], i + 1);
  if (const size_t bail = ktap.find("\nBail out!"); bail != std::string_view::npos)
    text += ktap.substr(bail + 1);
  return text;
}

}  // namespace

std::string expectationIn(std::string_view reason) {
  if (reason.starts_with("XFAIL ")) return "xfail";
  return reason.starts_with("XPASS ") ? "xpass" : "";
}

Report Report::parse(std::string_view text) {
  Report report;
  for (const std::string& line : split(text, '\n')) {
    const size_t equals = line.find('=');
    if (!report.ktap.empty() || line.starts_with("KTAP version"))
      report.ktap += printable(line) + '\n';
    else if (equals != std::string::npos)
      report.set(line.substr(0, equals), line.substr(equals + 1));
  }
  return report;
}

Report Report::failure(std::string_view command, std::string_view reason) {
  Report report;
  report.setFailed(reason);
  report.set("command", command);
  return report;
}

bool Report::has(std::string_view key) const {
  return std::ranges::any_of(values, [&](const auto& entry) { return entry.first == key; });
}

std::string Report::operator[](std::string_view key) const {
  for (const auto& [name, value] : values)
    if (name == key) return value;
  return {};
}

u64 Report::number(std::string_view key) const { return toNumber((*this)[key]).value_or(0); }

void Report::set(std::string_view key, std::string_view value) {
  if (!has(key)) return void(values.emplace_back(printable(key), printable(value)));
  for (auto& entry : values)
    if (entry.first == key) entry.second = printable(value);
}

void Report::setFailed(std::string_view reason) {
  set("result", "fail");
  set("reason", reason);
}

void Report::addWarning(std::string_view kernel, std::string_view line) {
  const std::string earlier = failed() ? (*this)["reason"] + "; " : "";
  if (!failed()) set("errno", "EIO");
  setFailed(earlier + warningText(kernel, line));
  error = EIO;  // or it might be taken for a port in use, and tried again
}

void Report::addWarningsOfCases(const std::map<std::string, std::string>& lines) {
  if (lines.empty()) return;
  std::vector<Verdict> verdicts = cases();
  for (const auto& [name, line] : lines) {
    auto verdict = std::ranges::find(verdicts, name, &Verdict::name);
    if (verdict == verdicts.end()) verdict = verdicts.insert(verdict, {name});  // it never ended
    const std::string seen = verdict->result == "fail" ? verdict->reason : verdict->symptom;
    *verdict = {name, "fail", (seen.empty() ? "" : seen + "; ") + warningText("the kernel", line)};
  }
  ktap = withVerdicts(ktap, verdicts);

  const Tally tally(verdicts);
  for (const auto& [key, count] : {std::pair{"passed", tally["pass"] + tally["xpass"]},
                                   {"failed", tally["fail"]},
                                   {"skipped", tally["skip"]},
                                   {"expected_failures", tally["xfail"]},
                                   {"unexpected_passes", tally["xpass"]}})
    set(key, std::to_string(count));
  if (failed() || has("state")) return;
  const Verdict& first = *std::ranges::find(verdicts, "fail", &Verdict::result);
  setFailed(first.name + ": " + first.reason);
  set("errno", "EIO");
  error = EIO;
}

Histogram Report::histogram() const {
  Histogram histogram;
  for (const std::string& bucket : split((*this)["lat_histogram"], ',')) {
    const Strings parts = split(bucket, ':');
    if (parts.size() == 2)
      histogram.push_back({toNumber(parts[0]).value_or(0), toNumber(parts[1]).value_or(0)});
  }
  return histogram;
}

std::vector<u64> Report::recent() const {
  std::vector<u64> latencies;
  for (const std::string& sample : split((*this)["lat_recent_ns"], ','))
    latencies.push_back(toNumber(sample).value_or(0));
  return latencies;
}

std::vector<Verdict> Report::cases() const {
  std::vector<Verdict> verdicts;
  Strings diagnostics;
  for (const std::string& indented : split(ktap, '\n')) {
    const std::string_view line = trimmed(indented);
    if (line.starts_with("# ")) {
      diagnostics.emplace_back(line.substr(2));
      continue;
    }
    if (line.starts_with("ok ") || line.starts_with("not ok "))
      verdicts.push_back(parseVerdict(line, diagnostics));
    diagnostics.clear();
  }
  return verdicts;
}

std::string Report::text() const {
  std::string text;
  for (const auto& [key, value] : values) text += fmt::format("{}={}\n", key, value);
  return text + ktap;
}

}  // namespace krping::tool
