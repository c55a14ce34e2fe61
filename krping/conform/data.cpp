// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every byte of a message arrives, and no other byte changes, whatever its length.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kLongestShort = 24;
constexpr u32 kLong = kMiB - 3;  // more packets than a sender may have unacknowledged

// At changing alignments on both sides.
Status shortLengths(Fixture& test) {
  const auto [near, far] = TRY(test.registered(page()));
  for (u32 length = 1; length <= kLongestShort; ++length)
    TRY(test.requester.queue(test.opcode(), near.part(length * 41, length), far.part(length * 43, length)));
  return test.requester.run();
}

Status mtuEdges(Fixture& test) {
  const MrRange memory = TRY(test.owner().registered(3 * test.mtu() + 4));
  for (u32 packets = 3; packets > 0; --packets)
    for (const int excess : {4, 1, 0, -1, -3})
      TRY(test.expectAllowed(memory.first(packets * test.mtu() + excess)));
  return {};
}

// Where a length that is kept in too few bits wraps.
Status powersOfTwo(Fixture& test) {
  const MrRange memory = TRY(test.owner().registered(64 * kKiB + 1));
  for (u32 power = 64 * kKiB; power >= 32; power /= 2)
    for (const u32 length : {power + 1, power, power - 1}) TRY(test.expectAllowed(memory.first(length)));
  return {};
}

Status longMessage(Fixture& test) {
  const u64 length = std::min<u64>(kLong, test.device().maxMrLength() - 1);
  return test.expectAllowed(TRY(test.owner().registered(length, test.allAccess(), 1)));
}

// Between two others, so that it can neither inherit their length nor upset their sequence.
Status emptyMessage(Fixture& test) {
  const auto [near, far] = TRY(test.registered(64 * kKiB));
  for (const u32 before : {near.length - 50, 1U, near.length - 50}) {
    TRY(test.requester.queue(test.opcode(), near.first(before), far.first(before)));
    TRY(test.requester.queue(test.opcode(), near.first(0), far.first(0)));
    TRY(test.requester.queue(test.opcode(), near.last(50), far.last(50)));
    TRY(test.requester.run());
  }
  return {};
}

Status emptyMessageNeedsNoKey(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  return test.expectAllowed(memory.first(0).withKeyBitsFlipped(0xff).namedAs(0));
}

Status shortMessageInLongReceive(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(test.mtu() + 5, 3 * test.mtu()));
  for (const u32 length : {0U, 1U, 7U, test.mtu(), message.length})
    TRY(test.requester.transfer(test.opcode(), message.first(length), buffer));
  return {};
}

Status immediateValues(Fixture& test) {
  const MrRange memory = TRY(test.owner().registered(kWord));
  for (const u32 value : {0x01020304U, 0U, ~0U, 0x80000000U, 1U}) {
    TRY(test.queueUse(memory))->request.immediate = value;
    TRY(test.requester.run());
  }
  return {};
}

Status writeLeavesItsReceiveAlone(Fixture& test) {
  const MrRange target = TRY(test.responder.registered(100));
  TrackedWr* unused = TRY(test.responder.postReceive(TRY(test.responder.registered(200))));
  Step* write = TRY(test.queueUse(target));
  write->received = unused;
  return test.requester.run();
}

Status bothWaysAtOnce(Fixture& test) {
  const u32 length = 5 * test.mtu() + 3;
  const auto [here, there] = TRY(test.registered(2 * length));
  TRY(test.requester.queue(test.opcode(), here.first(length), there.first(length)));
  TRY(test.responder.queue(test.opcode(), there.last(length), here.last(length)));
  TRY(test.requester.post());
  TRY(test.responder.run());
  return test.requester.finish();
}

// The device takes the bytes during the post, and does not look at the key.
Status sendInline(Fixture& test, u32 least, u32 most) {
  const u32 count = most - least + 1;
  const auto [near, far] = TRY(test.registered(count * most));
  for (u32 index = 0; index < count; ++index) {
    const u32 at = index * most;
    TRY(test.requester.queue(test.opcode(), near.part(at, least + index), far.part(at, least + index)))
        ->inlined();
  }
  TRY(test.requester.post());

  const Buffer& buffer = near.shadow->buffer();
  std::ranges::fill(buffer.cpu(near.offset, near.length).bytes(), 0);
  for (const Step& step : test.requester.steps()) TRY(test.await(*step.sent));
  std::ranges::copy(near.shadow->expected(near.offset, near.length),
                    buffer.cpu(near.offset, near.length).bytes().begin());
  return test.requester.finish();
}

Status inlineLengths(Fixture& test) {
  TRY(test.needInline(1));
  for (u32 least = 1; least <= test.inlineBytes(); least += Fixture::kDepth)
    TRY(sendInline(test, least, std::min(least + Fixture::kDepth - 1, test.inlineBytes())));
  return {};
}

Status longInline(Fixture& test) {
  TRY(test.needInline(Fixture::kInlineBytes));
  QpAttr attr = test.usualAttr();
  attr.inlineBytes = 512;
  TRY(test.connect(attr, test.usualAttr()));
  TRY(test.needInline(Fixture::kInlineBytes + 1));
  return sendInline(test, test.inlineBytes() - 4, test.inlineBytes());
}

Status byDmaKey(Fixture& test) {
  const MrRange memory = TRY(test.owner().byDmaKey(4 * page()));
  TRY(test.expectAllowed(memory.part(5, 3 * page() + 2)));
  TRY(test.expectAllowed(memory.part(page() - 1, 2)));
  return test.expectAllowed(memory.last(1));
}

constexpr Case kDataCases[] = {
    {"short", shortLengths, kTransfers | kImmediates},
    {"mtu_edges", mtuEdges, kTransfers | kImmediates},
    {"powers_of_two", powersOfTwo, kTransfers},
    {"long", longMessage, kTransfers | kWriteImm},
    {"empty", emptyMessage, kTransfers | kImmediates},
    {"empty_needs_no_key", emptyMessageNeedsNoKey, kWrite | kRead | kWriteImm},
    {"roomy_receive", shortMessageInLongReceive, kSend | kSendImm},
    {"immediate_values", immediateValues, kImmediates},
    {"receive_left_alone", writeLeavesItsReceiveAlone, kWriteImm},
    {"both_ways", bothWaysAtOnce, kTransfers},
    {"dma_lkey", byDmaKey, kSend | kSource, kKernelVerbs},
    {"dma_lkey", byDmaKey, kSink, kKernelVerbs | kInfiniBand},
    {"inline", inlineLengths, kWrite | kSend | kImmediates},
    {"long_inline", longInline, kSend},
};

}  // namespace

constinit const Family kData{"data", kDataCases};

}  // namespace krping::conform
