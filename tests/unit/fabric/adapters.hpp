// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The simulated device as each real driver's source describes its adapter: see Documentation/drivers.md.
#pragma once

#include <span>

#include "tests/unit/fabric/fabric.hpp"

namespace krping::fake {

struct Adapter {
  // After Fabric::reset(transport). The defects are left to the test.
  void imitate() const;

  const char* name;
  const char* driver;
  Personality transport = Personality::roce;
  u32 lacks = 0;  // of that transport's usual capabilities
  u32 maxInline = 0;
  void (*limit)(kp_device_info&) = nullptr;
  Habits habits;
  Defects defects;
};

std::span<const Adapter> adapters();
const Adapter& adapterNamed(std::string_view name);

}  // namespace krping::fake
