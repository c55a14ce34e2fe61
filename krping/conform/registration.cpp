// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The other ways to register: each page size, a list from ib_dma_map_sg(), and a list with gaps.

#include <bit>

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

Status useMapped(Fixture& test, MrRange whole, std::initializer_list<Piece> pieces) {
  TRY(test.responder.registerMapped(whole, test.allAccess()));
  Array<MrRange> places;
  TRY(placePieces(whole, pieces, places));
  return test.expectAllowed(places.span());
}

Status useInPagesOf(Fixture& test, u32 size, ShadowBuffer& shadow, std::initializer_list<Piece> pieces) {
  Mr& mr = *TRY(test.responder.mr(4));
  return useMapped(
      test, TRY(test.responder.map(mr, shadow, pieces, static_cast<u32>(pieces.size()), 0, size)), pieces);
}

u32 largestBlock(const Fixture& test) {
  return static_cast<u32>(
      std::min<u64>(test.thorough() ? 512 * kKiB : 64 * kKiB, test.device().info().max_contiguous / 8));
}

Status forEachPageSize(Fixture& test, u32 least, u32 most, FunctionRef<Status(u32)> visit) {
  const u64 sizes = TRY(test.responder.queryDevice()).page_size_cap & ~u64{page()} & (2 * u64{most} - least);
  if (sizes == 0) return unsupported("page_size_cap has no other size from {} to {}", least, most);
  for (u64 size = least; size <= most; size *= 2)
    if ((sizes & size) != 0) TRY(visit(static_cast<u32>(size)));
  return {};
}

// Three pages of that size, out of order.
Status everyPageSize(Fixture& test) {
  return forEachPageSize(test, 512, std::bit_floor(largestBlock(test)), [&](u32 size) -> Status {
    ShadowBuffer& shadow = *TRY(test.responder.shadow(4 * size, KP_BUFFER_CONTIGUOUS));
    const auto first = static_cast<u32>((0 - shadow.buffer().dmaAddress(0)) % size);
    return useInPagesOf(test, size, shadow,
                        {{first + 3 * size - size / 2 - 3, size / 2 + 3}, {first, size}, {first + size, 9}});
  });
}

// The MR is a small part of one such page, and a driver that gets the offset wrong reaches others' memory.
template <u32 least, u32 most>
Status hugePageSizes(Fixture& test) {
  ShadowBuffer& shadow = *TRY(test.responder.shadow(3 * page(), KP_BUFFER_CONTIGUOUS));
  return forEachPageSize(test, least, most,
                         [&](u32 size) { return useInPagesOf(test, size, shadow, {{100, 2 * page()}}); });
}

// An IOMMU may make one entry of the pages, and a bounce buffer gives the bytes back only at the unmap.
// The pages are whole, since a bounce buffer would put a part of one anywhere, and so make a gap.
Status listFromDmaMapping(Fixture& test) {
  const u32 size = page();
  const std::initializer_list<Piece> pieces{{0, size}, {size, size}, {2 * size, size}, {3 * size, size}};
  ShadowBuffer& shadow = *TRY(test.responder.shadow(4 * size, KP_BUFFER_UNMAPPED));
  const MrRange near = TRY(test.requester.registered(4 * size));
  Mr& mr = *TRY(test.responder.mr(4));
  Step& step = *TRY(test.requester.queue(test.opcode(), near,
                                         MrRange{.shadow = &shadow, .offset = 0, .length = near.length}));

  MrRange far = TRY(test.responder.map(mr, shadow, pieces, 4));
  TRY(test.responder.registerMapped(far, test.allAccess()));
  step.request.remote_addr = far.address;
  step.request.rkey = far.rkey;
  TRY(test.requester.post());
  TRY(test.awaitStatus(*step.sent, KP_WC_SUCCESS));
  TRY(test.requester.barrier());
  TRY(test.responder.invalidate(far));
  kp_mr_unmap_list(mr.get());
  return test.requester.finish();
}

Status listWithGaps(Fixture& test) {
  const std::initializer_list<Piece> pieces{
      {page() + 5, 100}, {9, 1}, {2 * page() + 512, page() - 512}, {700, 333}};
  ShadowBuffer& shadow = *TRY(test.responder.shadow(3 * page()));
  Mr& mr = *TRY(test.loopback().keep<Mr>());
  TRY(mr.allocateForGaps(test.responder.qp().device(), 4));
  return useMapped(test, TRY(test.responder.map(mr, shadow, pieces, 4)), pieces);
}

constexpr Case kRegistrationCases[] = {
    {"page_sizes", everyPageSize, kWrite | kRead, kCleanRecord},
    {"huge_pages", hugePageSizes<128 * kKiB, 32 * kMiB>, kRead, kCleanRecord},
    {"gigantic_pages", hugePageSizes<64 * kMiB, 2048 * kMiB>, kRead, kCleanRecord},
    {"dma_mapped", listFromDmaMapping, kWrite | kRead},
    {"gaps", listWithGaps, kWrite | kRead},
};

}  // namespace

constinit const Family kRegistration{"registration", kRegistrationCases, kFastReg};

}  // namespace krping::conform
