// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/plot.hpp"

#include <algorithm>
#include <span>

#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Okabe and Ito's, which the colour-blind can tell apart.
constexpr const char* kColours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                    "#e69f00", "#56b4e9", "#000000"};
constexpr size_t kMostCurves = 2 * std::size(kColours);

const char* colourOf(size_t curve) { return kColours[curve % std::size(kColours)]; }
bool isDashed(size_t curve) { return curve >= std::size(kColours); }

std::string categoryAxis(const Strings& categories) {
  constexpr size_t kLongestLabel = 24;
  const auto harmful = [](unsigned char byte) {
    return std::isalnum(byte) == 0 && !std::string_view("+-.:_").contains(static_cast<char>(byte));
  };
  Strings tics;
  for (const std::string& category : categories) {
    std::string label = category.substr(0, kLongestLabel);
    std::ranges::replace_if(label, harmful, '?');
    tics.push_back(fmt::format("'{}' {}", label, tics.size()));
  }
  return fmt::format("set xrange [-0.5:{}.5]\nset xtics {}({})\n", categories.size() - 1,
                     categories.size() > 4 ? "rotate by -30 " : "", join(tics, ", "));
}

// A logarithmic axis needs a range above zero, and wider than a point.
std::string rangesOf(const Chart& chart, std::span<const Curve> curves) {
  std::vector<double> xs, ys;
  for (const Curve& curve : curves) {
    for (const Curve::Point& point : curve.points) {
      xs.push_back(std::max(point.x, 1e-3));
      ys.insert(ys.end(), {std::max(point.least, 1e-3), std::max(point.most, 1e-3)});
    }
  }
  const std::string x =
      fmt::format("set xrange [{}:{}]\n", std::ranges::min(xs) / 1.3, std::ranges::max(xs) * 1.3);
  if (chart.style == Chart::kCumulative) {
    // Only powers of the base get a number, so there must be room for two of them.
    const double span = std::ranges::max(xs) / std::ranges::min(xs);
    const char* scale = span < 10 ? "" : span < 100 ? "set logscale x 2\n" : "set logscale x 10\n";
    return x + scale + "set yrange [0:101]\n";
  }
  const std::string fromZero = fmt::format("set yrange [0:{}]\n", std::ranges::max(ys) * 1.1);
  const std::string y = std::ranges::max(ys) < 30 * std::ranges::min(ys) ? fromZero : "set logscale y\n";
  if (chart.style == Chart::kAgainstCategories) return categoryAxis(chart.categories) + fromZero;
  if (chart.style == Chart::kAgainstPowersOfTwo) return x + "set logscale x 2\nset format x '%.0b%B'\n" + y;
  if (chart.style == Chart::kAgainstLogarithm && std::ranges::max(xs) >= 100 * std::ranges::min(xs))
    return x + "set logscale x 10\nset format x '%.0s%c'\n" + y;
  return fmt::format("set xrange [0:{}]\n", std::max(std::ranges::max(xs) * 1.05, 1.0)) + y;
}

std::string scriptFor(const Chart& chart, std::span<const Curve> curves) {
  std::string script = fmt::format(
      "set terminal svg size 480,320 dynamic noenhanced font 'sans-serif,14'\n"
      "unset key\nset grid lc rgb '#cccccc'\nset border 3 lc rgb '#555555'\nset tics nomirror\nset bars 0.5\n"
      "set xlabel '{}'\nset ylabel '{}'\n{}",
      chart.xLabel, chart.yLabel, rangesOf(chart, curves));
  // The bars of one category stand side by side.
  const bool bars = chart.style == Chart::kAgainstCategories;
  const double width = bars ? 0.8 / static_cast<double>(curves.size()) : 0;
  Strings plots;
  for (size_t i = 0; i < curves.size(); ++i) {
    script += fmt::format("$curve{} << END\n", i);
    const double shift = width * (static_cast<double>(i) - static_cast<double>(curves.size() - 1) / 2);
    for (const Curve::Point& point : curves[i].points)
      script += fmt::format("{} {} {} {}\n", point.x + shift, point.y, point.least, point.most);
    script += "END\n";
    const std::string pen = fmt::format("lc rgb '{}' dt {}", colourOf(i), isDashed(i) ? 2 : 1);
    if (bars)
      plots.push_back(fmt::format("$curve{} using 1:2:({}) with boxes fs solid {} {}", i, 0.9 * width,
                                  isDashed(i) ? 0.15 : 0.5, pen));
    else
      plots.push_back(fmt::format("$curve{} using 1:2 with {} lw 2 {}", i,
                                  chart.style == Chart::kCumulative ? "steps" : "lines", pen));
    if (chart.style != Chart::kCumulative)
      plots.push_back(fmt::format("$curve{} with yerrorbars pt 7 ps 0.5 {}", i, pen));
  }
  return script + "plot " + join(plots, ", ") + '\n';
}

}  // namespace

std::string draw(const Chart& chart) {
  if (chart.curves.empty()) return {};
  const auto curves = std::span(chart.curves).first(std::min(chart.curves.size(), kMostCurves));
  const std::string svg = filter({"gnuplot", "--default-settings"}, scriptFor(chart, curves));
  if (!svg.contains("<svg")) throw Trouble("gnuplot drew nothing: does it have the svg terminal?");

  std::string figure = fmt::format("<figure><h3>{}</h3>\n{}<figcaption>", xmlEscaped(chart.title),
                                   svg.substr(svg.find("<svg")));
  for (size_t i = 0; i < curves.size(); ++i)
    figure += fmt::format("<span><i style=\"border-top: 3px {} {}\"></i>{}</span>\n",
                          isDashed(i) ? "dashed" : "solid", colourOf(i), xmlEscaped(curves[i].name));
  if (curves.size() < chart.curves.size())
    figure += fmt::format("<span>and {} more, not drawn</span>", chart.curves.size() - curves.size());
  return figure + "</figcaption></figure>\n";
}

}  // namespace krping::tool
