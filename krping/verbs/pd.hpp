// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A PD, and what the QPs in it have in common.
#pragma once

#include <atomic>

#include "krping/verbs/memory.hpp"
#include "krping/verbs/supervisor.hpp"

namespace krping {

struct Pd {
  // Nobody will wait long any more.
  bool ending() const { return supervisor.stopRequested() || device.lost(); }

  Supervisor& supervisor;
  Device device;  // opened for this PD alone
  MemoryPolicy policy;
  int cmTimeoutMs = 0;
  std::atomic<bool> troubled = false;  // some QP's health() is worth a look
};

}  // namespace krping
