// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/tally.hpp"

namespace krping::tool {

const char* Tally::result() const {
  for (const char* result : {"fail", "stopped"})
    if (counts_.contains(result)) return result;
  return counts_.size() > counts_.count("skip") ? "pass" : "skip";
}

std::string Tally::text() const {
  const Tally& self = *this;
  std::string text =
      fmt::format("{} passed, {} failed, {} skipped", self["pass"], self["fail"], self["skip"]);
  for (const auto& [outcome, word] :
       {std::pair{"xfail", "XFAIL"}, {"xpass", "XPASS"}, {"stopped", "stopped"}})
    if (self[outcome] != 0) text += fmt::format(", {} {}", self[outcome], word);
  return text;
}

}  // namespace krping::tool
