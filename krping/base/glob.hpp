// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Names as people type them: letter case aside, and with '-' for '_'.
#pragma once

#include <string_view>

namespace krping {

constexpr char folded(char letter) {
  if (letter == '-') return '_';
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool sameWord(std::string_view typed, std::string_view word);

// A glob of * and ?, which may stop short at a dot or a slash: "keys" is "keys.*".
bool matchesGlob(std::string_view glob, std::string_view name);
// Takes the first item off a list that + joins.
std::string_view takeItem(std::string_view& list);
bool matchesAny(std::string_view globs, std::string_view name);

// What `only` and `skip` leave.
struct Selection {
  bool chooses(std::string_view name) const {
    return (only.empty() || matchesAny(only, name)) && !matchesAny(skip, name);
  }
  // With no glob that could have stood for another.
  bool names(std::string_view name) const;

  std::string_view only;
  std::string_view skip;
};

}  // namespace krping
