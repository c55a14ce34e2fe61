// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a driver and the backend keep for the verbs' objects. No verb tells, so these are guesses for the
// budget, which hold for rxe, the hungriest driver that we know.
#pragma once

#include "krping/verbs/qp.hpp"

namespace krping {

// An identifier with its socket, if it has one. A connect request holds as much while it waits.
inline constexpr u64 kBytesPerIdentifier = 8 * kKiB;
// And our own objects, its flow and its journal among them.
inline constexpr u64 kBytesPerConnection = kBytesPerIdentifier + 12 * kKiB;

// Packets do not all exist at once, so those that a test cannot do without may go this far over the limit.
inline constexpr u64 kPacketOverdraft = 4 * kMiB;

// Of one transfer in flight.
u64 packetBytes(u32 size, const Device& device);
u64 mrBytes(u64 pages);
u64 receiveQueueBytes(u64 depth, u32 sges);
u64 cqBytes(u64 entries);
u64 qpBytes(const QpAttr& attr, const Device& device);

}  // namespace krping
