// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An MR's addresses lead to the right bytes of the right pages. A shadow buffer's pages are never neighbours.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// Enough to outgrow any first level of a driver's tables.
constexpr u32 kMostPages = 1024;

Status offsetsAndLengths(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.owner().shadow(4 * page()));
  for (const u32 offset : {0U, 1U, page() / 2 + 3, page() - 1}) {
    const u32 toEdge = page() - offset;
    for (const u32 length : {1U, toEdge, toEdge + 1, 2 * page() + 3})
      TRY(test.expectAllowed(TRY(test.owner().registered(*shadow, offset, length, test.allAccess()))));
  }
  return {};
}

// An access that starts inside an MR is placed by arithmetic, not by walking from its start.
Status acrossEachEdge(Fixture& test) {
  constexpr u32 kPageCount = 9;
  const u32 offset = page() - 123;
  const MrRange memory = TRY(test.owner().registered((kPageCount - 1) * page(), test.allAccess(), offset));
  for (u32 edge = page() - offset; edge < memory.length; edge += page()) {
    TRY(test.expectAllowed(memory.part(edge - 1, 2)));
    TRY(test.expectAllowed(memory.part(edge, 3)));
  }
  return {};
}

Status manyPages(Fixture& test) {
  const u32 most = std::min(test.device().info().max_mr_pages, kMostPages);
  const MrRange memory = TRY(test.owner().registered(most * page() - 2, test.allAccess(), 1));
  TRY(test.expectAllowed(memory));

  // And straight to the far side of each power of two.
  const MrRange small = TRY(test.owner().peer().registered(Fixture::kDepth * 2));
  u32 used = 0;
  for (u32 pages = 2; pages <= most; pages *= 2, used += 2) {
    const MrRange edge = pages < most ? memory.part(pages * page(), 2) : memory.last(2);
    TRY(test.requester.queue(test.opcode(), small.part(used, 2), edge));
  }
  return test.requester.run();
}

// Nothing of the last list survives: not its pages, its offset, its length or its address.
Status remapping(Fixture& test) {
  struct Shape {
    u32 pages;
    u32 offset;
  };
  const std::array shadows{TRY(test.owner().shadow(9 * page())), TRY(test.owner().shadow(9 * page()))};
  Mr* mr = TRY(test.owner().mr(8));
  u32 turn = 0;
  for (const Shape shape : {Shape{2, 100}, {8, 0}, {1, 3000}, {8, 7}, {8, 7}, {3, 0}}) {
    const std::optional<u64> base =
        test.tries(kByRkey) ? std::optional(test.owner().freshBase()) : std::nullopt;
    MrRange memory = TRY(
        test.owner().map(*mr, *shadows[turn++ % 2], shape.offset, shape.pages * page() - shape.offset, base));
    TRY(test.owner().registerMapped(memory, test.allAccess()));
    TRY(test.expectAllowed(memory));
    TRY(shadows[turn % 2]->check());
    TRY(test.owner().invalidate(memory));
  }
  return {};
}

Status lastMappingCounts(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.owner().shadow(6 * page()));
  Mr* mr = TRY(test.owner().mr(4));
  TRY(test.owner().map(*mr, *shadow, 3 * page() + 9, 2 * page()));
  MrRange memory = TRY(test.owner().map(*mr, *shadow, 50, 3 * page()));
  TRY(test.owner().registerMapped(memory, test.allAccess()));
  return test.expectAllowed(memory);
}

// An lkey either follows its MR's iova, or keeps the address of the mapping.
Result<bool> lkeyFollows(Fixture& test, const MrRange& memory) {
  Step* step = TRY(test.queueUse(memory.first(1)));
  step->violating(Violation::protection, Place::local);
  test.expectErrors();
  TRY(test.requester.post());
  if (!step->refusedAtThePost) TRY(test.await(*step->sent));
  const bool follows = !step->refusedAtThePost && step->sent->wc.status == KP_WC_SUCCESS;
  TRY(follows ? test.requester.finish() : test.connect());
  return follows;
}

Status anyAddress(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.owner().shadow(3 * page()));
  Mr* mr = TRY(test.owner().mr(3));
  for (const u64 base : {u64{0}, (u64{1} << 31) - page(), (u64{1} << 32) - page(), (u64{1} << 63) - page(),
                         u64{0} - 4 * page()}) {
    MrRange memory = TRY(test.owner().map(*mr, *shadow, 0, 3 * page(), base));
    TRY(test.owner().registerMapped(memory, test.allAccess()));
    if (test.tries(kSource) && !test.device().iwarp() && !TRY(lkeyFollows(test, memory)))
      memory = memory.namedAs(mr->mappedAddress());
    TRY(test.expectAllowed(memory));
    TRY(test.expectAllowed(memory.last(5)));
    TRY(test.owner().invalidate(memory));
  }
  return {};
}

// Maps the pieces, of which the driver must take `taken`, and uses the whole MR.
Status useList(Fixture& test, ShadowBuffer& shadow, std::initializer_list<Piece> pieces, u32 taken) {
  MrRange whole = TRY(test.owner().map(*TRY(test.owner().mr(8)), shadow, pieces, taken));
  TRY(test.owner().registerMapped(whole, test.allAccess()));
  Array<MrRange> places;
  TRY(placePieces(whole, std::span(pieces).first(taken), places));
  return test.expectAllowed(places.span());
}

Status pagesInAnyOrder(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().shadow(6 * size)),
                 {{4 * size + 70, size - 70}, {size, size}, {5 * size, size}, {0, size}, {2 * size, 9}}, 5);
}

Status onePageTwice(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().shadow(2 * size)), {{0, size}, {0, size}, {size, size}, {0, size}},
                 4);
}

Status entriesOfSeveralPages(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().shadow(6 * size, KP_BUFFER_CONTIGUOUS)),
                 {{11, 3 * size - 11}, {3 * size, 2 * size + 5}}, 2);
}

Status entriesThatShareAPage(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().shadow(2 * size)),
                 {{8, 100}, {108, size - 108}, {size, 1}, {size + 1, 50}}, 4);
}

// As rdma_rw and SRP take up a list where the last MR ended.
Status startInsideAnEntry(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.owner().shadow(2 * page()));
  MrRange memory =
      TRY(test.owner().map(*TRY(test.owner().mr(2)), *shadow, {{0, page()}, {page(), 300}}, 2, 200));
  TRY(test.owner().registerMapped(memory, test.allAccess()));
  return test.expectAllowed(memory);
}

Status listEndsAtAGap(Fixture& test) {
  const u32 size = page();
  ShadowBuffer* shadow = TRY(test.owner().shadow(3 * size));
  TRY(useList(test, *shadow, {{0, size}, {size, size - 1}, {2 * size, size}}, 2));
  return useList(test, *shadow, {{0, size}, {size + 1, size - 1}, {2 * size, size}}, 1);
}

// A driver may round an MR's capacity up, but not eightfold.
Status listTooLong(Fixture& test) {
  constexpr u32 kCapacity = 8;
  constexpr u32 kOffered = 8 * kCapacity;
  const ShadowBuffer* shadow = TRY(test.responder.shadow(kOffered * page()));
  Mr* mr = TRY(test.responder.mr(kCapacity));
  Array<kp_extent> extents;
  TRY(extents.allocate(kOffered));
  for (u32 index = 0; index < kOffered; ++index)
    extents[index] = shadow->buffer().extent(index * page(), page());

  test.doing().print("mapping {} pages into a region of {}", kOffered, kCapacity);
  const Result<u32> entries = mr->mapList(extents.span(), 0);
  const u32 bytes = mr->advert().length;
  // The device's pages may be smaller than ours, and so end inside an entry.
  if (!entries || (*entries < kOffered && bytes / page() == *entries)) return {};
  return fail(Symptom::mapping, "expected a refusal or a shorter region, found {} entries and {} bytes",
              *entries, bytes);
}

constexpr Case kPagesCases[] = {
    {"offsets", offsetsAndLengths, kWrite | kRead | kSource},
    {"edges", acrossEachEdge, kTransfers | kSource | kSink},
    {"many", manyPages, kWrite | kRead},
    {"remap", remapping, kWrite | kRead | kSource, kFastReg},
    {"mapped_twice", lastMappingCounts, kWrite, kFastReg},
    {"any_address", anyAddress, kWrite | kRead | kSource, kFastReg},
    {"shuffled", pagesInAnyOrder, kWrite | kRead, kFastReg},
    {"repeated", onePageTwice, kRead, kFastReg},
    {"long_entries", entriesOfSeveralPages, kWrite | kRead, kFastReg},
    {"split_entries", entriesThatShareAPage, kWrite, kFastReg},
    {"sg_offset", startInsideAnEntry, kWrite, kFastReg},
    {"gap", listEndsAtAGap, kWrite, kFastReg},
    {"too_many", listTooLong, 0, kFastReg | kCleanRecord},
};

}  // namespace

constinit const Family kPages{"pages", kPagesCases, kMrs};

}  // namespace krping::conform
