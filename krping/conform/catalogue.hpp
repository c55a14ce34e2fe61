// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every case under its whole name.
#pragma once

#include "krping/base/function.hpp"
#include "krping/conform/fixture.hpp"

namespace krping::conform {

inline constexpr size_t kNameSize = 80;

struct Entry {
  std::string_view name;  // for as long as the visit
  const Family& family;
  const Case& testCase;
  u16 use;  // a UseBit, or none
};

// In the order in which they run. A failure ends it.
Status forEachEntry(FunctionRef<Status(const Entry&)> visit);

}  // namespace krping::conform
