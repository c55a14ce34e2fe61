// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where a thread runs, and where its memory comes from.
#include <krping/host.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <span>
#include <string>

namespace {

// As many as a kernel can be built for.
using CpuMask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

CpuMask allowedCpus() {
  CpuMask cpus{};
  sched_getaffinity(0, sizeof cpus, cpus.data());
  return cpus;
}

int allowCpus(const CpuMask& cpus) {
  return sched_setaffinity(0, sizeof cpus, cpus.data()) == 0 ? 0 : -errno;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

int kp_thread_pin(const kp_cpu_range* ranges, size_t count) {
  CpuMask cpus{};
  for (const kp_cpu_range& range : std::span(ranges, count))
    for (uint32_t cpu = range.first; cpu <= range.last; ++cpu) CPU_SET_S(cpu, sizeof cpus, cpus.data());
  return allowCpus(cpus);
}

bool kp_thread_may_use(uint32_t cpu) {
  const CpuMask cpus = allowedCpus();
  return CPU_ISSET_S(cpu, sizeof cpus, cpus.data());
}

int kp_thread_prefer_node(uint32_t node) {
  constexpr size_t kWordBits = sizeof(long) * CHAR_BIT;
  std::array<unsigned long, 1024 / kWordBits> nodes{};
  const std::string folder = "/sys/devices/system/node/node" + std::to_string(node);
  if (node >= nodes.size() * kWordBits || !exists(folder)) return -EINVAL;
  nodes[node / kWordBits] = 1UL << node % kWordBits;
  // A container may forbid this, and a node may have no memory. Then it comes from near the CPU.
  syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes.data(), nodes.size() * kWordBits + 1);

  CpuMask cpus = allowedCpus();
  for (uint32_t cpu = 0, count = kp_cpu_count(); cpu < count; ++cpu)
    if (!exists(folder + "/cpu" + std::to_string(cpu))) CPU_CLR_S(cpu, sizeof cpus, cpus.data());
  return CPU_COUNT_S(sizeof cpus, cpus.data()) != 0 ? allowCpus(cpus) : 0;
}
