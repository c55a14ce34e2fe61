// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An option that a sweep varies, and its values.
#pragma once

#include "krping/command/option.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

struct Axis {
  struct Value {
    std::string text;  // as a command takes it
    u64 amount = 0;    // or its place in the list, if the values are no amounts
  };

  std::string optionFor(const Value& value) const { return fmt::format("{}={}", option->name, value.text); }

  const Option* option;
  bool hasAmounts;
  std::vector<Value> values;
};

// These throw a UsageError. "64,1k..4k" is 64, 1024, 2048 and 4096; "write,read" is those two.
Axis parseAxis(const Option& option, const std::string& typed);
// "OPTION=LIST"; or "OPTION", for all that a keyword or a flag can be.
Axis parseAxis(const std::string& typed);
// Checks them against the other options, supplies the default, and puts first the one to draw along.
void settleAxes(std::vector<Axis>& axes, const Config& given);

}  // namespace krping::tool
