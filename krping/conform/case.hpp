// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the runner knows of a case. Each family's file ends with its table of them.
#pragma once

#include <krping/qp.h>

#include "krping/base/error.hpp"

namespace krping::conform {

class Fixture;

// The ways to use a piece of memory. A case runs once for each that it lists, with that name appended.
enum UseBit : u16 {
  // At the responder.
  kWrite = 1 << 0,
  kRead = 1 << 1,
  kSend = 1 << 2,  // as the receive that a SEND lands in
  kWriteImm = 1 << 3,
  kSendImm = 1 << 4,
  kFetchAdd = 1 << 5,
  kCompareSwap = 1 << 6,
  // At the requester.
  kSource = 1 << 7,  // of a WRITE
  kSink = 1 << 8,    // of a READ
  kResult = 1 << 9,  // of an atomic
  // Of its key.
  kSendWithInv = 1 << 10,
  kReadWithInv = 1 << 11,
  kLocalInv = 1 << 12,
  kRegMr = 1 << 13,
};

inline constexpr u16 kByRkey = kWrite | kRead | kFetchAdd;
inline constexpr u16 kByLkey = kSend | kSource | kSink;
inline constexpr u16 kTransfers = kWrite | kRead | kSend;
inline constexpr u16 kImmediates = kWriteImm | kSendImm;
inline constexpr u16 kAtomics = kFetchAdd | kCompareSwap;
inline constexpr u16 kOfKeys = kSendWithInv | kReadWithInv | kLocalInv | kRegMr;

// What a case needs, besides what its use does. Without it the case is skipped.
enum Need : u16 {
  kKernelVerbs = 1 << 0,
  kInfiniBand = 1 << 1,  // its transport, which RoCE shares
  kIwarp = 1 << 2,
  kSharedReceives = 1 << 3,  // at the responder
  // A driver that fails this case may corrupt the kernel, so one that has failed another is spared it.
  kCleanRecord = 1 << 4,
  // Without them, memory is reached through the DMA keys, which have neither bounds nor access flags.
  kMrs = 1 << 5,
  // It runs before anything has shown that registration works, so it goes by the DMA lkey.
  kPlainest = 1 << 6,
  kLateFlush = 1 << 7,  // of what is posted in the error state
  kThorough = 1 << 8,
  kOnePort = 1 << 9,  // for both ends
  kGroups = 1 << 10,  // multicast, at the responder
  kFastReg = kKernelVerbs | kMrs,
};

struct Case {
  const char* name;  // may be empty, if it has uses
  Status (*body)(Fixture&);
  u16 uses = 0;
  u16 needs = 0;
};

struct Family {
  const char* name;
  std::span<const Case> cases;
  u16 needs = 0;  // of every case
  // Each of its cases stands for one quirk, which the later cases steer round if it fails.
  bool showsQuirks = false;
};

extern const Family kBasic, kFields, kData, kLists, kAtomicOperations, kOrdering, kCompletions, kPages, kKeys,
    kInvalidation, kAccessFlags, kBounds, kReceiverNotReady, kSharedQueue, kCq, kQp, kUc, kUd, kErrors,
    kQueries, kLimits, kPosting, kAttributes, kStates, kTimers, kAh, kMulticast, kRawCq, kEvents, kConsumers,
    kCm, kCounters, kRetries, kLeaks, kRegistration, kCombined, kEndurance, kMwType1, kMwType2;

}  // namespace krping::conform
