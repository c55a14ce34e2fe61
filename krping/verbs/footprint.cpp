// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/footprint.hpp"

#include <krping/rw.h>

#include <algorithm>

#include "krping/base/math.hpp"

namespace krping {
namespace {

constexpr u64 kSendHeader = 208;
constexpr u64 kReceiveHeader = 48;
constexpr u64 kCompletion = 128;
// The backend translates so many requests at a time.
constexpr u64 kLongestChain = 256;
constexpr u64 kTranslatedRequest = 96;
constexpr u64 kScatterEntry = 32;
constexpr u64 kPageListEntry = 16;

// Its length and its entries are both powers of two, and one entry stays empty.
u64 ringBytes(u64 entries, u64 bytesEach) {
  return std::bit_ceil(entries + 1) * std::bit_ceil(bytesEach) + kp_page_size();
}

// On iWARP, rdma_rw registers what it reads into.
u64 rwContextBytes(u64 pages, const Device& device) {
  const u64 mrs = device.iwarp() ? divideRoundingUp(pages, KP_RW_MR_PAGES) : 0;
  return kKiB + 2 * footprintOf(pages * kScatterEntry) + mrs * mrBytes(KP_RW_MR_PAGES);
}

}  // namespace

// A socket buffer is up to twice its payload.
u64 packetBytes(u32 size, const Device& device) {
  return device.can(KP_CAP_SOFTWARE) ? 2 * u64{size} + kKiB : 0;
}

// A page list may take a whole page for however few entries.
u64 mrBytes(u64 pages) {
  return kKiB + footprintOf(std::max<u64>(pages * kPageListEntry, kp_page_size())) +
         footprintOf(pages * kScatterEntry);
}

u64 receiveQueueBytes(u64 depth, u32 sges) {
  return ringBytes(depth, kReceiveHeader + sges * sizeof(kp_sge));
}

u64 cqBytes(u64 entries) { return ringBytes(entries, kCompletion); }

u64 qpBytes(const QpAttr& attr, const Device& device) {
  const u64 sends = u64{attr.sendDepth} + Qp::kReservedSlots;
  const u64 receives = u64{attr.recvDepth} + Qp::kReservedSlots;
  const u64 sendData = std::max<u64>(attr.sendSges * sizeof(kp_sge), std::min(attr.inlineBytes, kKiB));
  return ringBytes(sends, kSendHeader + sendData) + receiveQueueBytes(receives, attr.recvSges) +
         footprintOf((std::min(sends, kLongestChain) + attr.repeats) * kTranslatedRequest) +
         attr.rwContexts * rwContextBytes(attr.rwPages, device);
}

}  // namespace krping
