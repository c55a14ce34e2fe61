// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/glob.hpp"

#include <algorithm>

namespace krping {

bool sameWord(std::string_view typed, std::string_view word) {
  return !word.empty() && std::ranges::equal(typed, word, {}, folded, folded);
}

bool matchesGlob(std::string_view glob, std::string_view name) {
  size_t at = 0;
  size_t afterStar = 0;
  size_t starEnd = 0;
  for (size_t index = 0; index < name.size();) {
    if (at == glob.size() && (name[index] == '.' || name[index] == '/')) return true;
    if (at < glob.size() && glob[at] == '*') {
      afterStar = ++at;
      starEnd = index;
    } else if (at < glob.size() && (glob[at] == '?' || folded(glob[at]) == folded(name[index]))) {
      ++at;
      ++index;
    } else if (afterStar != 0) {
      at = afterStar;
      index = ++starEnd;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', at) == std::string_view::npos;
}

std::string_view takeItem(std::string_view& list) {
  const std::string_view item = list.substr(0, list.find('+'));
  list.remove_prefix(std::min(item.size() + 1, list.size()));
  return item;
}

bool matchesAny(std::string_view globs, std::string_view name) {
  while (!globs.empty())
    if (matchesGlob(takeItem(globs), name)) return true;
  return false;
}

bool Selection::names(std::string_view name) const {
  for (std::string_view rest = only; !rest.empty();)
    if (sameWord(takeItem(rest), name)) return true;
  return false;
}

}  // namespace krping
