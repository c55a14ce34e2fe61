// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A shared receive queue hands its receives out in order, each to one message, on the connection it came by.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kSharedDepth = 15;  // one short of a power of two, which leaves a ring no slack

using QpPairs = std::array<QpPair*, 2>;

Result<Srq*> createSrq(Fixture& test) {
  Srq* queue = TRY(test.loopback().keep<Srq>());
  TRY(queue->create(test.responder.qp().device(), kSharedDepth));
  return queue;
}

Result<QpPairs> connectBoth(Fixture& test, const Srq* queue = nullptr) {
  if (queue == nullptr) queue = TRY(createSrq(test));
  QpAttr shared = test.usualAttr();
  shared.srq = queue->get();

  QpPairs pairs{};
  for (QpPair*& pair : pairs) {
    TRY(test.connect(test.usualAttr(), shared));
    pair = &test.pair();
  }
  return pairs;
}

Status deliver(Fixture& test, QpPair& pair, TrackedWr& receive, const MrRange& message,
               const MrRange& buffer) {
  test.switchTo(pair);
  TRY(test.requester.queue(test.opcode(), message, buffer))->received = &receive;
  TRY(test.requester.run());
  if (receive.where == &pair.responder.connection()) return {};
  return fail(Symptom::order,
              "expected the receive to complete on the connection that the message came by, found another");
}

// The queue is filled and emptied several times, so its ring wraps.
Status servesBothInOrder(Fixture& test) {
  const u32 slot = test.mtu() + 64;
  const auto [message, buffers] = TRY(test.registered(slot, kSharedDepth * slot));
  const QpPairs pairs = TRY(connectBoth(test));
  for (u32 round = 0; round < 3; ++round) {
    std::array<TrackedWr*, kSharedDepth> receives{};
    for (u32 index = 0; index < kSharedDepth; ++index)
      receives[index] = TRY(test.responder.postReceive(buffers.part(index * slot, slot)));
    for (u32 index = 0; index < kSharedDepth; ++index) {
      const u64 length = index % 4 == 0 ? slot : test.random().below(slot);
      TRY(deliver(test, *pairs[test.random().below(2)], *receives[index], message.first(length),
                  buffers.part(index * slot, length)));
    }
  }
  return {};
}

Status outlivesAConnection(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(kWord));
  const QpPairs pairs = TRY(connectBoth(test));
  TrackedWr* receive = TRY(test.responder.postReceive(buffer));

  TRY(test.requester.queue(KP_OP_READ, message, buffer.withKeyBitsFlipped(1)));
  TRY(test.requester.runRefused(Violation::protection, Place::remote));
  return deliver(test, *pairs[0], *receive, message, buffer);
}

Status emptyQueueMakesSenderWait(Fixture& test) {
  const MrRange buffer = TRY(test.proven());
  TRY(connectBoth(test));
  Step& send = TRY(test.queueUse(buffer))->withoutReceive();
  TRY(test.requester.post());
  TRY(test.pause(20 * kMillisecond));
  TRY(test.responder.postReceive(send));
  return test.requester.finish();
}

Status checksKeys(Fixture& test) {
  const MrRange buffer = TRY(test.proven());
  TRY(connectBoth(test));
  return test.expectRefused(buffer.withKeyBitsFlipped(1));
}

// When the event may come is left open: drivers differ on whether the limit itself is "below" it.
Status limitRaisesAnEvent(Fixture& test) {
  constexpr u32 kLimit = kSharedDepth / 2;
  const auto [message, buffer] = TRY(test.registered(kWord));
  Srq* queue = TRY(createSrq(test));
  const QpPairs pairs = TRY(connectBoth(test, queue));
  std::array<TrackedWr*, kSharedDepth> receives{};
  for (TrackedWr*& receive : receives) receive = TRY(test.responder.postReceive(buffer));
  test.doing().append("arming the SRQ's limit");
  TRY(queue->arm(kLimit));
  for (TrackedWr* receive : receives) TRY(deliver(test, *pairs[0], *receive, message, buffer));
  test.doing().append("emptying an armed SRQ");
  return test.loopback().await("SRQ limit event",
                               [&] { return (queue->events() & bitOf(KP_EVENT_SRQ_LIMIT_REACHED)) != 0; });
}

constexpr Case kSrqCases[] = {
    {"in_order", servesBothInOrder, kSend | kWriteImm, kSharedReceives},
    {"outlives_connection", outlivesAConnection, kSend, kSharedReceives},
    {"empty", emptyQueueMakesSenderWait, kSend, kSharedReceives | kInfiniBand},
    {"limit", limitRaisesAnEvent, kSend, kSharedReceives},
    {"bad_key", checksKeys, kSend, kSharedReceives},
};

}  // namespace

constinit const Family kSharedQueue{"srq", kSrqCases};

}  // namespace krping::conform
