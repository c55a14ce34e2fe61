// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/placement.hpp"

#include <krping/query.h>

#include <algorithm>

namespace krping {
namespace {

Status pinTo(std::span<const kp_cpu_range> ranges) {
  const bool pinned = kp_thread_pin(ranges.data(), ranges.size()) == 0;
  for (const kp_cpu_range range : ranges) {
    if (range.last >= kp_cpu_count())
      return fail(EINVAL, "cpu={} goes past the last CPU, which is {}", range.last, kp_cpu_count() - 1);
    for (u32 cpu = range.first; cpu <= range.last; ++cpu)
      if (!pinned || !kp_thread_may_use(cpu))
        return fail(EINVAL, "cpu {} is offline, or not ours to use", cpu);
  }
  return {};
}

std::optional<u32> nodeFor(const Config& config, const Device* device) {
  if (config.numa < kMostNodes) return config.numa;
  const int node = config.numa == kDevicesNode && device != nullptr ? kp_device_node(device->get()) : -1;
  return node >= 0 ? std::optional<u32>(node) : std::nullopt;
}

bool isTaken(const Config& config, u32 cpu) {
  if (!config.given(Setting::cpu)) return kp_thread_may_use(cpu);
  for (u32 thread = 0; thread < config.threads; ++thread)
    if (config.cpu[thread] == cpu) return true;
  return false;
}

}  // namespace

Status place(const Config& config, const Device* device) {
  // A device's node may be offline, which is nobody's mistake.
  if (const std::optional<u32> node = nodeFor(config, device);
      node && kp_thread_prefer_node(*node) != 0 && config.numa == *node)
    return fail(EINVAL, "numa={} is not one of this host's nodes", *node);
  if (!config.given(Setting::cpu)) return {};
  if (!config.cpu.open) return pinTo(config.cpu.all());

  const u16 first = config.cpu[0];
  if (first < kp_cpu_count() && first + config.threads > kp_cpu_count())
    return fail(EINVAL, "cpu={} with threads={} goes past the last CPU, which is {}", first, config.threads,
                kp_cpu_count() - 1);
  const kp_cpu_range range{first, first < kp_cpu_count() ? config.cpu[config.threads - 1] : first};
  return pinTo({&range, 1});
}

Status pinThread(u16 cpu) {
  const kp_cpu_range range{cpu, cpu};
  return pinTo({&range, 1});
}

u32 cpusAvailable(const Config& config) {
  return config.cpu.open ? kp_cpu_count() - std::min<u32>(config.cpu[0], kp_cpu_count() - 1)
                         : config.cpu.size();
}

Status notePlacement(const Config& config, const Device& device, Report& report) {
  if (const std::optional<u32> node = nodeFor(config, &device)) report.note("numa", *node);

  const u32 count = kp_cpu_count();
  Array<char> text;
  TRY(text.allocate(count * sizeof "65535" + 1));
  TextWriter out(text.span());
  for (u32 cpu = 0; cpu < count; ++cpu) {
    if (!isTaken(config, cpu)) continue;
    const u32 first = cpu;
    while (cpu + 1 < count && isTaken(config, cpu + 1)) ++cpu;
    out.print("{}{}", out.view().empty() ? "" : "+", first);
    if (cpu != first) out.print("-{}", cpu);
  }
  report.noteCpus(text);
  return {};
}

}  // namespace krping
