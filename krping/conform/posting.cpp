// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP takes all that its driver says it has granted, and a post that is refused says where.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kMostGranted = 256;  // that are tried

// The other queue makes room in the CQ.
template <bool sends>
Status grantedDepthIsThere(Fixture& test) {
  const MrRange buffer = TRY(test.responder.registered(kWord));
  QpAttr attr = test.usualAttr();
  attr.sendDepth = sends ? 4 : kMostGranted;
  attr.recvDepth = sends ? kMostGranted : 4;
  TRY(test.connect(attr));
  const kp_qp_cap& granted = *kp_qp_granted((sends ? test.requester : test.responder).connection().qp());
  for (u32 round = 0; round < 2; ++round) {
    for (u32 count = std::min(sends ? granted.max_send_wr : granted.max_recv_wr, kMostGranted); count != 0;
         --count)
      TRY(test.requester.queue(KP_OP_SEND, {}, buffer));
    TRY(test.requester.run());
  }
  return {};
}

// Several at once, so that a list which outgrows its slot spoils the next.
Status grantedSgesAreThere(Fixture& test) {
  constexpr u32 kMost = 32;
  constexpr u32 kRequests = 3;
  const auto [near, far] = TRY(test.registered(kRequests * kMost));
  QpAttr attr = test.usualAttr();
  attr.sendSges = attr.recvSges = 1;
  TRY(test.connect(attr));
  const bool sends = test.tries(kSource);
  const kp_qp_cap& granted = *kp_qp_granted(test.owner().connection().qp());
  const kp_device_info& info = test.ownersDevice().info();
  Array<MrRange> list;
  TRY(list.allocate(sends ? std::min({granted.max_send_sge, info.max_send_sge, kMost})
                          : std::min({granted.max_recv_sge, info.max_recv_sge, kMost})));
  for (u32 at = 0; at < near.length; at += kMost) {
    for (u32 index = 0; index < list.size(); ++index) list[index] = (sends ? near : far).part(at + index, 1);
    const MrRange other = (sends ? far : near).part(at, list.size());
    TRY(sends ? test.requester.queue(KP_OP_SEND, list.span(), other)
              : test.requester.queue(KP_OP_SEND, other, list.span()));
  }
  return test.requester.run();
}

// One byte more is refused, or carried whole.
Status grantedInlineIsThere(Fixture& test) {
  TRY(test.needInline(1));
  const u32 granted = kp_qp_granted(test.requester.connection().qp())->max_inline_data;
  if (granted >= page() / 2) return unsupported("max_inline_data is {}", granted);
  const auto [near, far] = TRY(test.registered(2 * granted + 2));
  TRY(test.connect());
  for (const u32 length : {granted, granted + 1}) {
    TRY(test.requester.queue(KP_OP_SEND, near.first(length), far.first(length)))->inlined();
    TRY(test.requester.queue(KP_OP_SEND, near.last(length), far.last(length)))->inlined();
    const Status done = test.requester.run();
    if (length == granted || !isRefusedPost(done)) TRY(done);
  }
  return {};
}

// The CPU copies it, so no device takes the empty piece for 2 GiB.
Status inlineListWithAHole(Fixture& test) {
  TRY(test.needSendSges(3));
  TRY(test.needInline(kWord));
  const auto [near, far] = TRY(test.registered(kWord));
  const std::array gather{near.last(3), near.first(0), near.first(5)};
  TRY(test.requester.queue(KP_OP_SEND, gather, far))->inlined();
  return test.requester.run();
}

Status tooLongAList(const MrRange& piece, u32 limit, Array<MrRange>& list) {
  TRY(list.allocate(limit + 1));
  std::ranges::fill(list, piece);
  return {};
}

// The two ahead of it happen, without another post, and the one behind it does not.
Status refusedSendIsNamed(Fixture& test) {
  const auto [near, far] = TRY(test.registered(4 * kWord));
  Array<MrRange> list;
  TRY(tooLongAList(near.first(1), test.device().info().max_send_sge, list));
  TRY(test.connect());
  std::array<const Step*, 4> steps{};
  for (u32 index = 0; index < steps.size(); ++index) {
    const MrRange source = near.part(index * kWord, kWord);
    steps[index] = TRY(test.requester.queue(KP_OP_SEND, index == 2 ? MrRanges(list.span()) : source,
                                            far.part(index * kWord, kWord)));
  }
  test.expectErrors();
  TRY(expectDenied(test.requester.post(), "a list over max_send_sge"));
  TRY(expectValue("bad_wr's place in the chain", 2, test.requester.connection().taken()));
  for (const Step* step : std::span(steps).first(2)) TRY(test.requester.finishStep(*step));
  TRY(test.pause());
  return expectPending(*steps[2]->received, "for a SEND that was not refused");
}

template <bool shared, bool spoilt>
Status chainOfReceives(Fixture& test) {
  const auto [near, far] = TRY(test.registered(4 * kWord));
  Array<MrRange> list;
  TRY(tooLongAList(
      far.last(1),
      shared ? TRY(test.responder.queryDevice()).max_srq_sge : test.responder.device().info().max_recv_sge,
      list));
  QpAttr attr = test.usualAttr();
  if (shared) attr.srq = TRY(test.createSrq())->get();
  TRY(test.connect(test.usualAttr(), attr));

  constexpr u32 kTaken = spoilt ? 2 : 4;
  std::array<Step*, 4> steps{};
  for (u32 index = 0; index < steps.size(); ++index) {
    const MrRange message = near.part(index * kWord, kWord);
    const MrRange room = far.part(index * kWord, kWord);
    steps[index] = index < kTaken ? TRY(test.requester.queue(KP_OP_SEND, message, room))
                                  : TRY(test.loopback().keep<Step>());
    if (index >= kTaken)
      TRY(steps[index]->prepare(KP_OP_SEND, message, index == kTaken ? MrRanges(list.span()) : room, 0));
  }
  u32 taken = 0;
  const Status posted = test.responder.postReceives(steps, taken);
  TRY(spoilt ? expectDenied(posted, "a list that is too long") : posted);
  TRY(expectValue("bad_wr's place in the chain", kTaken, taken));
  TRY(test.requester.run());
  return test.requester.transfer(KP_OP_SEND, near.first(kWord), far.first(kWord));
}

// In 32 bits the lengths add up to eight bytes.
Status lengthsDoNotWrap(Fixture& test) {
  TRY(test.needSendSges(3));
  const auto [near, far] = TRY(test.registered(kWord));
  const std::array<kp_sge, 3> list{{{near.address, 0x7ffffffc, near.lkey},
                                    {near.address, 0x7ffffffc, near.lkey},
                                    {near.address, 16, near.lkey}}};
  WorkRequest request = WorkRequest::write({list[0]}, {far.address, far.rkey});
  request.sge_list = list.data();
  request.num_sge = list.size();
  TRY(test.requester.queue(request));
  return test.requester.runImpossible();
}

Status atomicNeedsEightBytes(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.requester.queue(test.opcode(), near.first(4), far));
  TRY(test.requester.runImpossible());
  near.shadow->acceptAsItIs(near.offset, 4);
  far.shadow->acceptAsItIs(far.offset, kWord);
  return {};
}

// It may even work, but it does not vanish.
Status unofferedOpcodeComesBack(Fixture& test) {
  if (test.device().can(KP_CAP_ATOMICS)) return unsupported("the device has atomics");
  const auto [near, far] = TRY(test.registered(kWord));
  WorkRequest request(KP_OP_FETCH_ADD, {{near.address, kWord, near.lkey}}, {far.address, far.rkey});
  request.flags = KP_SEND_SIGNALED;
  const TrackedWr& sent = *TRY(test.requester.qp().track(request));
  test.expectErrors();
  test.doing().append("an atomic on a device that has none");
  if (const Status posted = test.requester.qp().post({&request, 1}); !posted)
    return isRefusedPost(posted) ? test.requester.barrier() : posted;
  TRY(test.await(sent));
  near.shadow->acceptAsItIs(near.offset, kWord);
  return {};
}

// Such queues take many pages, and tables of them. Each of their slots is used.
template <bool shared>
Status deepQueues(Fixture& test) {
  constexpr u32 kAtOnce = 100;
  using Info = kp_device_info;
  const Loopback& both = test.loopback();
  const auto [near, far] = TRY(test.registered(kAtOnce * kWord));
  QpAttr attr = test.usualAttr();
  attr.sendDepth = attr.recvDepth = std::min(
      {test.thorough() ? 9000U : 600U, both.limit(&Info::max_qp_wr) / 4, both.limit(&Info::max_cqe) / 4,
       shared ? test.responder.device().info().max_srq_wr / 2 : ~0U});
  if (attr.sendDepth < kAtOnce) return unsupported("the device has no deep queues");
  attr.sendSges = 13;
  attr.recvSges = 3;
  QpAttr receiver = attr;
  if (shared) receiver.srq = TRY(test.createSrq(attr.recvDepth))->get();
  TRY(test.connect(attr, receiver));
  for (u32 sent = 0; sent <= 2 * attr.sendDepth; sent += kAtOnce) {
    for (u32 at = 0; at < near.length; at += kWord)
      TRY(test.requester.queue(KP_OP_SEND, near.part(at, kWord), far.part(at, kWord)));
    TRY(test.requester.run());
  }
  return {};
}

constexpr Case kPostingCases[] = {
    {"granted_sends", grantedDepthIsThere<true>},
    {"granted_receives", grantedDepthIsThere<false>},
    {"granted_sges", grantedSgesAreThere, kSend | kSource, kCleanRecord},
    {"granted_inline", grantedInlineIsThere, 0, kCleanRecord},
    {"inline_hole", inlineListWithAHole},
    {"deep_queues", deepQueues<false>},
    {"deep_srq", deepQueues<true>, 0, kSharedReceives},
    {"receive_chain", chainOfReceives<false, false>},
    {"srq_chain", chainOfReceives<true, false>, 0, kSharedReceives},
    {"bad_send_wr", refusedSendIsNamed, 0, kCleanRecord},
    {"bad_recv_wr", chainOfReceives<false, true>, 0, kCleanRecord},
    {"bad_srq_wr", chainOfReceives<true, true>, 0, kSharedReceives | kCleanRecord},
    {"length_wraps", lengthsDoNotWrap, 0, kMrs | kCleanRecord},
    {"unoffered", unofferedOpcodeComesBack, 0, kMrs | kCleanRecord},
    {"short_result", atomicNeedsEightBytes, kFetchAdd, kCleanRecord},
};

}  // namespace

constinit const Family kPosting{"posting", kPostingCases};

}  // namespace krping::conform
