// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the runner knows of a case. Each family's file ends with its table of them.
#pragma once

#include <krping/port_queue.h>

#include "krping/base/error.hpp"

namespace krping::conform {

class Fixture;

// The ways to use a piece of memory. A case runs once for each that it lists, with that name appended.
enum Use : u16 {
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
};

inline constexpr u16 kByRkey = kWrite | kRead | kFetchAdd;
inline constexpr u16 kByLkey = kSend | kSource | kSink;
inline constexpr u16 kTransfers = kWrite | kRead | kSend;
inline constexpr u16 kImmediates = kWriteImm | kSendImm;
inline constexpr u16 kAtomics = kFetchAdd | kCompareSwap;

// What a case needs, besides what its use does. Without it the case is skipped.
enum Need : u8 {
  kKernelVerbs = 1 << 0,
  kInfiniBand = 1 << 1,  // its transport, which RoCE shares
  kIwarp = 1 << 2,
  kSharedReceives = 1 << 3,
  // A driver that fails this case may corrupt the kernel, so one that has failed another is spared it.
  kCleanRecord = 1 << 4,
};

struct Case {
  const char* name;
  Status (*body)(Fixture&);
  u16 uses = 0;
  u8 needs = 0;
};

struct Family {
  const char* name;
  std::span<const Case> cases;
};

extern const Family kData, kLists, kAtomicOperations, kOrdering, kCompletions, kPages, kKeys, kInvalidation,
    kRights, kBounds, kReceiverNotReady, kSharedQueue, kErrors, kCombined, kEndurance, kWindowsType1,
    kWindowsType2;

// Where a stock driver deviates. It excuses that driver, in that case, only if the reason has that symptom.
struct ExpectedFailure {
  const char* driver;
  const char* name;
  const char* symptom;
  const char* why;
  bool stalls = false;     // the case would cost a whole timeout, so it runs only if `only` is its very name
  bool userSpace = false;  // the fault is in the driver's library
};

std::span<const ExpectedFailure> expectedFailures();

}  // namespace krping::conform
