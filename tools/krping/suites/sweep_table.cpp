// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/sweep_table.hpp"

#include <algorithm>

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {

SweepTable::SweepTable(std::span<const Config> points, bool variesThePath)
    : columns_{{"iterations", "iterations"}}, variesThePath_(variesThePath) {
  const auto add = [&](std::initializer_list<Column> more) { columns_.insert(columns_.end(), more); };
  const auto any = [&](auto holds) { return std::ranges::any_of(points, holds); };
  const Column megabytes{"MB/s", "bytes_per_sec", 1e6, 2}, gigabits{"Gb/s", "bytes_per_sec", 1e9 / 8, 3};
  const Column& leading = gigabitsLead() ? gigabits : megabytes;
  const Headline headline = workloadOf(points.front()).headline;

  if (headline == Headline::bandwidth || headline == Headline::rate) {
    add({leading, gigabitsLead() ? megabytes : gigabits, {"kop/s", "ops_per_sec", 1e3, 3}});
    if (any([](const Config& point) { return point.duplex; }))
      add({{gigabitsLead() ? "peer[Gb/s]" : "peer[MB/s]", "peer_bytes_per_sec", leading.divisor,
            leading.decimals},
           {gigabitsLead() ? "sum[Gb/s]" : "sum[MB/s]", "peer_bytes_per_sec", leading.divisor,
            leading.decimals, "bytes_per_sec"}});
    if (any([](const Config& point) { return point.rate != 0; }))
      add({{"p50[us]", "lat_p50_ns", 1e3, 2}, {"p99[us]", "lat_p99_ns", 1e3, 2}});
  } else {
    add({{"min[us]", "lat_min_ns", 1e3, 2},
         {"avg[us]", "lat_avg_ns", 1e3, 2},
         {"p50[us]", "lat_p50_ns", 1e3, 2},
         {"p99[us]", "lat_p99_ns", 1e3, 2},
         {"max[us]", "lat_max_ns", 1e3, 2}});
  }
  if (any([](const Config& point) { return point.transport == Transport::ud; })) add({{"lost", "lost_msgs"}});
  add({{"cpu[ns]", "cpu_ns_per_op"}, {"peer[ns]", "peer_cpu_ns_per_op"}});
}

std::string SweepTable::heading(const Results& results, const Case& first) const {
  std::string text =
      fmt::format("# {} to {}, from {}\n{:>12}", first.series, results.server["addr"],
                  variesThePath_ ? results.client["host"] : results.client.summary(), first.axis);
  for (const Column& column : columns_) text += fmt::format(" {:>10}", column.title);
  return text + "  spread\n";
}

std::string SweepTable::row(const Case& point) const {
  const bool isTime = findOption(point.axis)->kind == Kind::time;
  std::string text =
      fmt::format("{:>12}", point.label.empty() && !isTime ? std::to_string(point.at)
                                                           : point.name.substr(point.axis.size() + 1));
  const std::string verdict =
      point.result == "pass" && point.reason.empty()
          ? ""
          : fmt::format("  {}: {}", coloured(point.result, point.result), point.reason);
  if (point.result != "pass" && point.figures.empty()) return text + verdict + '\n';

  const bool queueing = timesQueueing(glanceAt(point.command));
  for (const Column& column : columns_) {
    const bool known =
        point.figures.contains(column.key) && !(queueing && std::string_view(column.key).starts_with("lat_"));
    const double value =
        static_cast<double>(point.figure(column.key) + point.figure(column.plus)) / column.divisor;
    text += known ? fmt::format(" {:>10.{}f}", value, column.decimals) : fmt::format(" {:>10}", "-");
  }
  if (point.figure(point.headline) != 0 && point.figures.at(point.headline).size() > 1) {
    const auto [least, most] = std::ranges::minmax(point.figures.at(point.headline));
    text += fmt::format(" {:>6.0f}%", 100 * static_cast<double>(most - least) /
                                          static_cast<double>(point.figure(point.headline)));
  }
  return text + verdict + '\n';
}

}  // namespace krping::tool
