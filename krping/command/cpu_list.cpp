// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/cpu_list.hpp"

#include <algorithm>

namespace krping {
namespace {

u32 lengthOf(kp_cpu_range range) { return range.last - range.first + 1U; }

}  // namespace

bool CpuList::add(kp_cpu_range range) {
  if (count != 0 && ranges[count - 1].last + 1 == range.first)
    ranges[count - 1].last = range.last;
  else if (count < ranges.size())
    ranges[count++] = range;
  else
    return false;
  return true;
}

u32 CpuList::size() const {
  u32 sum = 0;
  for (const kp_cpu_range range : all()) sum += lengthOf(range);
  return sum;
}

u16 CpuList::operator[](u32 place) const {
  if (open) return static_cast<u16>(ranges[0].first + place);
  place %= std::max(size(), 1U);
  const kp_cpu_range* range = ranges.data();
  for (; place >= lengthOf(*range); ++range) place -= lengthOf(*range);
  return static_cast<u16>(range->first + place);
}

void CpuList::print(TextWriter& out) const {
  if (open) return out.print("{}", ranges[0].first);
  for (const kp_cpu_range& range : all()) {
    out.print("{}{}", &range != ranges.data() ? "+" : "", range.first);
    if (range.last != range.first || count == 1) out.print("-{}", range.last);
  }
}

}  // namespace krping
