// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/symptom.hpp"

#include <algorithm>

#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Which end notices a fault first, and what the other then says, is a race.
std::string_view causeIn(std::string_view symptom) {
  for (const std::string_view relay : {"the server: ", "the server reports: ", "the client reports: "})
    if (symptom.starts_with(relay)) symptom.remove_prefix(relay.size());
  return symptom.substr(0, symptom.find("; the server: "));
}

// An offset, a key, a count, a time, an address or a port.
bool isNumber(std::string_view word) { return word.find_first_of("0123456789") != std::string_view::npos; }

bool isNumberOrOperation(std::string_view word) {
  return isNumber(word) || (word.size() > 1 && std::ranges::all_of(word, [](unsigned char letter) {
                              return std::isupper(letter) != 0 || letter == '_';
                            }));
}

std::string without(bool (*varies)(std::string_view word), std::string_view text) {
  const auto inWord = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view(".:-_").contains(static_cast<char>(letter));
  };
  std::string kept;
  while (!text.empty()) {
    const std::string_view word(text.begin(),
                                std::max(std::ranges::find_if_not(text, inWord), text.begin() + 1));
    kept += varies(word) ? "#" : word;
    text.remove_prefix(word.size());
  }
  return kept;
}

}  // namespace

// The first release had no codes, and other words.
bool showsNewSymptom(const Case& old, const Case& now) {
  if (old.code.empty() && now.code.empty())
    return without(isNumber, causeIn(old.wording())) != without(isNumber, causeIn(now.wording()));
  const Strings known = split(old.code, '+');
  return !known.empty() && std::ranges::any_of(split(now.code, '+'), [&](const std::string& code) {
    return std::ranges::count(known, code) == 0;
  });
}

// A reason says what was being done, and after its last colon what went wrong.
std::string likenessOf(const Case& failure) {
  const std::string_view reason = causeIn(failure.reason);
  const size_t colon = reason.rfind(": ");
  return failure.code + ' ' +
         without(isNumberOrOperation, colon == std::string_view::npos ? reason : reason.substr(colon + 2));
}

}  // namespace krping::tool
