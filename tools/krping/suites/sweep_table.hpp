// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A sweep's results, for a person.
#pragma once

#include "krping/command/config.hpp"
#include "tools/krping/results/results.hpp"

namespace krping::tool {

class SweepTable {
 public:
  // The columns suit all of these commands.
  SweepTable(std::span<const Config> points, bool variesThePath);

  std::string heading(const Results& results, const Case& first) const;
  std::string row(const Case& point) const;

 private:
  struct Column {
    const char* title;
    const char* key;
    double divisor = 1;
    int decimals = 0;
    const char* plus = "";  // a second key, whose figure is added
  };

  std::vector<Column> columns_;
  bool variesThePath_;
};

}  // namespace krping::tool
