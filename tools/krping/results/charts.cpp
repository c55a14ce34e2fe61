// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/charts.hpp"

#include <algorithm>
#include <set>

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/results/plot.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

struct Quantity {
  const char* title;
  const char* key;
  double divisor;
  const char* label;
  const char* peers = "";  // how the curve of the key with peer_ before it is named
  bool onlyAsHeadline = true;
};

std::string curveName(std::span<const Results> files, const Results& results, const Case& one,
                      const std::string& more) {
  const std::string name = (one.device.empty() ? "" : one.device + ' ') + one.series + more;
  return files.size() > 1 ? fmt::format("{} ({})", name, results.file) : name;
}

// A value that is no amount has its place among the chart's categories.
double placeOf(const Case& one, Chart& chart) {
  if (chart.style != Chart::kAgainstCategories) return static_cast<double>(one.at);
  const std::string label = one.label.empty() ? std::to_string(one.at) : one.label;
  if (std::ranges::count(chart.categories, label) == 0) chart.categories.push_back(label);
  return static_cast<double>(std::ranges::find(chart.categories, label) - chart.categories.begin());
}

void addPoint(Chart& chart, const std::string& name, const Case& one, const std::string& key,
              double divisor) {
  if (!one.figures.contains(key)) return;
  auto curve = std::ranges::find(chart.curves, name, &Curve::name);
  if (curve == chart.curves.end()) curve = chart.curves.insert(curve, {name});
  const auto [least, most] = std::ranges::minmax(one.figures.at(key));
  const auto scaled = [&](u64 value) { return static_cast<double>(value) / divisor; };
  curve->points.push_back({placeOf(one, chart), scaled(one.figure(key)), scaled(least), scaled(most)});
}

Chart::Style styleFor(std::span<const Results> files, const Option& axis) {
  const auto any = [&](auto holds) {
    return std::ranges::any_of(files, [&](const Results& results) {
      return std::ranges::any_of(results.cases,
                                 [&](const Case& one) { return one.axis == axis.name && holds(one); });
    });
  };
  if (any([](const Case& one) { return !one.label.empty(); })) return Chart::kAgainstCategories;
  const bool doubles =
      axis.kind == Kind::bytes || axis.setting() == Setting::txdepth || axis.setting() == Setting::qps;
  if (any([](const Case& one) { return one.at == 0; })) return Chart::kAgainstLinear;
  return doubles ? Chart::kAgainstPowersOfTwo : Chart::kAgainstLogarithm;
}

const char* axisLabel(const Option& axis) {
  switch (axis.setting()) {
    case Setting::txdepth: return "send queue depth";
    case Setting::qps: return "queue pairs";
    default: return axis.kind == Kind::bytes ? "bytes" : axis.kind == Kind::time ? "nanoseconds" : axis.name;
  }
}

Chart chartOf(std::span<const Results> files, const Option& axis, const Quantity& quantity) {
  Chart chart{fmt::format("{} against {}", quantity.title, axis.name), axisLabel(axis), quantity.label,
              styleFor(files, axis)};
  for (const Results& results : files) {
    for (const Case& one : results.cases) {
      if (one.axis != axis.name || (quantity.onlyAsHeadline && one.headline != quantity.key)) continue;
      addPoint(chart, curveName(files, results, one, ""), one, quantity.key, quantity.divisor);
      addPoint(chart, curveName(files, results, one, quantity.peers), one,
               std::string("peer_") + quantity.key, quantity.divisor);
    }
  }
  for (Curve& curve : chart.curves) std::ranges::sort(curve.points, {}, &Curve::Point::x);
  return chart;
}

// Of the first point of each series: all of them would be a thicket.
std::vector<Curve> distributionsOf(std::span<const Results> files) {
  std::vector<Curve> curves;
  for (const Results& results : files) {
    std::set<std::string> drawn;
    for (const Case& one : results.cases) {
      double total = 0;
      for (const Bucket& bucket : one.histogram) total += static_cast<double>(bucket.count);
      if (total == 0 || timesQueueing(glanceAt(one.command)) || !drawn.insert(one.device + one.series).second)
        continue;
      Curve& curve = curves.emplace_back(
          curveName(files, results, one,
                    fmt::format(",{}={}", one.axis, one.label.empty() ? std::to_string(one.at) : one.label)));
      curve.points.push_back({static_cast<double>(one.histogram[0].nanoseconds) / 1e3});
      for (const Bucket& bucket : one.histogram)
        curve.points.push_back({static_cast<double>(bucket.nanoseconds) / 1e3,
                                curve.points.back().y + 100 * static_cast<double>(bucket.count) / total});
    }
  }
  return curves;
}

}  // namespace

std::string drawCharts(std::span<const Results> files) {
  const Quantity quantities[] = {
      {"Latency", "lat_p50_ns", 1e3, "p50, microseconds"},
      {"Bandwidth", "bytes_per_sec", gigabitsLead() ? 1e9 / 8 : 1e6, gigabitsLead() ? "Gb/s" : "MB/s",
       ", the other direction"},
      {"Rate", "ops_per_sec", 1e3, "thousands a second", ", the other direction"},
      {"CPU time", "cpu_ns_per_op", 1e3, "microseconds for each operation", ", at the peer", false}};
  std::string html;
  for (const Option& axis : options())
    for (const Quantity& quantity : quantities) html += draw(chartOf(files, axis, quantity));
  return html + draw({"Latency distribution", "microseconds", "percent at or below", Chart::kCumulative,
                      distributionsOf(files)});
}

}  // namespace krping::tool
