// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Enough repetitions for a fault that shows once in a thousand, and for every ring and key byte to wrap.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kRepetitions = 1100;
constexpr u32 kSlotBytes = 96;

Status transferInRounds(Fixture& test, u32 total, u32 atOnce, u32 shortest, u32 longest) {
  const auto [near, far] = TRY(test.registered(atOnce * longest));
  for (u32 done = 0; done < total; done += atOnce) {
    for (u32 at = 0; at < near.length; at += longest) {
      const u64 length = test.tries(kAtomics) ? kWord : test.random().between(shortest, longest);
      TRY(test.requester.queue(test.opcode(), near.part(at, length), far.part(at, length)));
    }
    TRY(test.requester.run());
  }
  return {};
}

Status manyTransfers(Fixture& test) {
  return transferInRounds(test, kRepetitions, Fixture::kDepth, 1, kSlotBytes);
}

Status manyLongTransfers(Fixture& test) {
  return transferInRounds(test, kRepetitions / 4, 16, test.mtu() + 1, test.mtu() + kSlotBytes);
}

// With nothing behind it, a completion whose event is lost stays unseen.
Status everyCompletionWakes(Fixture& test) {
  const MrRange memory = TRY(test.responder.registered(kWord));
  for (u32 done = 0; done < kRepetitions / 4; ++done) TRY(test.expectAllowed(memory));
  return {};
}

// A storage host's day. A lost invalidation shows when the next registration finds the MR valid.
Status manyRegistrations(Fixture& test) {
  constexpr u32 kMrs = Fixture::kDepth / 2;
  ShadowBuffer* shadow = TRY(test.responder.shadow(2 * kMrs * page()));
  const MrRange near = TRY(test.requester.registered(kMrs * kSlotBytes));
  Array<MrRange> slots;
  TRY(slots.allocate(kMrs));
  for (MrRange& slot : slots) slot.mr = TRY(test.responder.mr(2));

  for (u32 done = 0; done < kRepetitions; done += kMrs) {
    for (u32 index = 0; index < kMrs; ++index) {
      const u64 offset = 2 * index * page() + test.random().below(2 * page() - kSlotBytes);
      slots[index] =
          TRY(test.responder.map(*slots[index].mr, *shadow, offset, test.random().between(1, kSlotBytes),
                                 test.responder.freshBase()));
      TRY(test.responder.queueRegistration(slots[index], test.leastAccess()));
    }
    TRY(test.responder.run());

    // WRITEs are followed by the peer's invalidation, and READs by our own.
    for (u32 index = 0; index < kMrs; ++index) {
      const MrRange& slot = slots[index];
      TRY(test.requester.queue(test.opcode(), near.part(index * kSlotBytes, slot.length), slot));
      if (test.tries(kWrite))
        TRY(test.requester.queue(KP_OP_SEND_WITH_INV, {}, {}))->request.rkey = slot.rkey;
    }
    TRY(test.requester.run());
    if (test.tries(kWrite)) continue;
    for (const MrRange& slot : slots) TRY(test.responder.queueInvalidation(slot.rkey));
    TRY(test.responder.run());
  }
  return {};
}

Status manyMrs(Fixture& test) {
  constexpr u32 kMrs = 9 * Fixture::kDepth;  // their indices need a second byte
  ShadowBuffer* shadow = TRY(test.responder.shadow(kMrs * kWord));
  const MrRange near = TRY(test.requester.registered(kMrs * kWord));
  Array<MrRange> slots;
  TRY(slots.allocate(kMrs));
  for (u32 index = 0; index < kMrs; ++index) {
    slots[index] = TRY(test.responder.map(*TRY(test.responder.mr(1)), *shadow, index * kWord, kWord));
    TRY(test.responder.queueRegistration(slots[index], test.leastAccess()));
    if (test.responder.steps().size() == Fixture::kDepth) TRY(test.responder.run());
  }
  for (const MrRange& slot : slots) {
    TRY(test.requester.queue(test.opcode(), near.part(slot.offset, kWord), slot));
    if (test.requester.steps().size() == Fixture::kDepth) TRY(test.requester.run());
  }
  return {};
}

// More than a socket or a window holds, both ways at once, so that senders stop in mid-message.
Status flood(Fixture& test) {
  constexpr u32 kMessages = 8;
  TRY(test.needSendSges(2));
  const auto length = static_cast<u32>(std::min<u64>(128 * kKiB, test.device().maxMrLength() / 4)) - 3;
  const auto [near, far] = TRY(test.registered(2 * length));
  for (TestQp* sender : {&test.requester, &test.responder}) {
    const auto [from, to] = sender == &test.requester ? std::array{near, far} : std::array{far, near};
    const std::array gather{from.first(length / 3), from.part(length / 3, length - length / 3)};
    for (u32 count = 0; count < kMessages; ++count)
      TRY(sender->queue(test.opcode(), gather, to.last(length)));
  }
  TRY(test.requester.post());
  TRY(test.responder.run());
  return test.requester.finish();
}

constexpr Case kEnduranceCases[] = {
    {"transfers", manyTransfers, kTransfers | kImmediates | kFetchAdd},
    {"two_packets", manyLongTransfers, kTransfers},
    {"flood", flood, kWrite, kMrs},
    {"wakeups", everyCompletionWakes, kRead | kSend},
    {"registrations", manyRegistrations, kWrite | kRead, kFastReg},
    {"regions", manyMrs, kWrite, kFastReg},
};

}  // namespace

constinit const Family kEndurance{"endurance", kEnduranceCases};

}  // namespace krping::conform
