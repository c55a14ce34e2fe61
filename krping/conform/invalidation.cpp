// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The three ways to close an MR. Each closes the one that it names, and only under its current key.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

enum class Way : u8 { local, remote };

// Queues the invalidation of one of the responder's keys, and gives the QP that is to post it.
Result<TestQp*> queueClosing(Fixture& test, Way way, u32 key) {
  TestQp& qp = way == Way::local ? test.responder : test.requester;
  TRY(way == Way::local ? qp.queueInvalidation(key) : qp.queue(KP_OP_SEND_WITH_INV, {}, {}))->request.rkey =
      key;
  return &qp;
}

Status expectCannotClose(Fixture& test, Way way, u32 key) {
  return TRY(queueClosing(test, way, key))
      ->runRefused(Violation::keyChange, way == Way::local ? Place::local : Place::receive);
}

template <Way way>
Status sparesOtherMrs(Fixture& test) {
  const MrRange before = TRY(test.proven());
  const MrRange memory =
      TRY(test.responder.registered(*before.shadow, before.offset, kWord, test.allAccess()));
  const MrRange after = TRY(test.proven());
  TRY(TRY(queueClosing(test, way, memory.rkey))->run());
  TRY(test.expectAllowed(before));
  return test.expectAllowed(after);
}

// The key travels with the last packet. An MR that stayed valid could not be registered again.
Status remoteAtAnyLength(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(2 * test.mtu() + 1));
  MrRange memory = TRY(test.responder.registered(kWord));
  for (const u32 length : {0U, 1U, test.mtu(), test.mtu() + 1, message.length}) {
    Step* send = TRY(test.requester.queue(KP_OP_SEND_WITH_INV, message.first(length), buffer));
    send->request.rkey = memory.rkey;
    if (length == 1 && !test.device().quirks().losesSolicited) send->request.flags |= KP_SEND_SOLICITED;
    if (length == test.mtu()) send->unsignalled();
    TRY(test.requester.run());
    TRY(test.responder.registerMapped(memory, test.allAccess()));
  }
  return {};
}

Status plainSendClosesNothing(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  TRY(test.requester.queue(KP_OP_SEND, {}, {}))->request.rkey = memory.rkey;
  TRY(test.requester.run());
  return test.expectAllowed(memory);
}

// Whatever its access flags, an MR that stayed valid could not be registered again.
Status localWithAnyAccess(Fixture& test) {
  MrRange memory = TRY(test.responder.registered(kWord));
  for (const u32 access : {0U, u32{KP_ACCESS_LOCAL_WRITE}, u32{KP_ACCESS_REMOTE_READ}, test.allAccess()}) {
    TRY(test.responder.invalidate(memory));
    TRY(test.responder.registerMapped(memory, access));
  }
  return {};
}

Status closingTwiceIsHarmless(Fixture& test) {
  MrRange memory = TRY(test.proven());
  TRY(test.responder.invalidate(memory));
  TRY(test.responder.invalidate(memory));
  TRY(test.responder.registerMapped(memory, test.allAccess()));
  return test.expectAllowed(memory);
}

template <Way way>
Status closes(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  TRY(way == Way::local ? test.owner().invalidate(memory) : TRY(queueClosing(test, way, memory.rkey))->run());
  return test.expectRefused(memory);
}

Status longSendCloses(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  const auto [message, buffer] = TRY(test.registered(2 * test.mtu() + 1));
  TRY(test.requester.queue(KP_OP_SEND_WITH_INV, message, buffer))->request.rkey = memory.rkey;
  TRY(test.requester.run());
  return test.expectRefused(memory);
}

Status unsignalledCloses(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  TRY(test.owner().queueInvalidation(memory.rkey))->unsignalled();
  TRY(test.owner().run());
  return test.expectRefused(memory);
}

// A key counts when it is used, not when it is posted.
Status closesAPostedReceive(Fixture& test) {
  const MrRange buffer = TRY(test.proven());
  TrackedWr* receive = TRY(test.responder.postReceive(buffer));
  TRY(test.responder.invalidate(buffer));
  TRY(test.queueUse(buffer))->received = receive;
  return test.requester.runRefused(Violation::protection, Place::receive);
}

Status closesForEveryConnection(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  QpPair& first = test.pair();
  TRY(test.connect());
  TRY(test.responder.invalidate(memory));
  test.switchTo(first);
  return test.expectRefused(memory);
}

// The whole of the transfer gets through before the key dies.
Status fencedWaitsForTransfer(Fixture& test) {
  const MrRange memory = TRY(test.requester.registered(96 * kKiB));
  TRY(test.queueUse(memory));
  TRY(test.requester.queueInvalidation(memory.rkey))->fenced();
  TRY(test.requester.run());
  return test.expectRefused(memory.first(kWord));
}

Status readClosesItsSink(Fixture& test) {
  const auto [sink, source] = TRY(test.registered(3 * test.mtu()));
  TRY(test.requester.transfer(KP_OP_READ_WITH_INV, sink, source));
  TRY(test.requester.transfer(KP_OP_READ, TRY(test.requester.registered(1)), source.first(1)));
  return test.expectRefused(sink.first(kWord));
}

template <Way way>
Status staleKeyClosesNothing(Fixture& test) {
  const MrRange stale = TRY(test.proven());
  const MrRange current = TRY(test.responder.reregister(stale, stale, test.allAccess()));
  TRY(expectCannotClose(test, way, stale.rkey));
  TRY(test.connect());
  return test.expectAllowed(current);
}

template <Way way>
Status unknownKeyIsRefused(Fixture& test) {
  const MrRange memory = TRY(test.responder.registered(kWord));
  *memory.mr = Mr();
  return expectCannotClose(test, way, memory.rkey);
}

template <Way way>
Status otherPdIsRefused(Fixture& test) {
  return expectCannotClose(test, way, TRY(test.requester.registered(kWord)).rkey);
}

// Every receive that the peer has posted depends on that key.
Status dmaKeyCannotBeClosed(Fixture& test) {
  TRY(test.needLocalDmaKey());
  return expectCannotClose(test, Way::remote, test.responder.qp().device().info().local_dma_lkey);
}

constexpr Case kInvalidateCases[] = {
    {"local_spares_others", sparesOtherMrs<Way::local>, kWrite, kFastReg},
    {"remote_spares_others", sparesOtherMrs<Way::remote>, kWrite, kFastReg},
    {"remote_any_length", remoteAtAnyLength, 0, kFastReg},
    {"local_any_rights", localWithAnyAccess, 0, kFastReg},
    {"not_by_plain_send", plainSendClosesNothing, kWrite, kFastReg},
    {"twice", closingTwiceIsHarmless, kWrite, kFastReg},
    {"local", closes<Way::local>, kByRkey | kByLkey, kFastReg},
    {"remote", closes<Way::remote>, kTransfers, kFastReg},
    {"remote_long", longSendCloses, kWrite, kFastReg},
    {"unsignalled", unsignalledCloses, kWrite, kFastReg},
    {"posted_receive", closesAPostedReceive, kSend, kFastReg},
    {"every_connection", closesForEveryConnection, kWrite, kFastReg},
    {"fenced", fencedWaitsForTransfer, kSource | kSink, kFastReg},
    {"by_read", readClosesItsSink, kSource, kFastReg},
    {"local_stale_key", staleKeyClosesNothing<Way::local>, kWrite, kFastReg},
    {"remote_stale_key", staleKeyClosesNothing<Way::remote>, kWrite, kFastReg},
    {"local_unknown_key", unknownKeyIsRefused<Way::local>, 0, kFastReg},
    {"remote_unknown_key", unknownKeyIsRefused<Way::remote>, 0, kFastReg},
    {"local_other_domain", otherPdIsRefused<Way::local>, 0, kFastReg | kOnePort},
    {"remote_other_domain", otherPdIsRefused<Way::remote>, 0, kFastReg | kOnePort},
    {"remote_dma_lkey", dmaKeyCannotBeClosed, 0, kFastReg},
};

}  // namespace

constinit const Family kInvalidation{"invalidate", kInvalidateCases};

}  // namespace krping::conform
