// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Results for CI systems and spreadsheets.
#include <algorithm>

#include "tools/krping/results/results.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

using Group = std::span<const Case>;

// Neither format knows "stopped", and what did not finish must not look like a success.
bool isFailure(const Case& one) { return one.result == "fail" || one.result == "stopped"; }
bool isSkip(const Case& one) { return one.result == "skip"; }

Strings explanationOf(const Case& one) {
  Strings lines{one.result == "fail" ? one.seen() : one.reason};
  lines.insert(lines.end(), one.evidence.begin(), one.evidence.end());
  if (!one.counters.empty()) lines.push_back("Counters that moved: " + countersText(one.counters));
  if (!one.hint.empty()) lines.push_back("Look at: " + one.hint);
  if (!one.reproduce.empty()) lines.push_back("Reproduce: " + one.reproduce);
  return lines;
}

std::string ktapCase(const Case& one, size_t number) {
  std::string text, directive;
  if (isFailure(one))
    for (const std::string& line : explanationOf(one)) text += fmt::format("    # {}\n", printable(line));
  if (!one.symptom.empty()) text += fmt::format("    # {}\n", printable(one.seen()));
  if (isSkip(one)) directive = " # SKIP " + printable(one.reason);
  if (!one.expected.empty()) directive = " # " + printable(one.reason);
  std::string name = printable(one.name);
  std::ranges::replace(name, '#', '_');
  return text + fmt::format("    {} {} {}{}\n", isFailure(one) ? "not ok" : "ok", number, name, directive);
}

std::string junitCase(const Case& one) {
  std::string inside;
  if (isSkip(one)) inside = fmt::format("<skipped message=\"{}\"/>", xmlEscaped(one.reason));
  if (!one.expected.empty())
    inside = fmt::format(R"(<skipped type="{}" message="{}">{}</skipped>)", one.expected,
                         xmlEscaped(one.reason), xmlEscaped(one.seen()));
  if (isFailure(one)) {
    inside = fmt::format("<failure message=\"{}\">", xmlEscaped(one.reason));
    for (const std::string& line : explanationOf(one)) inside += xmlEscaped(line) + '\n';
    inside += "</failure>";
  }
  return fmt::format("    <testcase classname=\"krping.{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                     xmlEscaped(one.fullGroup()), xmlEscaped(one.name), seconds(Duration(one.elapsed)),
                     inside);
}

std::string junitTotals(Group cases) {
  return fmt::format(R"(tests="{}" failures="{}" errors="0")", cases.size(),
                     std::ranges::count_if(cases, isFailure));
}

// JUnit has no outcome for a known fault, and whatever is neither failed nor skipped counts as passed.
// Jenkins's schema allows this count for a suite, but not for the root.
size_t junitSkips(Group cases) {
  const Tally tally(cases);
  return tally["skip"] + tally["xfail"] + tally["xpass"];
}

const Machine& clientOf(const Results& results, const Case& one) {
  const auto found = std::ranges::find(results.devices, one.device, &Machine::portName);
  return found != results.devices.end() ? *found : results.client;
}

// CI systems show nothing but skips as a success.
Results failedIfNothingRan(Results results) {
  const auto skipped = std::ranges::find_if(results.cases, isSkip);
  if (results.result == "skip" && skipped != results.cases.end())
    results.cases.push_back(
        {{"tested_something", "fail", "nothing could be tested: " + skipped->reason}, results.kind});
  return results;
}

}  // namespace

std::string toKtap(const Results& asRun) {
  const Results results = failedIfNothingRan(asRun);
  const std::vector<Group> groups = results.groups();
  std::string text = fmt::format("KTAP version 1\n1..{}\n", groups.size());
  size_t number = 0;
  for (const Group& group : groups) {
    text +=
        fmt::format("    KTAP version 1\n    # Subtest: {}\n    1..{}\n", group[0].fullGroup(), group.size());
    for (size_t i = 0; i < group.size(); ++i) text += ktapCase(group[i], i + 1);
    text += fmt::format("{} {} {}{}\n", std::ranges::any_of(group, isFailure) ? "not ok" : "ok", ++number,
                        group[0].fullGroup(), std::ranges::all_of(group, isSkip) ? " # SKIP" : "");
  }
  // As kselftest ends.
  const Tally tally = results.tally();
  return text + fmt::format("# Totals: pass:{} fail:{} xfail:{} xpass:{} skip:{} error:0\n", tally["pass"],
                            tally["fail"] + tally["stopped"], tally["xfail"], tally["xpass"], tally["skip"]);
}

std::string toJunit(const Results& asRun) {
  const Results results = failedIfNothingRan(asRun);
  std::string text =
      fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"krping {}\" {}>\n",
                  results.kind, junitTotals(results.cases));
  for (const Group& group : results.groups()) {
    text += fmt::format("  <testsuite name=\"{}\" hostname=\"{}\" {} skipped=\"{}\">\n    <properties>\n",
                        xmlEscaped(group[0].fullGroup()), xmlEscaped(results.client["host"]),
                        junitTotals(group), junitSkips(group));
    for (const char* fact : {"device", "driver", "firmware", "kernel"})
      text += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", fact,
                          xmlEscaped(clientOf(results, group[0])[fact]));
    text += "    </properties>\n";
    for (const Case& one : group) text += junitCase(one);
    text += "  </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

std::string toCsv(const Results& results) {
  Strings figures = {"iterations", "ops_per_sec", "bytes_per_sec", "lat_min_ns", "lat_avg_ns",
                     "lat_p50_ns", "lat_p99_ns",  "lat_p999_ns",   "lat_max_ns"};
  for (const char* key :
       {"cpu_ns_per_op", "peer_cpu_ns_per_op", "peer_ops_per_sec", "peer_bytes_per_sec", "lost_msgs"})
    if (std::ranges::any_of(results.cases, [&](const Case& one) { return one.figures.contains(key); }))
      figures.emplace_back(key);
  const std::string& axis = results.cases.at(0).axis;
  std::string text = fmt::format("test,device,{},result,{},reason\n",
                                 axis == "device" ? "device_option" : axis, join(figures, ","));
  for (const Case& one : results.cases) {
    const auto own = one.conditions.find("device");
    Strings row{csvCell(one.series),
                csvCell(own != one.conditions.end() ? own->second : results.client["device"]),
                one.label.empty() ? std::to_string(one.at) : csvCell(one.label), one.result};
    for (const std::string& key : figures)
      row.push_back(one.figures.contains(key) ? std::to_string(one.figure(key)) : "");
    row.push_back(csvCell(one.reason));
    text += join(row, ",") + '\n';
  }
  return text;
}

}  // namespace krping::tool
