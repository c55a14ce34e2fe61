// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/symptom.hpp"

#include <algorithm>

namespace krping::tool {
namespace {

// Which end notices a fault first, and what the other then says, is a race.
std::string_view causeIn(std::string_view symptom) {
  for (const std::string_view relay : {"the server: ", "the server reports: ", "the client reports: "})
    if (symptom.starts_with(relay)) symptom.remove_prefix(relay.size());
  return symptom.substr(0, symptom.find("; the server: "));
}

// A word with a digit is an offset, a key, a count, a time, an address or a port.
std::string withoutNumbers(std::string_view text) {
  const auto inWord = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == ':' || letter == '-';
  };
  std::string kept;
  while (!text.empty()) {
    const std::string_view word(text.begin(),
                                std::max(std::ranges::find_if_not(text, inWord), text.begin() + 1));
    kept += word.find_first_of("0123456789") == std::string_view::npos ? word : "#";
    text.remove_prefix(word.size());
  }
  return kept;
}

}  // namespace

const std::string& symptomOf(const Case& one) { return one.result == "fail" ? one.reason : one.symptom; }

bool sameSymptom(std::string_view one, std::string_view other) {
  return withoutNumbers(causeIn(one)) == withoutNumbers(causeIn(other));
}

}  // namespace krping::tool
