// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How many cases had each outcome: "pass", "fail", "skip", "stopped", "xfail" or "xpass".
#pragma once

#include <map>

#include "tools/krping/util/common.hpp"

namespace krping::tool {

class Tally {
 public:
  template <class Cases>
  explicit Tally(const Cases& cases) {
    for (const auto& one : cases) ++counts_[one.outcome()];
  }

  size_t operator[](const std::string& outcome) const {
    return counts_.contains(outcome) ? counts_.at(outcome) : 0;
  }
  // Of them all together. A known fault fails nothing.
  const char* result() const;
  // "9 passed, 0 failed, 2 skipped, 1 XFAIL"
  std::string text() const;

 private:
  std::map<std::string, size_t> counts_;
};

}  // namespace krping::tool
