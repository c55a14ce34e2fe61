// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/report.hpp"

#include <algorithm>

#include "krping/base/ktap.hpp"
#include "krping/base/symptom.hpp"
#include "krping/command/value.hpp"
#include "tools/krping/results/tally.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr std::string_view kCounter = "counter_";

std::string evidenceKey(size_t index) { return fmt::format("evidence_{}", index + 1); }

// Takes " [code]" off the end.
std::string takeCode(std::string& text) {
  const size_t open = text.rfind(" [");
  if (open == std::string::npos || !text.ends_with(']')) return {};
  std::string code = text.substr(open + 2, text.size() - open - 3);
  if (code.empty() || code.find_first_not_of("abcdefghijklmnopqrstuvwxyz_+") != std::string::npos) return {};
  text.resize(open);
  return code;
}

std::string withWarning(const std::string& code) {
  return code + (code.empty() ? "" : "+") + nameOf(Symptom::warning);
}

// Each that stress went past is "NAME [CODE] WHY".
void addExpectedFailures(const Report& report, Verdict& verdict) {
  Strings seen, codes;
  for (const auto& [key, value] : report.values) {
    const size_t end = value.find("] ");
    if (!key.starts_with("expected_failure_") || end == std::string::npos) continue;
    if (seen.empty()) verdict.reason = "XFAIL " + value.substr(end + 2);
    const std::string code = takeCode(seen.emplace_back(value.substr(0, end + 1)));
    if (std::ranges::count(codes, code) == 0) codes.push_back(code);
  }
  if (seen.empty()) return;
  verdict.expected = "xfail";
  verdict.symptom = fmt::format("{} failed steps of {}", report["expected_failures"], join(seen, " "));
  verdict.code = join(codes, "+");
}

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
  if (ok) verdict.expected = expectationIn(directive);
  if (!ok || verdict.expected == "xfail") verdict.code = takeCode(seen);
  if (!ok && verdict.reason.empty()) verdict.reason = seen;
  if (verdict.expected == "xfail") verdict.symptom = seen;
  return verdict;
}

std::string warningText(std::string_view kernel, std::string_view line) {
  return fmt::format("{} logged \"{}\" (see dmesg)", kernel, printable(line));
}

void printKtap(const Verdict& verdict, size_t number, TextWriter& out) {
  if (verdict.result == "skip") return ktap::printSkip(number, verdict.name, verdict.reason, out);
  for (const std::string& line : verdict.evidence) ktap::printEvidence(line, out);
  if (!verdict.seen().empty()) ktap::printSeen(verdict.name, verdict.wording(), verdict.code, out);
  ktap::printResult(verdict.result != "fail", number, verdict.name,
                    verdict.expected.empty() ? "" : verdict.reason, out);
}

std::string ktapLines(const Verdict& verdict, size_t number) {
  TextWriter counted{std::span<char>()};
  printKtap(verdict, number, counted);
  std::vector<char> room(counted.wanted() + 1);
  TextWriter out(room);
  printKtap(verdict, number, out);
  return out.c_str();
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

std::string countersText(const Counters& counters) {
  Strings parts;
  for (const auto& [key, moved] : counters) {
    const size_t prefix = key.find(kCounter);
    const std::string name = prefix == std::string::npos ? key : key.substr(prefix + kCounter.size());
    parts.push_back(fmt::format("{}{} {}", key.starts_with("peer_") ? "the peer's " : "", name, moved));
  }
  return join(parts, ", ");
}

bool Verdict::failedByPassing() const { return code == nameOf(Symptom::passed); }

std::string Verdict::seen() const {
  return code.empty() ? wording() : fmt::format("{} [{}]", wording(), code);
}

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

void Report::erase(std::string_view key) {
  std::erase_if(values, [&](const auto& entry) { return entry.first == key; });
}

void Report::setFailed(std::string_view reason, std::string_view code) {
  set("result", "fail");
  set("reason", reason);
  code.empty() ? erase("symptom") : set("symptom", code);
}

void Report::addEvidence(const Strings& lines) {
  size_t index = 0;
  while (has(evidenceKey(index))) ++index;
  for (const std::string& line : lines) set(evidenceKey(index++), line);
}

Counters Report::counters() const {
  Counters moved;
  for (const auto& [key, value] : values)
    if (key.starts_with(kCounter) || key.starts_with("peer_counter_"))
      moved[key] = toNumber(value).value_or(0);
  return moved;
}

Verdict Report::verdict() const {
  const Report& self = *this;
  Verdict verdict{.result = self["result"],
                  .reason = self["reason"],
                  .expected = self["expected"],
                  .code = self["symptom"]};
  if (has("server_reason")) verdict.reason += "; the server: " + self["server_reason"];
  verdict.symptom = self["expected_reason"];
  while (has(evidenceKey(verdict.evidence.size())))
    verdict.evidence.push_back(self[evidenceKey(verdict.evidence.size())]);
  for (const auto& [key, value] : values)
    if (key.starts_with("step_") || key == "failed_case" || key == "replay" || key == "shrunk_from")
      verdict.evidence.push_back(fmt::format("{}: {}", key, value));
  if (passed() && verdict.expected.empty()) addExpectedFailures(self, verdict);
  return verdict;
}

void Report::setVerdict(const Verdict& verdict) {
  for (const auto& [key, value] : {std::pair{"result", verdict.result},
                                   {"reason", verdict.reason},
                                   {"symptom", verdict.code},
                                   {"expected", verdict.expected},
                                   {"expected_reason", verdict.symptom}})
    value.empty() ? erase(key) : set(key, value);
  if (passed()) {
    erase("errno");
    error = 0;
  } else if (failed() && error == 0) {
    set("errno", "EIO");
    error = EIO;
  }
}

void Report::addWarning(std::string_view kernel, std::string_view line) {
  const std::string earlier = failed() ? (*this)["reason"] + "; " : "";
  // A row for the warning must not excuse a failure that has no code, or make a pass of a stop.
  const std::string code = (*this)["symptom"];
  const bool uncoded = (failed() && code.empty()) || (*this)["result"] == "stopped";
  if (!failed()) set("errno", "EIO");
  setFailed(earlier + warningText(kernel, line),
            uncoded || code.ends_with(nameOf(Symptom::warning)) ? code : withWarning(code));
  error = EIO;  // or it might be taken for a port in use, and tried again
}

void Report::addWarningsOfCases(const std::map<std::string, std::string>& lines,
                                const std::function<void(Verdict&)>& judge) {
  std::vector<Verdict> verdicts = cases();
  for (const auto& [name, line] : lines) {
    auto verdict = std::ranges::find(verdicts, name, &Verdict::name);
    if (verdict == verdicts.end()) verdict = verdicts.insert(verdict, {name});  // it never ended
    if (verdict->failedByPassing()) *verdict = {name};
    const std::string seen = verdict->wording();
    *verdict = {.name = name,
                .result = "fail",
                .reason = (seen.empty() ? "" : seen + "; ") + warningText("the kernel", line),
                .code = withWarning(verdict->code),
                .evidence = verdict->evidence};
    judge(*verdict);
  }
  ktap = withVerdicts(ktap, verdicts);

  const Tally tally(verdicts);
  for (const auto& [key, count] : {std::pair{"passed", tally["pass"] + tally["xpass"]},
                                   {"failed", tally["fail"]},
                                   {"skipped", tally["skip"]},
                                   {"expected_failures", tally["xfail"]},
                                   {"unexpected_passes", tally["xpass"]}})
    set(key, std::to_string(count));

  // The engine's own failure stands, but for an XPASS: it cannot see the warning that a row expects.
  if (has("state") || (failed() && !verdict().failedByPassing())) return;
  const auto first = std::ranges::find(verdicts, "fail", &Verdict::result);
  if (first != verdicts.end()) {
    error = 0;
    setVerdict({.result = "fail", .reason = first->name + ": " + first->reason, .code = first->code});
  } else if (failed() && !ktap.contains("\nBail out!")) {
    setVerdict({.result = "pass"});
  }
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
  Strings diagnostics, evidence;
  for (const std::string& indented : split(ktap, '\n')) {
    const std::string_view line = trimmed(indented);
    if (line.starts_with(ktap::kEvidence)) {
      evidence.emplace_back(line.substr(ktap::kEvidence.size()));
    } else if (line.starts_with("# ")) {
      diagnostics.emplace_back(line.substr(2));
    } else {
      if (line.starts_with("ok ") || line.starts_with("not ok ")) {
        verdicts.push_back(parseVerdict(line, diagnostics));
        verdicts.back().evidence = evidence;
      }
      diagnostics = evidence = {};
    }
  }
  return verdicts;
}

std::string Report::text() const {
  std::string text;
  for (const auto& [key, value] : values) text += fmt::format("{}={}\n", key, value);
  return text + ktap;
}

}  // namespace krping::tool
