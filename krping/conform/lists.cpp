// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Scatter and gather lists. The uses say whose: a WRITE's source, a receive's, a READ's sink.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kMostSges = 32;

u32 deviceLimit(const Fixture& test) {
  const kp_device_info& info = test.ownersDevice().info();
  if (test.tries(kSink)) return std::min(info.max_read_sge, info.max_send_sge);
  return test.tries(kSend) ? info.max_recv_sge : info.max_send_sge;
}

// Pieces of the given lengths, from two MRs by turns. A scatter list runs backwards; for a gather
// list that is a case of its own, because siw then sends pages that are not the MR's.
Result<MrRanges> listOf(Fixture& test, std::span<const u32> lengths) {
  if (lengths.size() > deviceLimit(test)) return unsupported("the device takes too few SGEs");
  u32 end = 0;
  for (const u32 length : lengths) end += length + 3;
  const std::array mrs{TRY(test.owner().registered(end)), TRY(test.owner().registered(end))};

  auto* list = TRY(test.loopback().keep<Array<MrRange>>());
  TRY(list->allocate(lengths.size()));
  for (u32 index = 0, at = 0; index < lengths.size(); at += lengths[index++] + 3) {
    (*list)[index] =
        mrs[index % 2].part(test.tries(kSource) ? at : end - at - lengths[index], lengths[index]);
  }
  return MrRanges(list->span());
}

Status transferList(Fixture& test, std::initializer_list<u32> lengths) {
  return test.expectAllowed(TRY(listOf(test, lengths)));
}

Status unevenPieces(Fixture& test) {
  TRY(transferList(test, {1, 2, 5, 64}));
  return transferList(test, {test.mtu() + 1, 3, 2 * test.mtu() - 7, 100});
}

Status piecesEndWithPackets(Fixture& test) {
  return transferList(test, {test.mtu(), test.mtu() - 1, 1, test.mtu()});
}

// InfiniBand adapters may take a length of 0 for 2 GiB. Such a receive is either refused, or filled from
// there on, so each empty piece starts where the next does. Such a READ asks for more than its source has.
bool meantTwoGiB(const Fixture& test, const Step& step) {
  if (test.device().iwarp() || step.refusedAtThePost) return step.refusedAtThePost;
  if (step.sends()) return step.received->wc.status == KP_WC_LOC_PROT_ERR;
  const u32 status = step.sent->wc.status;
  return status == KP_WC_LOC_LEN_ERR || status == KP_WC_REM_INV_REQ_ERR || status == KP_WC_REM_ACCESS_ERR;
}

// Not for a gather list: an empty SGE there crashes siw. Nor with a DMA key, which would let 2 GiB through.
Status emptyPieces(Fixture& test) {
  if (deviceLimit(test) < 4) return unsupported("the device takes too few SGEs");
  const MrRange memory = TRY(test.owner().registered(9 + test.mtu()));
  const std::array lists{
      std::array{memory.first(0), memory.first(9), memory.part(9, 0), memory.last(test.mtu())},
      std::array{memory.first(7), memory.part(7, 0), memory.part(7, 0), memory.part(7, 5)}};
  test.expectErrors();
  for (const auto& list : lists) {
    Step* step = TRY(test.queueUse(list));
    if (!test.device().iwarp()) step->violating(Violation::protection, test.place());
    TRY(test.requester.post());
    if (!step->refusedAtThePost) TRY(test.await(step->sends() ? *step->received : *step->sent));
    if (meantTwoGiB(test, *step)) return unsupported("to this device, an SGE of length 0 is not empty");
    TRY(test.requester.finish());
  }
  return {};
}

Status longestList(Fixture& test) {
  const u32 count = std::min(deviceLimit(test), kMostSges);
  std::array<u32, kMostSges> lengths{};
  for (u32& length : lengths) length = static_cast<u32>(test.random().between(1, test.mtu() / 4));
  const MrRanges list = TRY(listOf(test, std::span(lengths).first(count)));

  QpAttr attr = test.usualAttr();
  (test.tries(kSend) ? attr.recvSges : attr.sendSges) = count;
  TRY(test.connect(attr));
  for (size_t length = count; length > 0; --length) TRY(test.expectAllowed(list.first(length)));
  return {};
}

// The two lists are cut in different places, and the message ends inside the receive's third piece.
Status gatherIntoScatter(Fixture& test) {
  TRY(test.needSendSges(3));
  const MrRanges scatter = TRY(listOf(test, std::array{10U, test.mtu(), 500U, 20U}));
  const MrRange source = TRY(test.requester.registered(2 * test.mtu()));
  const std::array gather{source.first(1), source.part(77, 200), source.last(test.mtu() - 9)};
  return test.requester.transfer(test.opcode(), gather, scatter);
}

// The MR leaves out the middle one of three neighbours, so that siw's wrong page is still ours.
Status gatherBackwards(Fixture& test) {
  TRY(test.needSendSges(2));
  ShadowBuffer* shadow = TRY(test.requester.shadow(3 * page(), KP_BUFFER_CONTIGUOUS));
  MrRange memory =
      TRY(test.requester.map(*TRY(test.requester.mr(2)), *shadow, {{0, page()}, {2 * page(), page()}}, 2));
  TRY(test.requester.registerMapped(memory, 0));
  MrRange secondPage = memory.part(page(), 100);
  secondPage.offset = 2 * page();
  return test.expectAllowed(std::array{secondPage, memory.first(100)});
}

Status gatherInline(Fixture& test) {
  TRY(test.needInline(kWord * 2));
  const u32 rest = test.inlineBytes() - 5;
  TRY(test.queueUse(TRY(listOf(test, std::array{3U, rest / 3, 1U, rest - rest / 3}))))->inlined();
  return test.requester.run();
}

Status refusedForSecondSge(Fixture& test, const MrRange& good, const MrRange& bad) {
  if (deviceLimit(test) < 2) return unsupported("the device takes too few SGEs");
  return test.expectRefused(std::array{good, bad});
}

Status everyKeyIsChecked(Fixture& test) {
  const MrRange memory = TRY(test.proven(64));
  return refusedForSecondSge(test, memory.first(kWord), memory.last(kWord).withKeyBitsFlipped(1));
}

Status everyRangeIsChecked(Fixture& test) {
  const MrRange memory = TRY(test.proven(64));
  return refusedForSecondSge(test, memory.first(kWord), memory.part(memory.length - kWord + 1, kWord));
}

Status everyAccessIsChecked(Fixture& test) {
  const MrRange good = TRY(test.proven());
  return refusedForSecondSge(test, good, TRY(test.owner().registered(kWord, test.otherAccess())));
}

constexpr Case kSgeCases[] = {
    {"uneven", unevenPieces, kByLkey},
    {"packet_edges", piecesEndWithPackets, kByLkey},
    {"empty_pieces", emptyPieces, kSend | kSink, kMrs},
    {"gather_into_scatter", gatherIntoScatter, kSend},
    {"backwards", gatherBackwards, kSource, kFastReg},
    {"inline", gatherInline, kSource},
    {"longest", longestList, kByLkey},
    {"second_key", everyKeyIsChecked, kByLkey},
    {"second_range", everyRangeIsChecked, kSend | kSource, kMrs},
    {"second_right", everyAccessIsChecked, kSend | kSink, kMrs},
};

}  // namespace

constinit const Family kLists{"sge", kSgeCases};

}  // namespace krping::conform
