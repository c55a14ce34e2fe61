// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A region's addresses lead to the right bytes of the right pages. An area's pages are never neighbours.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// Enough to outgrow any first level of a driver's tables.
constexpr u32 kMostPages = 1024;

Status offsetsAndLengths(Fixture& test) {
  Area* area = TRY(test.owner().area(4 * page()));
  for (const u32 offset : {0U, 1U, page() / 2 + 3, page() - 1}) {
    const u32 toEdge = page() - offset;
    for (const u32 length : {1U, toEdge, toEdge + 1, 2 * page() + 3})
      TRY(test.expectAllowed(TRY(test.owner().registered(*area, offset, length, test.everyRight()))));
  }
  return {};
}

// An access that starts inside a region is placed by arithmetic, not by walking from its start.
Status acrossEachEdge(Fixture& test) {
  constexpr u32 kPageCount = 9;
  const u32 offset = page() - 123;
  const Slice memory = TRY(test.owner().registered((kPageCount - 1) * page(), test.everyRight(), offset));
  for (u32 edge = page() - offset; edge < memory.length; edge += page()) {
    TRY(test.expectAllowed(memory.part(edge - 1, 2)));
    TRY(test.expectAllowed(memory.part(edge, 3)));
  }
  return {};
}

Status manyPages(Fixture& test) {
  const u32 most = std::min(test.device().info().max_region_pages, kMostPages);
  const Slice memory = TRY(test.owner().registered(most * page() - 2, test.everyRight(), 1));
  TRY(test.expectAllowed(memory));

  // And straight to the far side of each power of two.
  const Slice small = TRY(test.owner().peer().registered(Fixture::kDepth * 2));
  u32 used = 0;
  for (u32 pages = 2; pages <= most; pages *= 2, used += 2) {
    const Slice edge = pages < most ? memory.part(pages * page(), 2) : memory.last(2);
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
  const std::array areas{TRY(test.owner().area(9 * page())), TRY(test.owner().area(9 * page()))};
  Region* region = TRY(test.owner().region(8));
  u32 turn = 0;
  for (const Shape shape : {Shape{2, 100}, {8, 0}, {1, 3000}, {8, 7}, {8, 7}, {3, 0}}) {
    const std::optional<u64> base =
        test.tries(kByRkey) ? std::optional(test.owner().freshBase()) : std::nullopt;
    Slice memory = TRY(test.owner().map(*region, *areas[turn++ % 2], shape.offset,
                                        shape.pages * page() - shape.offset, base));
    TRY(test.owner().registerMapped(memory, test.everyRight()));
    TRY(test.expectAllowed(memory));
    TRY(areas[turn % 2]->check());
    TRY(test.owner().invalidate(memory));
  }
  return {};
}

Status lastMappingCounts(Fixture& test) {
  Area* area = TRY(test.owner().area(6 * page()));
  Region* region = TRY(test.owner().region(4));
  TRY(test.owner().map(*region, *area, 3 * page() + 9, 2 * page()));
  Slice memory = TRY(test.owner().map(*region, *area, 50, 3 * page()));
  TRY(test.owner().registerMapped(memory, test.everyRight()));
  return test.expectAllowed(memory);
}

// An lkey either follows its region's iova, or keeps the address of the mapping.
Result<bool> lkeyFollows(Fixture& test, const Slice& memory) {
  Step* step = TRY(test.queueUse(memory.first(1)));
  step->flaw = Step::Flaw::local;
  test.expectErrors();
  TRY(test.requester.post());
  if (!step->refusedAtThePost) TRY(test.await(*step->sent));
  const bool follows = !step->refusedAtThePost && step->sent->completion.status == KP_WC_SUCCESS;
  TRY(follows ? test.requester.finish() : test.connect());
  return follows;
}

Status anyAddress(Fixture& test) {
  Area* area = TRY(test.owner().area(3 * page()));
  Region* region = TRY(test.owner().region(3));
  for (const u64 base : {u64{0}, (u64{1} << 31) - page(), (u64{1} << 32) - page(), (u64{1} << 63) - page(),
                         u64{0} - 4 * page()}) {
    Slice memory = TRY(test.owner().map(*region, *area, 0, 3 * page(), base));
    TRY(test.owner().registerMapped(memory, test.everyRight()));
    if (test.tries(kSource) && !test.device().iwarp() && !TRY(lkeyFollows(test, memory)))
      memory = memory.namedAs(region->mappedAddress());
    TRY(test.expectAllowed(memory));
    TRY(test.expectAllowed(memory.last(5)));
    TRY(test.owner().invalidate(memory));
  }
  return {};
}

// Maps the pieces, of which the driver must take `taken`, and uses the whole region.
Status useList(Fixture& test, Area& area, std::initializer_list<Piece> pieces, u32 taken) {
  Slice whole = TRY(test.owner().map(*TRY(test.owner().region(8)), area, pieces, taken));
  TRY(test.owner().registerMapped(whole, test.everyRight()));
  Array<Slice> places;
  TRY(places.allocate(taken));
  std::ranges::transform(std::span(pieces).first(taken), places.begin(), [&](Piece piece) {
    return Slice{&area, whole.region, whole.address, piece.offset, piece.length, whole.lkey, whole.rkey};
  });
  // A WRITE or a READ is sent to its first slice's address. The others say where the rest must land.
  return test.expectAllowed(places.span());
}

Status pagesInAnyOrder(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().area(6 * size)),
                 {{4 * size + 70, size - 70}, {size, size}, {5 * size, size}, {0, size}, {2 * size, 9}}, 5);
}

Status onePageTwice(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().area(2 * size)), {{0, size}, {0, size}, {size, size}, {0, size}}, 4);
}

Status entriesOfSeveralPages(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().area(6 * size, true)),
                 {{11, 3 * size - 11}, {3 * size, 2 * size + 5}}, 2);
}

Status entriesThatShareAPage(Fixture& test) {
  const u32 size = page();
  return useList(test, *TRY(test.owner().area(2 * size)),
                 {{8, 100}, {108, size - 108}, {size, 1}, {size + 1, 50}}, 4);
}

// As rdma_rw and SRP take up a list where the last region ended.
Status startInsideAnEntry(Fixture& test) {
  Area* area = TRY(test.owner().area(2 * page()));
  Slice memory =
      TRY(test.owner().map(*TRY(test.owner().region(2)), *area, {{0, page()}, {page(), 300}}, 2, 200));
  TRY(test.owner().registerMapped(memory, test.everyRight()));
  return test.expectAllowed(memory);
}

Status listEndsAtAGap(Fixture& test) {
  const u32 size = page();
  Area* area = TRY(test.owner().area(3 * size));
  TRY(useList(test, *area, {{0, size}, {size, size - 1}, {2 * size, size}}, 2));
  return useList(test, *area, {{0, size}, {size + 1, size - 1}, {2 * size, size}}, 1);
}

// A driver may round a region's capacity up, but not eightfold.
Status listTooLong(Fixture& test) {
  constexpr u32 kCapacity = 8;
  constexpr u32 kOffered = 8 * kCapacity;
  const Area* area = TRY(test.responder.area(kOffered * page()));
  Region* region = TRY(test.responder.region(kCapacity));
  Array<kp_extent> extents;
  TRY(extents.allocate(kOffered));
  for (u32 index = 0; index < kOffered; ++index)
    extents[index] = area->buffer().extent(index * page(), page());

  test.doing().print("mapping {} pages into a region of {}", kOffered, kCapacity);
  const Result<u32> entries = region->mapList(extents.span(), 0);
  const u32 bytes = region->advert().length;
  // The device's pages may be smaller than ours, and so end inside an entry.
  if (!entries || (*entries < kOffered && bytes / page() == *entries)) return {};
  return fail(Symptom::mapping, "expected a refusal or a shorter region, found {} entries and {} bytes",
              *entries, bytes);
}

constexpr Case kCases[] = {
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

constinit const Family kPages{"pages", kCases, kRegions};

}  // namespace krping::conform
