// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping status`.
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr const char* kStatusFile = "/proc/krping_status";
constexpr Duration kRatePeriod = 500ms;

std::vector<Report> liveRuns() {
  std::vector<Report> runs;
  for (std::string& line : split(readFile(kStatusFile, size_t{16} * kMiB), '\n')) {
    const size_t lastKey = std::min(line.find(" device="), line.size() - 1);
    std::ranges::replace(line.begin(), line.begin() + static_cast<std::ptrdiff_t>(lastKey) + 1, ' ', '\n');
    runs.push_back(Report::parse(line));
  }
  return runs;
}

// Over a short while, since an average would hide that a run has stalled.
std::vector<Report> withRates(const std::vector<Report>& earlier) {
  if (std::ranges::none_of(earlier, [](const Report& run) { return run.has("iterations"); })) return earlier;
  const auto start = Clock::now();
  std::this_thread::sleep_for(kRatePeriod);
  std::vector<Report> runs = liveRuns();
  const double span = seconds(Clock::now() - start);
  for (Report& run : runs) {
    const auto before =
        std::ranges::find(earlier, run["run_id"], [](const Report& old) { return old["run_id"]; });
    if (before == earlier.end() || run.number("iterations") == 0) continue;
    for (const auto& [total, rate] : {std::pair{"iterations", "ops_per_sec"}, {"bytes", "bytes_per_sec"}})
      run.set(rate, fmt::format("{:.0f}", std::max(run.real(total) - before->real(total), 0.0) / span));
  }
  return runs;
}

std::string rateOf(const Report& run) {
  if (!run.has("ops_per_sec")) return "-";
  return rateText(run.real("ops_per_sec")) +
         (run.number("bytes") != 0 ? ", " + byteRateText(run.real("bytes_per_sec")) : "");
}

}  // namespace

int listRuns(const Invocation& invocation) {
  const bool loaded = access("/proc/krping", F_OK) == 0;
  if (loaded && access(kStatusFile, F_OK) != 0)
    throw Trouble("the module is older than this program: see /proc/krping");
  const std::vector<Report> runs = loaded ? withRates(liveRuns()) : std::vector<Report>();

  std::vector<Strings> rows{{"RUN", "STATE", "TEST", "ROLE", "DEVICE", "PEER", "PORT", "ITERATIONS", "RATE"}};
  for (const Report& run : runs) {
    Strings& row = rows.emplace_back();
    for (const char* key : {"run_id", "state", "test", "role", "device", "peer", "port", "iterations"})
      row.push_back(run.has(key) ? run[key] : "-");
    row.push_back(rateOf(run));
  }
  if (invocation.format == "json")
    say(toJson(runs));
  else
    say(!runs.empty() ? aligned(rows) : loaded ? "No runs\n" : "No runs: the module is not loaded\n");
  return kExitPass;
}

}  // namespace krping::tool
