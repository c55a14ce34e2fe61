// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Only a valid region's current key opens it.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kTags = 256;

// The low byte takes every value, 0 and 255 among them, and comes round again. The request names the key: the
// region has its next one by the time that the device looks.
Status everyTagOpens(Fixture& test) {
  Slice memory = TRY(test.requester.registered(kWord));
  const Slice target = TRY(test.responder.registered((kTags + kWord) * kWord));
  Region& region = *memory.region;
  region.nextKey();
  for (u32 at = 0; at < target.length; at += kWord) {
    TRY(test.requester.queueInvalidation(memory.rkey));
    TRY(test.requester.queueRegistrationAsKeyed(memory, test.everyRight()))->unsignalled();
    TRY(test.requester.queue(KP_OP_SEND, memory, target.part(at, kWord)));
    TRY(test.requester.post());
    region.nextKey();
    TRY(test.requester.finish());
  }
  return {};
}

Status edgeTagsOpenRemotely(Fixture& test) {
  Slice memory = TRY(test.proven());
  for (const u32 tag : {0xffU, 0x00U, 0x7fU, 0x80U}) {
    TRY(test.responder.invalidate(memory));
    while (((memory.region->advert().rkey + 1) & 0xff) != tag) memory.region->nextKey();
    TRY(test.responder.registerMapped(memory, test.everyRight()));
    TRY(test.expectAllowed(memory));
  }
  return {};
}

Status sameKeyAgain(Fixture& test) {
  Slice memory = TRY(test.proven());
  TRY(test.responder.invalidate(memory));
  TRY(test.responder.queueRegistrationAsKeyed(memory, test.everyRight()));
  TRY(test.responder.run());
  return test.expectAllowed(memory);
}

Status opensOnEveryConnection(Fixture& test) {
  const Slice memory = TRY(test.proven());
  TRY(test.connect());
  return test.expectAllowed(memory);
}

Status mappingAloneOpensNothing(Fixture& test) {
  Area* area = TRY(test.owner().area(page()));
  return test.expectRefused(TRY(test.owner().map(*TRY(test.owner().region(1)), *area, 0, kWord)));
}

Status staleKeyIsRefused(Fixture& test) {
  const Slice stale = TRY(test.proven());
  Slice current = stale;
  TRY(test.owner().invalidate(stale));
  TRY(test.owner().registerMapped(current, test.everyRight()));
  TRY(test.expectAllowed(current));
  return test.expectRefused(stale);
}

// The key that is one ahead is also the key of 255 registrations ago.
Status nextKeyIsRefused(Fixture& test) {
  const Slice memory = TRY(test.proven());
  return test.expectRefused(memory.withKeyBitsFlipped((memory.rkey ^ (memory.rkey + 1)) & 0xff));
}

Status everyTagBitCounts(Fixture& test) {
  const Slice memory = TRY(test.proven());
  for (u32 bit = 1; bit < kTags; bit *= 2) {
    if (bit != 1) TRY(test.connect());
    TRY(test.expectRefused(memory.withKeyBitsFlipped(bit)));
  }
  return {};
}

Status unknownIndexIsRefused(Fixture& test) {
  return test.expectRefused(TRY(test.proven()).withKeyBitsFlipped(1U << 31));
}

Status anotherRegionsKeyIsRefused(Fixture& test) {
  const Slice memory = TRY(test.proven());
  const Slice other = TRY(test.proven());
  return test.expectRefused(other.namedAs(memory.address));
}

Status destroyedRegionIsClosed(Fixture& test) {
  const Slice memory = TRY(test.proven());
  *memory.region = Region();
  return test.expectRefused(memory);
}

// Registered through the other side's queue pair, in the other protection domain.
Status otherDomainIsRefused(Fixture& test) {
  return test.expectRefused(TRY(test.owner().peer().registered(kWord)));
}

Status dmaKeyIsNoRkey(Fixture& test) {
  TRY(test.needLocalDmaKey());
  return test.expectRefused(TRY(test.responder.byDmaKey(kWord)));
}

Status zeroIsNoRkey(Fixture& test) {
  TRY(test.needLocalDmaKey());
  const Slice memory = TRY(test.responder.byDmaKey(kWord));
  return test.expectRefused(memory.withKeyBitsFlipped(memory.rkey));
}

// The refused request leaves the region as it was: under its old key, with its old rights.
Status validRegionCannotBeRegistered(Fixture& test) {
  const Slice memory = TRY(test.proven());
  Slice again = memory;
  TRY(test.responder.queueRegistration(again, 0));
  TRY(test.responder.runRefused());
  TRY(test.connect());
  return test.expectAllowed(memory);
}

Status otherDomainCannotRegister(Fixture& test) {
  Area* area = TRY(test.responder.area(page()));
  Slice memory = TRY(test.responder.map(*TRY(test.responder.region(1)), *area, 0, kWord));
  TRY(test.requester.queueRegistration(memory, test.everyRight()));
  return test.requester.runRefused();
}

Status indexCannotBeChosen(Fixture& test) {
  Area* area = TRY(test.requester.area(page()));
  Slice memory = TRY(test.requester.map(*TRY(test.requester.region(1)), *area, 0, kWord));
  TRY(test.requester.queueRegistration(memory, test.everyRight()))->request.rkey ^= 1U << 20;
  return test.requester.runRefused();
}

constexpr Case kCases[] = {
    {"wrap", everyTagOpens, 0, kFastReg},
    {"edge_tags", edgeTagsOpenRemotely, kWrite | kRead, kFastReg},
    {"same_again", sameKeyAgain, kWrite, kFastReg},
    {"every_connection", opensOnEveryConnection, kWrite},
    {"unregistered", mappingAloneOpensNothing, kWrite | kRead | kSource, kFastReg},
    {"stale", staleKeyIsRefused, kByRkey | kByLkey, kFastReg},
    {"next", nextKeyIsRefused, kWrite | kSource},
    {"tag_bits", everyTagBitCounts, kWrite},
    {"unknown", unknownIndexIsRefused, kWrite | kSource},
    {"another_regions", anotherRegionsKeyIsRefused, kWrite, kCleanRecord},
    {"destroyed", destroyedRegionIsClosed, kWrite | kRead | kSource},
    {"other_domain", otherDomainIsRefused, kByRkey | kByLkey},
    {"dma_lkey", dmaKeyIsNoRkey, kWrite | kRead, kFastReg},
    {"zero", zeroIsNoRkey, kWrite, kFastReg},
    {"register_twice", validRegionCannotBeRegistered, kWrite, kFastReg},
    {"register_other_domain", otherDomainCannotRegister, 0, kFastReg},
    {"register_other_index", indexCannotBeChosen, 0, kFastReg},
};

}  // namespace

constinit const Family kKeys{"keys", kCases, kRegions};

}  // namespace krping::conform
