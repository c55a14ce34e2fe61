// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/memlock.hpp"

#include <krping/memlock.h>
#include <linux/capability.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <sys/resource.h>

#include <fstream>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/kernel_view.hpp"

namespace {

struct RefusedRegistration {
  uint64_t bytes = 0;
  bool limitsRootToo = false;
};

thread_local RefusedRegistration lastRefused;

uint64_t processStatus(std::string_view key, int base) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(key)) return std::strtoull(line.c_str() + key.size(), nullptr, base);
  return 0;
}

// The capability counts only in the initial user namespace, whose map covers every id.
bool mayLockAnyAmount() {
  uint64_t inside = 0, outside = 0, ids = UINT32_MAX;
  std::ifstream("/proc/self/uid_map") >> inside >> outside >> ids;
  return ids == UINT32_MAX && (processStatus("CapEff:", 16) >> CAP_IPC_LOCK & 1) != 0;
}

}  // namespace

void krping::rdma_core::noteRefusedRegistration(const kp_device& device, const void* start, size_t length) {
  const size_t page = kp_page_size();
  const size_t span = reinterpret_cast<uintptr_t>(start) % page + length;
  // In Linux 6.1 siw makes a check of its own that knows no capabilities.
  lastRefused = {(span + page - 1) / page * page,
                 driverIdOf(device.context->device->name) == RDMA_DRIVER_SIW};
}

bool kp_memlock_query(kp_memlock* memlock) {
  const RefusedRegistration refused = std::exchange(lastRefused, {});
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return false;
  if (!refused.limitsRootToo && mayLockAnyAmount()) return false;
  *memlock = {limit.rlim_cur, processStatus("VmPin:", 10) * 1024, refused.bytes};
  return true;
}
