// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// UC: nothing is acknowledged, so what the responder cannot take is lost, and the next message arrives.

#include "krping/conform/unreliable.hpp"

namespace krping::conform {
namespace {

Status messagesArrive(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 5));
  TRY(test.connectByHand(KP_QP_UC));
  for (const u32 length : {1U, test.mtu(), test.mtu() + 1, near.length})
    TRY(test.requester.transfer(test.opcode(), near.first(length), far.first(length)));
  return {};
}

// Each message's first packet sets the number that the responder expects.
Status anyFirstNumberWillDo(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 5));
  for (const u32 length : {1U, near.length}) {
    TRY(test.createPair(KP_QP_UC));
    test.requester.attr().sq_psn = 0xfffffe;
    TRY(test.bringUp());
    for (u32 round = 0; round < 2; ++round)
      TRY(test.requester.transfer(test.opcode(), near.first(length), far.first(length)));
  }
  return {};
}

Status ucSenderDoesNotWait(Fixture& test) { return senderDoesNotWait(test, KP_QP_UC); }

// The responder may stop, or go on.
Status expectLost(Fixture& test) {
  test.expectErrors();
  TRY(test.awaitStatus(*TRY(test.requester.postAndForget()), KP_WC_SUCCESS));
  return test.pause();
}

Status keysAreChecked(Fixture& test) {
  const auto [near, far] = TRY(test.registered(test.mtu() + 5));
  TRY(test.connectByHand(KP_QP_UC));
  TRY(test.requester.queue(KP_OP_WRITE, near, far.withKeyBitsFlipped(1)));
  return expectLost(test);
}

Status accessIsChecked(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair(KP_QP_UC));
  test.responder.attr().qp_access_flags = 0;
  TRY(test.bringUp());
  TRY(test.requester.queue(KP_OP_WRITE, near, far));
  return expectLost(test);
}

Status receiveIsNotOutgrown(Fixture& test) {
  const auto [near, far] = TRY(test.registered(test.mtu() + 5));
  TRY(test.connectByHand(KP_QP_UC));
  const MrRange room = far.first(far.length - 1);
  Step& step = *TRY(test.requester.queue(KP_OP_SEND, near, room));
  TRY(test.responder.postReceive(step));
  const TrackedWr& received = *step.received;
  TRY(expectLost(test));
  TRY(test.stop(test.responder));
  TRY(test.await(received));
  room.shadow->acceptAsItIs(room.offset, room.length);
  return expectFailure(received);
}

Status nothingIsFetched(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.connectByHand(KP_QP_UC));
  TRY(test.requester.queue(test.opcode(), near, far));
  return test.requester.runImpossible();
}

constexpr Case kUcCases[] = {
    {"", messagesArrive, kSend | kWriteImm | kWrite | kSendImm},
    {"any_psn", anyFirstNumberWillDo, kSend | kWriteImm},
    {"no_receive", ucSenderDoesNotWait, kSend | kWriteImm},
    {"bad_key", keysAreChecked, 0, kMrs},
    {"no_access", accessIsChecked, 0, kMrs},
    {"too_long", receiveIsNotOutgrown},
    {"cannot", nothingIsFetched, kRead | kFetchAdd, kCleanRecord},
};

}  // namespace

// The first may yet be on its way when the receive is posted, so the two are alike.
Status senderDoesNotWait(Fixture& test, kp_qp_type type) {
  const u32 length = type == KP_QP_UD ? kWord : 2 * test.mtu() + 5;
  const auto [near, far] = TRY(test.registered(length, kGrhBytes + length));
  TRY(test.connectByHand(type));
  TRY(test.requester.queue(test.opcode(), near, far))->withoutReceive();
  TRY(test.awaitStatus(*TRY(test.requester.postAndForget()), KP_WC_SUCCESS));
  TRY(test.pause());
  return test.requester.transfer(test.opcode(), near, far);
}

constinit const Family kUc{"uc", kUcCases, kInfiniBand};

}  // namespace krping::conform
