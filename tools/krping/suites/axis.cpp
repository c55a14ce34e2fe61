// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/axis.hpp"

#include <set>

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {

std::vector<u64> parseAxis(const Option& option, const std::string& typed) {
  std::set<u64> values;
  for (const std::string& item : split(typed, ',')) {
    const size_t dots = item.find("..");
    const u64 first = parseValue(option, item.substr(0, dots));
    const u64 last = dots == std::string::npos ? first : parseValue(option, item.substr(dots + 2));
    if (last < first)
      throw UsageError("a range of {} goes upwards, and '{}' does not", option.name, printable(item));
    for (u64 value = first; value < last; value *= 2) values.insert(value);
    values.insert(last);
  }
  if (values.empty()) throw UsageError("the sweep has no value of {}", option.name);
  return {values.begin(), values.end()};
}

}  // namespace krping::tool
