// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A finished run, for a person.
#include <algorithm>
#include <cmath>

#include "tools/krping/cli/watcher.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/suites/cause.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Rows of equal ratio, since latencies have long tails.
std::string drawn(const Histogram& histogram) {
  constexpr size_t kRows = 10;
  constexpr double kWidth = 40;
  if (histogram.empty()) return {};
  const double least = std::max(static_cast<double>(histogram.front().nanoseconds), 1.0);
  const double span = std::log(std::max(static_cast<double>(histogram.back().nanoseconds), least) / least);
  const size_t rows = std::min(kRows, histogram.size());
  const double step = rows > 1 ? span / static_cast<double>(rows - 1) : 1;

  std::vector<u64> counts(rows);
  for (const Bucket& bucket : histogram) {
    const double row =
        std::ceil(std::log(std::max(static_cast<double>(bucket.nanoseconds), least) / least) / step - 1e-9);
    counts[std::min(static_cast<size_t>(std::max(0.0, row)), rows - 1)] += bucket.count;
  }
  const double most = std::max(static_cast<double>(std::ranges::max(counts)), 1.0);
  std::string text;
  for (size_t row = 0; row < rows; ++row) {
    const std::string bar(static_cast<size_t>(std::ceil(kWidth * static_cast<double>(counts[row]) / most)),
                          '#');
    text += fmt::format("  <= {:>7} |{:<40}| {}\n",
                        timeText(least * std::exp(step * static_cast<double>(row))), bar, counts[row]);
  }
  return text;
}

std::string latencies(const Report& report) {
  const auto microseconds = [&](std::initializer_list<const char*> keys) {
    Strings values;
    for (const char* key : keys) values.push_back(fmt::format("{:.3f}", report.real(key) / 1000));
    return join(values, "/");
  };
  const bool roundTrip = isHeadedBy(report["test"], Headline::roundTrip);
  const bool queueing = report["test"] == "bw" && report.number("rate") == 0;
  return fmt::format("{0} p50/p99/p99.9 = {1} us\n{0} min/avg/max = {2} us\n",
                     roundTrip  ? "rtt"
                     : queueing ? "time in the queue"
                                : "latency",
                     microseconds({"lat_p50_ns", "lat_p99_ns", "lat_p999_ns"}),
                     microseconds({"lat_min_ns", "lat_avg_ns", "lat_max_ns"}));
}

// An older module's report has no op, but its client's command does.
std::string shapeOf(const Report& report) {
  if (report["test"] != "bw") return {};
  const Config config = glanceAt(report["command"]);
  Strings parts;
  if (report.has("op") || config.role == Role::client)
    parts.push_back("op " + (report.has("op") ? report["op"] : valueIn(config, optionFor(Setting::op))));
  parts.push_back("size " + report["size"]);
  parts.push_back("depth " + report["txdepth"]);
  parts.push_back(fmt::format("{} QP{}", report["qps"], report.number("qps") == 1 ? "" : "s"));
  if (report.has("transport") && report["transport"] != "rc")
    parts.push_back("transport " + report["transport"]);
  if (config.duplex || report.has("peer_bytes_per_sec")) parts.emplace_back("duplex");
  if (report.number("rate") != 0) parts.push_back("paced at " + rateText(report.real("rate")));
  return join(parts, ", ") + '\n';
}

std::string directions(const Report& report) {
  if (!report.has("peer_bytes_per_sec")) return {};
  const auto row = [](const char* name, double operations, double bytes) {
    return Strings{name, rateText(operations), bothBandwidthsText(bytes)};
  };
  const double operations = report.real("ops_per_sec"), peersOperations = report.real("peer_ops_per_sec");
  const double bytes = report.real("bytes_per_sec"), peersBytes = report.real("peer_bytes_per_sec");
  return aligned({row("  this end", operations, bytes), row("  the peer", peersOperations, peersBytes),
                  row("  the sum", operations + peersOperations, bytes + peersBytes)});
}

std::string costs(const Report& report) {
  std::string text;
  if (report.has("lost_msgs")) text += fmt::format("messages lost: {}\n", report["lost_msgs"]);
  Strings ends;
  if (report.has("cpu_ns_per_op")) ends.push_back(timeText(report.real("cpu_ns_per_op")) + " here");
  if (report.has("peer_cpu_ns_per_op"))
    ends.push_back(timeText(report.real("peer_cpu_ns_per_op")) + " at the peer");
  if (!ends.empty()) text += fmt::format("CPU time for each operation: {}\n", join(ends, ", "));
  return text;
}

std::string amounts(const Report& report) {
  Strings parts{
      fmt::format("{} iterations in {}", report.number("iterations"), timeText(report.real("elapsed_ns")))};
  if (report.has("ops_per_sec")) parts.push_back(rateText(report.real("ops_per_sec")));
  if (report.has("bytes_per_sec")) parts.push_back(bothBandwidthsText(report.real("bytes_per_sec")));
  if (report.has("clock")) parts.push_back(report["clock"] + " clock");
  return join(parts, ", ") + '\n';
}

// A device that was named may have led to no address.
std::string placeOf(const Report& report) {
  const Config config = glanceAt(report["command"]);
  return report["addr"] == "any" && config.given(Setting::device) ? config.device.data() : report["addr"];
}

std::string outcomeOf(const Report& report) {
  Results results;
  recordRun(results, report);
  const Case& whole = results.cases[0];
  const auto cases = std::span(results.cases).subspan(1);
  std::string text = report.ktap.empty() ? "" : Tally(cases).text() + '\n';
  if (Tally(cases)["fail"] != 0) {
    results.cases[0].name = "the run";
    return text + causesText(results.cases, "");
  }
  if (whole.expected == "xfail") return text + fmt::format("{}: {}\n", whole.reason, whole.seen());
  if (report.has("reason"))
    text += report["reason"] + (whole.code.empty() ? "" : " [" + whole.code + "]") + '\n';
  if (report.has("server_reason")) text += fmt::format("the server: {}\n", report["server_reason"]);
  return text;
}

}  // namespace

std::string summaryOf(const Report& report, bool withHistogram) {
  const std::string result = coloured(report["result"], report["result"]);
  std::string via = report.has("device") ? " via " + report["device"] : "";
  if (report.has("peer_device")) via += " to " + report["peer_device"];
  std::string text = report.ktap;
  if (!report.has("test"))
    text += fmt::format("--- {} ---\n", result);
  else
    text += fmt::format("--- {} {}{}{}: {} ---\n", placeOf(report), report["test"],
                        report["role"] == "server" ? " server" : "", via, result);
  text += outcomeOf(report);
  if (report.failed() && report.has("device")) text += fmt::format("command: {}\n", report["command"]);
  for (const std::string& line : report.verdict().evidence) text += line + '\n';
  if (const Counters moved = report.counters(); !moved.empty())
    text += fmt::format("counters that moved: {}\n", countersText(moved));
  if (report.number("iterations") == 0) return text;
  text += shapeOf(report);
  if (const Conditions conditions = conditionsOf(report); !conditions.empty())
    text += "with " + conditionsText(conditions) + '\n';
  text += amounts(report) + directions(report) + costs(report);
  if (report.has("lat_avg_ns")) text += latencies(report);
  return withHistogram ? text + drawn(report.histogram()) : text;
}

}  // namespace krping::tool
