// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// UD: a message goes to the QP that its request names, and arrives behind a routing header.

#include "krping/conform/unreliable.hpp"

namespace krping::conform {
namespace {

using Datagram = std::array<MrRange, 2>;

// The memory for a message and for its receive, and then two UD QPs in RESET.
Result<Datagram> prepareDatagram(Fixture& test, u32 length = 64) {
  const Datagram memory = TRY(test.registered(length, kGrhBytes + length));
  TRY(test.createPair(KP_QP_UD));
  return memory;
}

Result<Datagram> connectUd(Fixture& test, u32 length = 64) {
  const Datagram memory = TRY(prepareDatagram(test, length));
  TRY(test.bringUp());
  return memory;
}

Status datagramsArrive(Fixture& test) {
  const auto [message, buffer] = TRY(connectUd(test, test.mtu()));
  for (const u32 length : {1U, 0U, 2U, 3U, 4U, test.mtu() - 1, test.mtu()})
    TRY(test.requester.transfer(test.opcode(), message.first(length), buffer));
  return test.requester.transfer(test.opcode(), message.first(5), buffer.first(kGrhBytes + 5));
}

Status inlineDatagram(Fixture& test) {
  const auto [message, buffer] = TRY(connectUd(test));
  TRY(test.needInline(1));
  TRY(test.requester.queue(KP_OP_SEND, message.first(std::min(33U, test.inlineBytes())), buffer))->inlined();
  return test.requester.run();
}

// The MAD layer gathers a header and a payload, and IPoIB has scattered the routing header by itself.
Status datagramLists(Fixture& test) {
  TRY(test.needSendSges(2));
  if (test.usualAttr().recvSges < 2) return unsupported("the device takes too few SGEs");
  const auto [message, buffer] = TRY(connectUd(test, 200));
  const std::array gather{message.last(24), message.first(100)};
  for (const u32 cut : {kGrhBytes, kGrhBytes + 4, 64U}) {
    const std::array scatter{buffer.last(cut), buffer.first(buffer.length - cut)};
    TRY(test.requester.transfer(KP_OP_SEND, gather, scatter));
  }
  return {};
}

Status eachRequestHasItsOwnTarget(Fixture& test) {
  const auto [message, buffers] = TRY(test.registered(kWord, 2 * (kGrhBytes + kWord)));
  TRY(test.createPair(KP_QP_UD));
  test.responder.attr().qkey ^= 1;
  TRY(test.bringUp());
  const kp_ud_target other{test.requester.connection().target().ah, test.responder.connection().number(),
                           test.responder.attr().qkey};
  Step copy;
  TRY(copy.prepare(KP_OP_SEND, message, buffers.last(kGrhBytes + kWord), 0));
  TRY(test.responder.postReceive(copy));

  TRY(test.connectByHand(KP_QP_UD));
  copy.makeDatagram(test.requester.connection());
  TRY(test.requester.queue(KP_OP_SEND, message, {}))->withoutReceive().request.ud = other;
  TRY(test.requester.queue(KP_OP_SEND, message, buffers.first(kGrhBytes + kWord)));
  TRY(test.requester.post());
  TRY(test.responder.finishReceive(copy));
  return test.requester.finish();
}

// If the first were taken, its length would show in the receive that is meant for the second.
Status expectDropped(Fixture& test, const Datagram& memory, const kp_ud_target& wrong,
                     const kp_ud_target& right) {
  TRY(test.requester.queue(KP_OP_SEND, memory[0].first(9), {}))->withoutReceive().request.ud = wrong;
  TRY(test.requester.queue(KP_OP_SEND, memory[0], memory[1]))->request.ud = right;
  return test.requester.run();
}

Status dropEachWrongQkey(Fixture& test) {
  const Datagram memory = TRY(connectUd(test));
  const kp_ud_target right = test.requester.connection().target();
  for (const u32 bit : {0U, 15U, 30U})
    TRY(expectDropped(test, memory, {right.ah, right.qp_number, right.qkey ^ 1U << bit}, right));
  return {};
}

Status wrongQkeysAreCounted(Fixture& test) {
  constexpr u32 kSaturated = 0xffff;
  if ((TRY(test.responder.queryDevice()).device_cap_flags & KP_DEVICE_BAD_QKEY_CNTR) == 0)
    return unsupported("the device does not count them (BAD_QKEY_CNTR)");
  const u32 before = TRY(test.responder.queryPort()).qkey_viol_cntr;
  TRY(dropEachWrongQkey(test));
  test.doing().append("three datagrams with wrong Q_Keys");
  return expectAtLeast("qkey_viol_cntr", std::min(before + 3, kSaturated),
                       TRY(test.responder.queryPort()).qkey_viol_cntr);
}

// A request's Q_Key with its top bit set stands for the sending QP's own.
Status ownQkeyByTopBit(Fixture& test) {
  const auto [message, buffer] = TRY(connectUd(test));
  TRY(test.requester.queue(KP_OP_SEND, message, buffer))->request.ud.qkey = 0x80000001;
  return test.requester.run();
}

Status qkeyChanges(Fixture& test) {
  const Datagram memory = TRY(connectUd(test));
  const kp_ud_target old = test.requester.connection().target();
  test.responder.attr().qkey = old.qkey + 1;
  TRY(test.responder.moveTo(KP_QPS_RTS, KP_QP_QKEY));
  return expectDropped(test, memory, old, {old.ah, old.qp_number, old.qkey + 1});
}

// Only a UD QP in RTR or later takes one.
template <kp_qp_type type, kp_qp_state state>
Status notForThatQp(Fixture& test) {
  const MrRange untouched = TRY(test.responder.registered(kGrhBytes + 64));
  const Datagram memory = TRY(test.registered(64, kGrhBytes + 64));
  TRY(test.createPair(type));
  TRY(test.responder.advanceTo(state));
  const TrackedWr& waiting = *TRY(test.responder.postReceive(untouched));
  const u32 number = test.responder.connection().number();

  TRY(test.connectByHand(KP_QP_UD));
  const kp_ud_target right = test.requester.connection().target();
  TRY(expectDropped(test, memory, {right.ah, number, right.qkey}, right));
  TRY(test.pause());
  return expectPending(waiting, "on a QP that takes no datagrams");
}

Status receivesInRtr(Fixture& test) {
  const auto [message, buffer] = TRY(prepareDatagram(test));
  TRY(test.responder.advanceTo(KP_QPS_RTR));
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  return test.requester.transfer(KP_OP_SEND, message, buffer);
}

Status udSenderDoesNotWait(Fixture& test) { return senderDoesNotWait(test, KP_QP_UD); }

// Whether its sender hears of it is left open.
Status overTheMtuNothingArrives(Fixture& test) {
  const auto [message, buffer] = TRY(connectUd(test, 4 * kKiB + 1));
  Step& step = *TRY(test.requester.queue(KP_OP_SEND, message, buffer));
  TRY(test.responder.postReceive(step));
  const TrackedWr& received = *step.received;
  test.expectErrors();
  if (const auto sent = test.requester.postAndForget(); sent)
    TRY(test.await(**sent));
  else if (!isRefusedPost(sent))
    return Failure(sent.error());
  TRY(test.pause());
  return expectPending(received, "for a datagram that fits the MTU");
}

// The receive has room for the message, but not for the header too. It fails, or the datagram is dropped.
Status headerCountsAgainstTheReceive(Fixture& test) {
  const auto [message, buffer] = TRY(connectUd(test));
  const MrRange room = buffer.first(buffer.length - 1);
  const TrackedWr& received = *TRY(test.responder.postReceive(room));
  test.expectErrors();
  TRY(test.requester.queue(KP_OP_SEND, message, {}))->withoutReceive();
  TRY(test.awaitStatus(*TRY(test.requester.postAndForget()), KP_WC_SUCCESS));
  TRY(test.pause());
  TRY(test.stop(test.responder));
  TRY(test.await(received));
  room.shadow->acceptAsItIs(room.offset, room.length);
  return expectFailure(received);
}

// IPoIB brings a QP back from SQE. A driver may go to ERR instead.
Status failedSendStopsTheQueue(Fixture& test) {
  const auto [message, buffer] = TRY(connectUd(test));
  TRY(test.requester.queue(KP_OP_SEND, message.withKeyBitsFlipped(1), {}))->withoutReceive();
  TRY(test.requester.runImpossible());
  const kp_qp_state state = TRY(test.requester.connection().query(KP_QP_STATE)).qp_state;
  if (state == KP_QPS_ERR) return {};
  if (state == KP_QPS_SQE) TRY(test.requester.moveTo(KP_QPS_RTS));
  TRY(test.requester.queue(KP_OP_SEND, message, buffer));
  TRY(test.requester.post());
  const Step& next = *test.requester.steps().begin();
  TRY(test.await(*next.sent));
  // The error state may come a little after the completion.
  return state == KP_QPS_RTS && next.sent->wc.status == KP_WC_WR_FLUSH_ERR ? Status()
                                                                           : test.requester.finish();
}

Status attachesToAGroup(Fixture& test) {
  constexpr kp_port_address kGroup{.gid = {0xff, 0x12, 'k', 'r', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1},
                                   .lid = 0xc0de};
  TRY(test.connectByHand(KP_QP_UD));
  test.doing().append("attaching to a multicast group");
  TRY(test.responder.connection().attach(kGroup));
  return test.responder.connection().detach();
}

constexpr Case kDatagramCases[] = {
    {"", datagramsArrive, kSend | kSendImm},
    {"inline", inlineDatagram},
    {"lists", datagramLists},
    {"targets", eachRequestHasItsOwnTarget},
    {"wrong_qkey", dropEachWrongQkey},
    {"qkey_counter", wrongQkeysAreCounted},
    {"own_qkey", ownQkeyByTopBit},
    {"new_qkey", qkeyChanges},
    {"in_init", notForThatQp<KP_QP_UD, KP_QPS_INIT>},
    {"in_rtr", receivesInRtr},
    {"to_rc", notForThatQp<KP_QP_RC, KP_QPS_RTS>},
    {"no_receive", udSenderDoesNotWait, kSend},
    {"over_mtu", overTheMtuNothingArrives, 0, kCleanRecord},
    {"short_receive", headerCountsAgainstTheReceive},
    {"bad_lkey", failedSendStopsTheQueue, 0, kMrs},
    {"attach", attachesToAGroup, 0, kGroups},
};

}  // namespace

constinit const Family kUd{"ud", kDatagramCases, kInfiniBand};

}  // namespace krping::conform
