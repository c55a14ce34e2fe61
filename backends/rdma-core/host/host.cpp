// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <krping/host.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

const char* kp_kernel_release() {
  static const utsname system = [] {
    utsname found{};
    uname(&found);
    return found;
  }();
  return system.release;
}

bool kp_errno_name(int code, char name[KP_ERRNO_NAME_SIZE]) {
  const char* known = code > 0 ? strerrorname_np(code) : nullptr;
  return known != nullptr && std::snprintf(name, KP_ERRNO_NAME_SIZE, "%s", known) > 0;
}

size_t kp_page_size() {
  static const size_t size = sysconf(_SC_PAGESIZE);
  return size;
}

uint32_t kp_cpu_count() { return sysconf(_SC_NPROCESSORS_CONF); }

// A process keeps its own namespace alive.
uint32_t kp_network_id() { return 0; }

// Registered memory is pinned, so the other half is all that the host has left.
uint64_t kp_memory_limit() { return uint64_t{kp_page_size()} * sysconf(_SC_PHYS_PAGES) / 2; }

// A process answers to its own limits, such as `ulimit -l` and its cgroup's.
uint64_t kp_memory_available() { return UINT64_MAX; }

uint64_t kp_random() {
  uint64_t value = 0;
  return getrandom(&value, sizeof value, 0) == sizeof value ? value : kp_now_ns();
}

int kp_kernel_memory(int64_t*) { return -EOPNOTSUPP; }
