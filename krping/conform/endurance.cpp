// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Enough repetitions for a fault that shows once in a thousand, and for every ring and key byte to wrap.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kRepetitions = 1100;
constexpr u32 kSlotBytes = 96;

Status manyTransfers(Fixture& test) {
  const Slice near = TRY(test.requester.registered(Fixture::kDepth * kSlotBytes));
  const Slice far = TRY(test.responder.registered(near.length));
  for (u32 done = 0; done < kRepetitions; done += Fixture::kDepth) {
    for (u32 at = 0; at < near.length; at += kSlotBytes) {
      const u64 length = test.tries(kAtomics) ? kWord : test.random().between(1, kSlotBytes);
      TRY(test.requester.queue(test.opcode(), near.part(at, length), far.part(at, length)));
    }
    TRY(test.requester.run());
  }
  return {};
}

Status manyLongTransfers(Fixture& test) {
  constexpr u32 kAtOnce = 16;
  const u32 slot = test.mtu() + kSlotBytes;
  const Slice near = TRY(test.requester.registered(kAtOnce * slot));
  const Slice far = TRY(test.responder.registered(near.length));
  for (u32 done = 0; done < kRepetitions / 4; done += kAtOnce) {
    for (u32 at = 0; at < near.length; at += slot) {
      const u64 length = test.random().between(test.mtu() + 1, slot);
      TRY(test.requester.queue(test.opcode(), near.part(at, length), far.part(at, length)));
    }
    TRY(test.requester.run());
  }
  return {};
}

// With nothing behind it, a completion whose event is lost stays unseen.
Status everyCompletionWakes(Fixture& test) {
  const Slice memory = TRY(test.responder.registered(kWord));
  for (u32 done = 0; done < kRepetitions / 4; ++done) TRY(test.expectAllowed(memory));
  return {};
}

// A storage host's day. A lost invalidation shows when the next registration finds the region valid.
Status manyRegistrations(Fixture& test) {
  constexpr u32 kRegions = Fixture::kDepth / 2;
  Area* area = TRY(test.responder.area(2 * kRegions * page()));
  const Slice near = TRY(test.requester.registered(kRegions * kSlotBytes));
  Array<Slice> slots;
  TRY(slots.allocate(kRegions));
  for (Slice& slot : slots) slot.region = TRY(test.responder.region(2));

  for (u32 done = 0; done < kRepetitions; done += kRegions) {
    for (u32 index = 0; index < kRegions; ++index) {
      const u64 offset = 2 * index * page() + test.random().below(2 * page() - kSlotBytes);
      slots[index] =
          TRY(test.responder.map(*slots[index].region, *area, offset, test.random().between(1, kSlotBytes),
                                 test.responder.freshBase()));
      TRY(test.responder.queueRegistration(slots[index], test.leastRights()));
    }
    TRY(test.responder.run());

    // WRITEs are followed by the peer's invalidation, and READs by our own.
    for (u32 index = 0; index < kRegions; ++index) {
      const Slice& slot = slots[index];
      TRY(test.requester.queue(test.opcode(), near.part(index * kSlotBytes, slot.length), slot));
      if (test.tries(kWrite))
        TRY(test.requester.queue(KP_OP_SEND_WITH_INV, {}, {}))->request.rkey = slot.rkey;
    }
    TRY(test.requester.run());
    if (test.tries(kWrite)) continue;
    for (const Slice& slot : slots) TRY(test.responder.queueInvalidation(slot.rkey));
    TRY(test.responder.run());
  }
  return {};
}

Status manyRegions(Fixture& test) {
  constexpr u32 kRegions = 9 * Fixture::kDepth;  // their indices need a second byte
  Area* area = TRY(test.responder.area(kRegions * kWord));
  const Slice near = TRY(test.requester.registered(kRegions * kWord));
  Array<Slice> slots;
  TRY(slots.allocate(kRegions));
  for (u32 index = 0; index < kRegions; ++index) {
    slots[index] = TRY(test.responder.map(*TRY(test.responder.region(1)), *area, index * kWord, kWord));
    TRY(test.responder.queueRegistration(slots[index], test.leastRights()));
    if (test.responder.steps().size() == Fixture::kDepth) TRY(test.responder.run());
  }
  for (const Slice& slot : slots) {
    TRY(test.requester.queue(test.opcode(), near.part(slot.offset, kWord), slot));
    if (test.requester.steps().size() == Fixture::kDepth) TRY(test.requester.run());
  }
  return {};
}

constexpr Case kCases[] = {
    {"transfers", manyTransfers, kTransfers | kImmediates | kFetchAdd},
    {"two_packets", manyLongTransfers, kTransfers},
    {"wakeups", everyCompletionWakes, kRead | kSend},
    {"registrations", manyRegistrations, kWrite | kRead, kFastReg},
    {"regions", manyRegions, kWrite, kFastReg},
};

}  // namespace

constinit const Family kEndurance{"endurance", kCases};

}  // namespace krping::conform
