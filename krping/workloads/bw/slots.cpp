// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/workloads/bw/bandwidth.hpp"

namespace krping::bandwidth {
namespace {

constexpr u64 kRingBytes = kMiB;
constexpr u64 kContiguousRingBytes = 64 * kKiB;
constexpr u32 kMostDataSlots = 64;
// Up to here a target posts twice the initiator's depth, so that the initiator does not wait for credits.
constexpr u32 kMostSpareReceives = 256;

}  // namespace

u32 dataSlots(const Config& config, const Device& device) {
  if (!config.validate) return 1;
  const u64 fitting =
      std::min(usesDatagrams(config) ? kContiguousRingBytes : kRingBytes, device.maxMrLength()) /
      slotStride(config);
  return static_cast<u32>(std::clamp<u64>(fitting, 1, std::min(config.txdepth, kMostDataSlots)));
}

u32 targetSlots(const Config& config, const Device& device) {
  if (isAtomic(config.op)) return 1;
  const u32 slots = dataSlots(config, device);
  if (!takesReceive(config.op)) return slots;
  // A validated WRITE needs a slot as well as a receive.
  if (config.given(Setting::rxdepth))
    return config.validate && isWrite(config.op) ? std::min(config.rxdepth, slots) : config.rxdepth;
  if (config.validate) return slots;
  return config.txdepth + std::min(config.txdepth, kMostSpareReceives);
}

Status SlotRing::allocate(Connection& connection, const Config& config, u32 slots, u32 access) {
  size_ = config.size;
  stride_ = slotStride(config);
  slots_ = slots;
  memory_ = TRY(allocateFor(config, connection, size_t{slots_ - 1} * stride_ + size_, access));
  return {};
}

void SlotRing::fill(u64 transfer, const Pattern& pattern) const { pattern.fill(cpu(transfer).bytes()); }

Status SlotRing::check(u64 transfer, const Pattern& pattern) const {
  const u32 offset = offsetOf(transfer);
  const CpuAccess cpu = memory_->cpu(offset, std::min<size_t>(stride_, memory_->length() - offset));
  const Bytes data = cpu.bytes().first(size_);
  TRY(pattern.check(data, transfer));
  for (size_t at = size_; at < cpu.bytes().size(); ++at)
    if (cpu.bytes()[at] != 0)
      return dataMismatch(transfer, Damage::of(cpu.bytes(), at, [](size_t) { return u8{0}; }));
  std::ranges::fill(data, 0);
  return {};
}

}  // namespace krping::bandwidth
