// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/budget.hpp"

#include <krping/port.h>

#include <atomic>

namespace krping {
namespace {

constinit std::atomic<u64> bytesInUse{0};

}  // namespace

Charge::~Charge() { bytesInUse -= bytes_; }

Status Charge::add(u64 bytes, const char* what) {
  const u64 limit = kp_memory_limit();
  u64 inUse = bytesInUse;
  do {
    if (inUse + bytes > limit)
      return fail(ENOMEM, "{} of {} bytes would take all runs over their limit of {} MiB (max_memory_mb)",
                  what, bytes, limit / kMiB);
  } while (!bytesInUse.compare_exchange_weak(inUse, inUse + bytes));
  bytes_ += bytes;
  return {};
}

}  // namespace krping
