// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Charts for the report page, drawn by gnuplot.
#pragma once

#include "tools/krping/util/common.hpp"

namespace krping::tool {

struct Curve {
  struct Point {
    double x, y, least, most;
  };

  std::string name;
  std::vector<Point> points;
};

struct Chart {
  enum Style { kAgainstPowersOfTwo, kAgainstLogarithm, kAgainstLinear, kAgainstCategories, kCumulative };

  std::string title;
  // Literals, because gnuplot runs what it finds in backquotes. Of what files say it gets only the
  // categories, made harmless.
  const char* xLabel;
  const char* yLabel;
  Style style;
  std::vector<Curve> curves;
  Strings categories;  // at 0, 1 and so on
};

// A <figure>; nothing for a chart without curves.
std::string draw(const Chart& chart);

}  // namespace krping::tool
