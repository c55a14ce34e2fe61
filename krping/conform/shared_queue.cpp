// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A shared receive queue hands its receives out in order, each to one message, on the connection it came by.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kSharedDepth = 15;  // one short of a power of two, which leaves a ring no slack

using QpPairs = std::array<QpPair*, 2>;

Result<Srq*> createSrq(Fixture& test, u32 sges = 1) { return test.createSrq(kSharedDepth, sges); }

Result<kp_srq_attr> querySrq(const Srq& queue) {
  kp_srq_attr attr{};
  TRY(checkOptional(kp_srq_query(queue.get(), &attr), "query_srq"));
  return attr;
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
  TRY(test.requester.queue(test.tries(kWriteImm) ? KP_OP_WRITE_WITH_IMM : KP_OP_SEND, message, buffer))
      ->received = &receive;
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

// The failure takes its own receive, and no other.
Status sharedReceiveTooShort(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(kWord));
  const QpPairs pairs = TRY(connectBoth(test));
  Step& step = *TRY(test.requester.queue(KP_OP_SEND, message, buffer.first(kWord - 1)));
  TRY(test.responder.postReceive(step));
  TrackedWr& next = *TRY(test.responder.postReceive(buffer));
  TRY(test.requester.runRefused(Violation::shortReceive, Place::receive));
  return deliver(test, *pairs[0], next, message, buffer);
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
  return test.watchFor("SRQ limit event",
                       [&] { return (queue->events() & bitOf(KP_EVENT_SRQ_LIMIT_REACHED)) != 0; });
}

// An SRQ under one connection, with receives that are used in the order of their posting.
class Stock {
 public:
  explicit Stock(Fixture& test) : test_(test) {}

  Status open() {
    memory_ = TRY(test_.registered(kWord));
    queue_ = TRY(createSrq(test_));
    QpAttr shared = test_.usualAttr();
    shared.srq = queue_->get();
    shared.recvDepth = kMost;  // for its CQ
    return test_.connect(test_.usualAttr(), shared);
  }
  const Srq& queue() const { return *queue_; }

  Status add(u32 count) {
    for (; count != 0; --count, ++added_)
      receives_[added_ % kMost] = TRY(test_.responder.postReceive(memory_[1]));
    return {};
  }
  Status use(u32 count) {
    for (; count != 0; --count)
      TRY(deliver(test_, test_.pair(), *receives_[used_++ % kMost], memory_[0], memory_[1]));
    return {};
  }
  u32 left() const { return added_ - used_; }
  Status expectLimitsReached(u32 count) const {
    test_.doing().print("an SRQ with {} receives left", left());
    TRY(test_.watchFor("SRQ limit event", [&] { return kp_srq_limits_reached(queue_->get()) >= count; }));
    TRY(test_.pause());
    const u32 found = kp_srq_limits_reached(queue_->get());
    return found == count ? Status()
                          : fail(Symptom::event, "expected {} limit events, found {}", count, found);
  }

  static constexpr u32 kMost = 64;

 private:
  Fixture& test_;
  Srq* queue_ = nullptr;
  std::array<MrRange, 2> memory_;
  std::array<TrackedWr*, kMost> receives_{};
  u32 added_ = 0;
  u32 used_ = 0;
};

Status sizesReadBack(Fixture& test) {
  const u32 sges = std::min(2, TRY(test.responder.queryDevice()).max_srq_sge);
  const Srq& queue = *TRY(createSrq(test, sges));
  test.doing().append("a new SRQ");
  TRY(expectAtLeast("its max_wr", kSharedDepth, queue.granted().max_wr));
  TRY(expectAtLeast("its max_sge", sges, queue.granted().max_sge));
  const kp_srq_attr found = TRY(querySrq(queue));
  TRY(expectAtLeast("query_srq's max_wr", queue.granted().max_wr, found.max_wr));
  TRY(expectAtLeast("query_srq's max_sge", queue.granted().max_sge, found.max_sge));
  return expectValue("query_srq's srq_limit", 0, found.srq_limit);
}

// The event comes once, within one receive of the limit, and again only once the limit is set again.
Status limitIsExact(Fixture& test) {
  Stock stock(test);
  TRY(stock.open());
  for (u32 events = 0; const u32 limit : {9U, 4U}) {
    TRY(stock.add(kSharedDepth - stock.left()));
    TRY(stock.queue().arm(limit));
    TRY(stock.use(stock.left() - limit - 1));
    TRY(stock.expectLimitsReached(events));
    TRY(stock.use(2));
    TRY(stock.expectLimitsReached(++events));
    TRY(stock.use(2));
    TRY(stock.expectLimitsReached(events));
  }
  return {};
}

Status limitReadsBack(Fixture& test) {
  Stock stock(test);
  TRY(stock.open());
  TRY(stock.add(5));
  TRY(stock.queue().arm(3));
  test.doing().append("querying an armed SRQ");
  TRY(expectValue("srq_limit", 3, TRY(querySrq(stock.queue())).srq_limit));
  TRY(stock.use(4));
  TRY(stock.expectLimitsReached(1));
  return expectValue("srq_limit", 0, TRY(querySrq(stock.queue())).srq_limit);
}

Status limitZeroDisarms(Fixture& test) {
  Stock stock(test);
  TRY(stock.open());
  TRY(stock.add(5));
  TRY(stock.queue().arm(3));
  TRY(stock.queue().arm(0));
  TRY(stock.use(5));
  return stock.expectLimitsReached(0);
}

Status limitIsWithinTheQueue(Fixture& test) {
  const Srq& queue = *TRY(createSrq(test));
  test.doing().append("arming an SRQ");
  return expectDenied(queue.arm(4 * queue.granted().max_wr + 4), "a limit over its size");
}

// Its receives wrap round the end of the old ring.
Status resizeKeepsReceives(Fixture& test) {
  if ((TRY(test.responder.queryDevice()).device_cap_flags & KP_DEVICE_SRQ_RESIZE) == 0)
    return unsupported("the device resizes no SRQ (SRQ_RESIZE)");
  Stock stock(test);
  TRY(stock.open());
  TRY(stock.add(kSharedDepth));
  TRY(stock.use(10));
  TRY(stock.add(6));
  test.doing().append("resizing an SRQ");
  TRY(expectDenied(stock.queue().modify({.max_wr = 2}, KP_SRQ_MAX_WR), "a size under what it holds"));
  TRY(expectDenied(
      stock.queue().modify({.max_wr = test.responder.device().info().max_srq_wr + 1}, KP_SRQ_MAX_WR),
      "a size over max_srq_wr"));
  TRY(stock.queue().modify({.max_wr = 40}, KP_SRQ_MAX_WR));
  TRY(expectAtLeast("its max_wr", 40, TRY(querySrq(stock.queue())).max_wr));
  TRY(stock.add(40 - stock.left()));
  return stock.use(stock.left());
}

// It takes as many as it says, and may take more, but keeps all that it takes.
Status fullSrqLosesNothing(Fixture& test) {
  Stock stock(test);
  TRY(stock.open());
  TRY(stock.add(std::min(stock.queue().granted().max_wr, Stock::kMost)));
  if (const Status more = stock.add(Stock::kMost - stock.left()); !isRefusedPost(more)) TRY(more);
  return stock.use(stock.left());
}

Status sharedLists(Fixture& test) {
  const u32 sges = std::min(4, TRY(test.responder.queryDevice()).max_srq_sge);
  const u32 piece = test.mtu() / 2 + 3;
  const auto [message, buffer] = TRY(test.registered(sges * piece));
  TRY(connectBoth(test, TRY(createSrq(test, sges))));
  std::array<MrRange, 4> list;
  for (u32 index = 0; index < sges; ++index) list[index] = buffer.part((sges - 1 - index) * piece, piece);
  for (u32 count = sges; count != 0; --count)
    TRY(test.requester.transfer(KP_OP_SEND, message.first(count * piece),
                                MrRanges(std::span(list).first(count))));
  return {};
}

Status servesDatagrams(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(kWord, kGrhBytes + kWord));
  QpAttr shared = test.usualAttr(KP_QP_UD);
  shared.srq = TRY(createSrq(test))->get();
  TRY(test.createPair(test.usualAttr(KP_QP_UD), shared));
  TRY(test.bringUp());
  for (u32 round = 0; round < 2; ++round) TRY(test.requester.transfer(KP_OP_SEND, message, buffer));
  return {};
}

// The responder's QP draws from an SRQ in the requester's PD, and so do the receive's keys.
Status keysAreThoseOfItsPd(Fixture& test) {
  const MrRange message = TRY(test.requester.registered(kWord));
  const MrRange buffer = TRY(test.requester.registered(kWord));
  Srq* queue = TRY(test.loopback().keep<Srq>());
  TRY(queue->create(test.device(), kSharedDepth));
  TRY(connectBoth(test, queue));
  return test.requester.transfer(KP_OP_SEND, message, buffer);
}

// Its receives outlast the QPs, and go with it without a completion.
Status outlivesItsQps(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(kWord));
  const Srq* queue = TRY(createSrq(test));
  const QpPairs old = TRY(connectBoth(test, queue));
  TrackedWr& next = *TRY(test.responder.postReceive(buffer));
  const TrackedWr& last = *TRY(test.responder.postReceive(buffer));
  const QpPairs pairs = TRY(connectBoth(test, queue));
  for (QpPair* pair : old) TRY(test.disconnect(*pair));
  TRY(expectPending(next, "in its SRQ"));
  TRY(deliver(test, *pairs[0], next, message, buffer));
  return expectPending(last, "in its SRQ");
}

constexpr Case kSrqCases[] = {
    {"in_order", servesBothInOrder, kSend | kWriteImm, kSharedReceives},
    {"outlives_connection", outlivesAConnection, kSend, kSharedReceives},
    {"empty", emptyQueueMakesSenderWait, kSend, kSharedReceives | kInfiniBand},
    {"limit", limitRaisesAnEvent, kSend, kSharedReceives},
    {"bad_key", checksKeys, kSend, kSharedReceives},
    {"too_long", sharedReceiveTooShort, 0, kSharedReceives},
    {"query", sizesReadBack, 0, kSharedReceives},
    {"limit_once", limitIsExact, 0, kSharedReceives},
    {"limit_reads_back", limitReadsBack, 0, kSharedReceives},
    {"limit_zero", limitZeroDisarms, 0, kSharedReceives},
    {"limit_too_high", limitIsWithinTheQueue, 0, kSharedReceives},
    {"resize", resizeKeepsReceives, 0, kSharedReceives | kCleanRecord},
    {"full", fullSrqLosesNothing, 0, kSharedReceives},
    {"lists", sharedLists, 0, kSharedReceives},
    {"ud", servesDatagrams, 0, kSharedReceives | kInfiniBand},
    {"other_domain", keysAreThoseOfItsPd, 0, kSharedReceives | kFastReg | kOnePort},
    {"outlives_qps", outlivesItsQps, 0, kSharedReceives},
};

}  // namespace

constinit const Family kSharedQueue{"srq", kSrqCases};

}  // namespace krping::conform
