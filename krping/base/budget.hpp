// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The memory that all runs may hold together, so that neither a command nor a client can exhaust the host's.
//
// Whatever grows with a command is charged before it is allocated: buffers and arrays as they are, and what a
// driver keeps for an object by a generous guess.
#pragma once

#include <bit>

#include "krping/base/error.hpp"

namespace krping {

// Part of the budget, until this is destroyed.
class Charge {
 public:
  Charge() = default;
  Charge(Charge&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  Charge& operator=(Charge&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() { release(); }
  // `what` is a literal, such as "a buffer". Callbacks may call it.
  Status add(u64 bytes, const char* what, u64 overdraft = 0);
  void release();

 private:
  u64 bytes_ = 0;
};

// The kernel's allocator rounds up to a power of two, until it turns to whole pages.
constexpr u64 footprintOf(u64 bytes) { return bytes <= 4 * kMiB ? std::bit_ceil(bytes) : bytes; }

// With its stack, and the small objects of the run that it works for.
inline constexpr u64 kBytesPerThread = 48 * kKiB;

}  // namespace krping
