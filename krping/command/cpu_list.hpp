// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// CPUs, in the order in which a run's threads take them.
#pragma once

#include <krping/host.h>

#include <array>

#include "krping/base/text.hpp"

namespace krping {

struct CpuList {
  static constexpr size_t kMostRanges = 16;

  // False if there is no room.
  bool add(kp_cpu_range range);
  std::span<const kp_cpu_range> all() const { return std::span(ranges).first(count); }
  u32 size() const;
  // It starts again after the last.
  u16 operator[](u32 place) const;
  // As the option takes it.
  void print(TextWriter& out) const;

  std::array<kp_cpu_range, kMostRanges> ranges{};
  u8 count = 0;
  bool open = true;  // a bare number, which stands for as many CPUs from there as there are threads
};

}  // namespace krping
