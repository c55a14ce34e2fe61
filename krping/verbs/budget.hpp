// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The memory that all runs may hold together, so that neither a command nor a client can exhaust the host's.
#pragma once

#include "krping/base/error.hpp"

namespace krping {

// Part of the budget, until this is destroyed.
class Charge : Pinned {
 public:
  ~Charge();
  // `what` is a literal, such as "a buffer".
  Status add(u64 bytes, const char* what);

 private:
  u64 bytes_ = 0;
};

// A generous guess at what a driver, and we, keep for each entry of a queue besides its inline data.
inline constexpr u64 kBytesPerQueueEntry = 512;

}  // namespace krping
