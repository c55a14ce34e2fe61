// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/rung_text.hpp"

#include <algorithm>

#include "tools/krping/suites/cause.hpp"
#include "tools/krping/suites/itinerary.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr const char* kIndent = "          ";

std::string recoveryOf(const Case& one) {
  const auto time = [&](const char* key) { return timeText(static_cast<double>(one.figure(key))); };
  const u64 times = one.figure("iterations");
  if (times == 1) return "recovered in " + time("recover_avg_ns");
  return fmt::format("recovered {} times, in {} on average and {} at most", times, time("recover_avg_ns"),
                     time("recover_max_ns"));
}

// Those that provoke errors move them on any device.
std::string countersOf(const Rung& rung, const std::vector<Case>& cases) {
  Counters moved;
  for (const Case& one : cases)
    if (one.result == "fail" ||
        (casesOf(rung.name) == nullptr && rung.name != "fr" && rung.name != "recover"))
      for (const auto& [key, count] : one.counters) moved[key] += count;
  return moved.empty() ? "" : fmt::format("{}Counters that moved: {}\n", kIndent, countersText(moved));
}

}  // namespace

std::string describeRung(const Rung& rung, const std::vector<Case>& cases) {
  const Tally tally(cases);
  Strings details;
  for (const Case& one : cases)
    if (rung.measures && one.result == "pass" &&
        one.at == (one.headline == "bytes_per_sec" ? cases.back() : cases.front()).at)
      details.push_back(fmt::format(
          "{} {}", one.name, fullFigureText(one.headline, static_cast<double>(one.figure(one.headline)))));
  if (tally["skip"] == cases.size())
    details = {cases[0].reason};
  else if (tally["pass"] != cases.size())
    details = {tally.text()};
  else if (details.empty())
    details = {fmt::format("{0} of {0} passed", cases.size())};

  std::string text =
      fmt::format("{} {:<10} {}\n", coloured(tally.result(), fmt::format("{:<7}", tally.result())), rung.name,
                  join(details, "; "));
  for (const Case& one : cases) {
    if (one.figures.contains("recover_avg_ns"))
      text += fmt::format("{}{}: {}\n", kIndent, one.name, recoveryOf(one));
    if (!one.expected.empty()) text += fmt::format("{}{}: {}\n", kIndent, one.name, one.reason);
  }
  const auto skipped = std::ranges::find(cases, "skip", &Case::result);
  if (skipped != cases.end() && tally["skip"] != cases.size() && !skipped->isConformanceCase())
    text += fmt::format("{}{}: skipped: {}\n", kIndent, skipped->name, skipped->reason);
  text += causesText(cases, kIndent) + countersOf(rung, cases);

  const auto failed = std::ranges::find(cases, "fail", &Case::result);
  if (failed == cases.end()) return text;
  for (const std::string& line : failed->evidence) text += fmt::format("{}| {}\n", kIndent, line);
  return text + fmt::format("{0}Look at: {1}\n{0}Reproduce: {2}\n", kIndent, failed->hint, failed->reproduce);
}

}  // namespace krping::tool
