// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// RC QPs that are connected without rdma_cm: their path MTUs and their sequence numbers.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kPsns = 1 << 24;
constexpr u32 kLeastMtu = 256;

u32 lengthFor(const Fixture& test, u32 packets) {
  return test.tries(kAtomics) ? kWord : (packets - 1) * test.mtu() + 5;
}

Status carriesData(Fixture& test) {
  const auto [near, far] = TRY(test.registered(lengthFor(test, 3)));
  TRY(test.connectByHand());
  for (const u32 length : {1U, near.length})
    TRY(test.requester.transfer(test.opcode(), near.first(length), far.first(length)));
  return {};
}

Status pathReadsBack(Fixture& test) {
  TRY(test.connectByHand());
  test.doing().append("querying a connected QP");
  const kp_qp_attr found =
      TRY(test.requester.connection().query(KP_QP_STATE | KP_QP_PATH_MTU | KP_QP_DEST_QPN));
  TRY(expectValue("qp_state", KP_QPS_RTS, found.qp_state));
  TRY(expectValue("path_mtu", test.requester.attr().path_mtu, found.path_mtu));
  return expectValue("dest_qp_num", test.responder.connection().number(), found.dest_qp_num);
}

Status connectWithMtu(Fixture& test, u32 mtu, const QpAttr& attr) {
  TRY(test.createPair(attr, attr));
  test.requester.attr().path_mtu = test.responder.attr().path_mtu = mtu;
  return test.bringUp();
}

Status everyPathMtu(Fixture& test) {
  const auto [near, far] = TRY(test.registered(2 * test.mtu() + 1));
  for (u32 mtu = kLeastMtu; mtu <= test.mtu(); mtu *= 2) {
    TRY(connectWithMtu(test, mtu, test.usualAttr()));
    TRY(expectValue("path_mtu", mtu, TRY(test.requester.connection().query(KP_QP_PATH_MTU)).path_mtu));
    for (const u32 length : {mtu, mtu + 1, 2 * mtu + 1})
      TRY(test.requester.transfer(test.opcode(), near.first(length), far.first(length)));
  }
  return {};
}

// If both ends ignored their path MTU, nothing else would show it.
template <bool senderHasLarger>
Status unlikeMtus(Fixture& test) {
  if (test.mtu() == kLeastMtu) return unsupported("the port has only one MTU");
  const auto [near, far] = TRY(test.registered(4 * kLeastMtu + 1));
  TRY(test.createPair());
  test.requester.attr().path_mtu = senderHasLarger ? 2 * kLeastMtu : kLeastMtu;
  test.responder.attr().path_mtu = senderHasLarger ? kLeastMtu : 2 * kLeastMtu;
  test.requester.giveUpSoon();
  TRY(test.bringUp());
  test.expectErrors();
  TRY(test.requester.queue(test.opcode(), near, far));
  const TrackedWr& sent = *TRY(test.requester.postAndForget());
  TRY(test.await(sent));
  TRY(expectFailure(sent));
  far.shadow->acceptAsItIs(far.offset, far.length);
  return {};
}

// A message straddles the end of the numbers, and their middle, where a signed difference turns.
Status sequenceNumbersWrap(Fixture& test) {
  constexpr u32 kMessages = 4;
  const u32 length = lengthFor(test, 3);
  const auto [near, far] = TRY(test.registered(kMessages * length));
  for (const u32 first : {kPsns - 1, kPsns - 2, kPsns - 6, kPsns / 2 - 2}) {
    TRY(test.createPair());
    test.requester.attr().sq_psn = test.responder.attr().rq_psn = first;
    TRY(test.bringUp());
    for (u32 at = 0; at < near.length; at += length)
      TRY(test.requester.queue(test.opcode(), near.part(at, length), far.part(at, length)));
    TRY(test.requester.run());
  }
  return {};
}

// Each has more packets than a requester leaves unacknowledged.
Status manyPacketsInARow(Fixture& test) {
  constexpr u32 kLength = 200 * kLeastMtu + 1;
  const auto [near, far] = TRY(test.registered(2 * kLength));
  TRY(connectWithMtu(test, kLeastMtu, test.usualAttr()));
  for (const u32 at : {0U, kLength})
    TRY(test.requester.queue(test.opcode(), near.part(at, kLength), far.part(at, kLength)));
  return test.requester.run();
}

// The last packet of a WRITE is sent again by itself, from the middle of the inline data.
Status inlineDataSpansPackets(Fixture& test) {
  constexpr u32 kLength = kLeastMtu + 9;
  const auto [near, far] = TRY(test.registered(kLength));
  QpAttr attr = test.usualAttr();
  attr.inlineBytes = 2 * kLeastMtu;
  TRY(connectWithMtu(test, kLeastMtu, attr));
  TRY(test.needInline(kLength));
  Step& step = TRY(test.requester.queue(test.opcode(), near, far))->inlined().withoutReceive();
  TRY(test.requester.post());
  TRY(test.pause());
  TRY(test.responder.postReceive(step));
  return test.requester.finish();
}

// To the responder, a packet before it has been lost.
Status gapStopsEverything(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  test.requester.attr().sq_psn = (test.responder.attr().rq_psn + 1) % kPsns;
  test.requester.giveUpSoon();
  TRY(test.bringUp());
  test.expectErrors();
  TRY(test.requester.queue(test.opcode(), near, far));
  return test.awaitStatus(*TRY(test.requester.postAndForget()), KP_WC_RETRY_EXC_ERR);
}

// A requester that starts again from its first number is, to the responder, one that has missed the answers.
Status duplicatesHappenOnce(Fixture& test) {
  constexpr u32 kMessages = 3;
  const u32 length = lengthFor(test, 2);
  const auto [near, far] = TRY(test.registered((kMessages + 1) * length));
  const MrRange answers = TRY(test.requester.registered(near.length));
  TRY(test.createPair());
  test.requester.attr().sq_psn = test.responder.attr().rq_psn = kPsns - 2;
  if (test.requester.attr().max_rd_atomic < kMessages) return unsupported("the device keeps too few answers");
  TRY(test.bringUp());
  std::array<WorkRequest, kMessages> again;
  for (u32 index = 0; index < kMessages; ++index) {
    again[index] = TRY(test.requester.queue(test.opcode(), near.part(index * length, length),
                                            far.part(index * length, length)))
                       ->request;
    // Other bytes go out, or the answer comes to another place.
    again[index].sge = {answers.address + index * length, length, answers.lkey};
  }
  // A WRITE would be closed by a barrier, with a number of its own.
  TRY(test.requester.post());
  for (const Step& step : test.requester.steps()) TRY(test.requester.finishStep(step));
  test.requester.forget();

  TRY(test.requester.moveTo(KP_QPS_RESET));
  TRY(test.requester.advanceTo(KP_QPS_RTS));
  TrackedWr* waiting = TRY(test.responder.postReceive(far.last(length)));
  // In one post: the answer to each may name the last.
  const Step* last = nullptr;
  for (const WorkRequest& request : again) last = &TRY(test.requester.queue(request))->withoutReceive();
  TRY(test.requester.post());
  test.doing().print("a {} that the responder has had before", nameOf(test.opcode()));
  TRY(test.awaitStatus(*last->sent, KP_WC_SUCCESS));
  test.requester.forget();
  if (test.tries(kRead | kAtomics))
    std::ranges::copy(near.shadow->expected(near.offset, kMessages * length),
                      answers.shadow->expect(answers.offset, kMessages * length, {1, test.opcode()}).begin());
  TRY(test.requester.queue(KP_OP_SEND, near.last(length), far.last(length)))->received = waiting;
  return test.requester.run();
}

constexpr Case kRcByHandCases[] = {
    {"by_hand", carriesData, kTransfers},
    {"attributes", pathReadsBack},
    {"path_mtus", everyPathMtu, kTransfers},
    {"larger_mtu", unlikeMtus<true>, kWrite | kSend},
    {"smaller_mtu", unlikeMtus<false>, kWrite | kSend},
    {"many_packets", manyPacketsInARow, kTransfers},
    {"long_inline", inlineDataSpansPackets, kSend | kWriteImm},
    {"psn_wrap", sequenceNumbersWrap, kTransfers | kFetchAdd},
    {"psn_gap", gapStopsEverything, kTransfers},
    {"duplicate", duplicatesHappenOnce, kTransfers | kAtomics},
};

}  // namespace

constinit const Family kQp{"qp", kRcByHandCases, kInfiniBand};

}  // namespace krping::conform
