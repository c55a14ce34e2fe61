// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Scatter and gather lists. The uses say whose: a WRITE's source, a receive's, a READ's sink.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kMostSges = 32;

u32 deviceLimit(const Fixture& test) {
  const kp_device_info& info = test.device().info();
  if (test.tries(kSink)) return std::min(info.max_read_sge, info.max_send_sge);
  return test.tries(kSend) ? info.max_recv_sge : info.max_send_sge;
}

// Pieces of the given lengths, from two regions by turns. A scatter list runs backwards; for a gather
// list that is a case of its own, because siw then sends pages that are not the region's.
Result<Slices> listOf(Fixture& test, std::span<const u32> lengths) {
  if (lengths.size() > deviceLimit(test)) return test.skip("the device takes too few SGEs");
  u32 end = 0;
  for (const u32 length : lengths) end += length + 3;
  const std::array regions{TRY(test.owner().registered(end)), TRY(test.owner().registered(end))};

  auto* list = TRY(test.loopback().keep<Array<Slice>>());
  TRY(list->allocate(lengths.size()));
  for (u32 index = 0, at = 0; index < lengths.size(); at += lengths[index++] + 3) {
    (*list)[index] =
        regions[index % 2].part(test.tries(kSource) ? at : end - at - lengths[index], lengths[index]);
  }
  return Slices(list->span());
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

// Not for a gather list: an empty SGE there crashes siw.
Status emptyPieces(Fixture& test) {
  TRY(transferList(test, {0, 9, 0, test.mtu()}));
  return transferList(test, {7, 0, 0, 5});
}

Status longestList(Fixture& test) {
  const u32 count = std::min(deviceLimit(test), kMostSges);
  std::array<u32, kMostSges> lengths{};
  for (u32& length : lengths) length = static_cast<u32>(test.random().between(1, test.mtu() / 4));
  const Slices list = TRY(listOf(test, std::span(lengths).first(count)));

  QueueShape shape = test.usualShape();
  (test.tries(kSend) ? shape.recvSges : shape.sendSges) = count;
  TRY(test.connect(shape));
  for (size_t length = count; length > 0; --length) TRY(test.expectAllowed(list.first(length)));
  return {};
}

// The two lists are cut in different places, and the message ends inside the receive's third piece.
Status gatherIntoScatter(Fixture& test) {
  const Slices scatter = TRY(listOf(test, std::array{10U, test.mtu(), 500U, 20U}));
  const Slice source = TRY(test.requester.registered(2 * test.mtu()));
  const std::array gather{source.first(1), source.part(77, 200), source.last(test.mtu() - 9)};
  return test.requester.transfer(test.opcode(), gather, scatter);
}

// The region leaves out the middle one of three neighbours, so that siw's wrong page is still ours.
Status gatherBackwards(Fixture& test) {
  Area* area = TRY(test.requester.area(3 * page(), true));
  Slice memory =
      TRY(test.requester.map(*TRY(test.requester.region(2)), *area, {{0, page()}, {2 * page(), page()}}, 2));
  TRY(test.requester.registerMapped(memory, 0));
  Slice secondPage = memory.part(page(), 100);
  secondPage.offset = 2 * page();
  return test.expectAllowed(std::array{secondPage, memory.first(100)});
}

Status gatherInline(Fixture& test) {
  if (test.link().requester.connection().inlineBytes() == 0)
    return test.skip("the device has no inline data");
  TRY(test.queueUse(TRY(listOf(test, std::array{3U, 17U, 1U, 30U}))))->inlined();
  return test.requester.run();
}

// The first piece may have been filled by the time that the second is refused.
Status refusedForSecondPiece(Fixture& test, const Slice& good, const Slice& bad) {
  if (deviceLimit(test) < 2) return test.skip("the device takes too few SGEs");
  TRY(test.expectRefused(std::array{good, bad}));
  good.area->acceptAsItIs(good.offset, good.length);
  return {};
}

Status everyKeyIsChecked(Fixture& test) {
  const Slice memory = TRY(test.proven(64));
  return refusedForSecondPiece(test, memory.first(kWord), memory.last(kWord).withKeyBitsFlipped(1));
}

Status everyRangeIsChecked(Fixture& test) {
  const Slice memory = TRY(test.proven(64));
  return refusedForSecondPiece(test, memory.first(kWord), memory.part(memory.length - kWord + 1, kWord));
}

Status everyRightIsChecked(Fixture& test) {
  const Slice good = TRY(test.proven());
  return refusedForSecondPiece(test, good, TRY(test.owner().registered(kWord, test.otherRights())));
}

constexpr Case kCases[] = {
    {"uneven", unevenPieces, kByLkey},
    {"packet_edges", piecesEndWithPackets, kByLkey},
    {"empty_pieces", emptyPieces, kSend | kSink},
    {"gather_into_scatter", gatherIntoScatter, kSend},
    {"backwards", gatherBackwards, kSource, kKernelVerbs},
    {"inline", gatherInline, kSource},
    {"longest", longestList, kByLkey},
    {"second_key", everyKeyIsChecked, kByLkey},
    {"second_range", everyRangeIsChecked, kSend | kSource},
    {"second_right", everyRightIsChecked, kSend | kSink},
};

}  // namespace

constinit const Family kLists{"sge", kCases};

}  // namespace krping::conform
