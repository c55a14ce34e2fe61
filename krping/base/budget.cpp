// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/budget.hpp"

#include <krping/host.h>

#include <atomic>

namespace krping {
namespace {

constinit std::atomic<u64> bytesInUse{0};

}  // namespace

void Charge::release() { bytesInUse -= std::exchange(bytes_, 0); }

Status Charge::add(u64 bytes, const char* what, u64 overdraft) {
  // A driver's allocations would wake the OOM killer, where ours only fail.
  if (bytes > kp_memory_available())
    return fail(ENOMEM, "{} of {} bytes is more than the host can spare", what, bytes);

  const u64 limit = kp_memory_limit();
  u64 inUse = bytesInUse;
  do {
    if (inUse + bytes > limit + overdraft)
      return fail(ENOMEM, "{} of {} bytes would take all runs over their limit of {} MiB (max_memory_mb)",
                  what, bytes, limit / kMiB);
  } while (!bytesInUse.compare_exchange_weak(inUse, inUse + bytes));
  bytes_ += bytes;
  return {};
}

}  // namespace krping
