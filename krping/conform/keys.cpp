// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Only a valid MR's current key opens it.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kTags = 256;

// The low byte takes every value, 0 and 255 among them, and comes round again. The request names the key: the
// MR has its next one by the time that the device looks.
Status everyTagOpens(Fixture& test) {
  MrRange memory = TRY(test.requester.registered(kWord));
  const MrRange target = TRY(test.responder.registered((kTags + kWord) * kWord));
  Mr& mr = *memory.mr;
  mr.nextKey();
  for (u32 at = 0; at < target.length; at += kWord) {
    TRY(test.requester.queueInvalidation(memory.rkey));
    TRY(test.requester.queueRegistrationAsKeyed(memory, test.allAccess()))->unsignalled();
    TRY(test.requester.queue(KP_OP_SEND, memory, target.part(at, kWord)));
    TRY(test.requester.post());
    mr.nextKey();
    TRY(test.requester.finish());
  }
  return {};
}

Status edgeTagsOpenRemotely(Fixture& test) {
  MrRange memory = TRY(test.proven());
  for (const u32 tag : {0xffU, 0x00U, 0x7fU, 0x80U}) {
    TRY(test.responder.invalidate(memory));
    while (((memory.mr->advert().rkey + 1) & 0xff) != tag) memory.mr->nextKey();
    TRY(test.responder.registerMapped(memory, test.allAccess()));
    TRY(test.expectAllowed(memory));
  }
  return {};
}

Status sameKeyAgain(Fixture& test) {
  MrRange memory = TRY(test.proven());
  TRY(test.responder.invalidate(memory));
  TRY(test.responder.queueRegistrationAsKeyed(memory, test.allAccess()));
  TRY(test.responder.run());
  return test.expectAllowed(memory);
}

Status opensOnEveryConnection(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  TRY(test.connect());
  return test.expectAllowed(memory);
}

Status mappingAloneOpensNothing(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.owner().shadow(page()));
  return test.expectRefused(TRY(test.owner().map(*TRY(test.owner().mr(1)), *shadow, 0, kWord)));
}

Status staleKeyIsRefused(Fixture& test) {
  const MrRange stale = TRY(test.proven());
  MrRange current = stale;
  TRY(test.owner().invalidate(stale));
  TRY(test.owner().registerMapped(current, test.allAccess()));
  TRY(test.expectAllowed(current));
  return test.expectRefused(stale);
}

// The key that is one ahead is also the key of 255 registrations ago.
Status nextKeyIsRefused(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  return test.expectRefused(memory.withKeyBitsFlipped((memory.rkey ^ (memory.rkey + 1)) & 0xff));
}

Status everyTagBitCounts(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  for (u32 bit = 1; bit < kTags; bit *= 2) {
    if (bit != 1) TRY(test.connect());
    TRY(test.expectRefused(memory.withKeyBitsFlipped(bit)));
  }
  return {};
}

Status unknownIndexIsRefused(Fixture& test) {
  return test.expectRefused(TRY(test.proven()).withKeyBitsFlipped(1U << 31));
}

Status anotherMrsKeyIsRefused(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  const MrRange other = TRY(test.proven());
  return test.expectRefused(other.namedAs(memory.address));
}

Status destroyedMrIsClosed(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  *memory.mr = Mr();
  return test.expectRefused(memory);
}

// Registered through the other QP, in the other PD.
Status otherPdIsRefused(Fixture& test) {
  return test.expectRefused(TRY(test.owner().peer().registered(kWord)));
}

Status dmaKeyIsNoRkey(Fixture& test) {
  TRY(test.needLocalDmaKey());
  return test.expectRefused(TRY(test.responder.byDmaKey(kWord)));
}

Status zeroIsNoRkey(Fixture& test) {
  TRY(test.needLocalDmaKey());
  const MrRange memory = TRY(test.responder.byDmaKey(kWord));
  return test.expectRefused(memory.withKeyBitsFlipped(memory.rkey));
}

// The refused request leaves the MR as it was: under its old key, with its old access flags.
Status validMrCannotBeRegistered(Fixture& test) {
  const MrRange memory = TRY(test.proven());
  MrRange again = memory;
  TRY(test.responder.queueRegistration(again, 0));
  TRY(test.responder.runRefused(Violation::keyChange));
  TRY(test.connect());
  return test.expectAllowed(memory);
}

Status otherPdCannotRegister(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.responder.shadow(page()));
  MrRange memory = TRY(test.responder.map(*TRY(test.responder.mr(1)), *shadow, 0, kWord));
  TRY(test.requester.queueRegistration(memory, test.allAccess()));
  return test.requester.runRefused(Violation::keyChange);
}

Status indexCannotBeChosen(Fixture& test) {
  ShadowBuffer* shadow = TRY(test.requester.shadow(page()));
  MrRange memory = TRY(test.requester.map(*TRY(test.requester.mr(1)), *shadow, 0, kWord));
  TRY(test.requester.queueRegistration(memory, test.allAccess()))->request.rkey ^= 1U << 20;
  return test.requester.runRefused(Violation::keyChange);
}

constexpr Case kKeysCases[] = {
    {"wrap", everyTagOpens, 0, kFastReg},
    {"edge_tags", edgeTagsOpenRemotely, kWrite | kRead, kFastReg},
    {"same_again", sameKeyAgain, kWrite, kFastReg},
    {"every_connection", opensOnEveryConnection, kWrite},
    {"unregistered", mappingAloneOpensNothing, kWrite | kRead | kSource, kFastReg},
    {"stale", staleKeyIsRefused, kByRkey | kByLkey, kFastReg},
    {"next", nextKeyIsRefused, kWrite | kSource},
    {"tag_bits", everyTagBitCounts, kWrite},
    {"unknown", unknownIndexIsRefused, kWrite | kSource},
    {"another_regions", anotherMrsKeyIsRefused, kWrite, kCleanRecord},
    {"destroyed", destroyedMrIsClosed, kWrite | kRead | kSource},
    {"other_domain", otherPdIsRefused, kByRkey | kByLkey, kOnePort},
    {"dma_lkey", dmaKeyIsNoRkey, kWrite | kRead, kFastReg},
    {"zero", zeroIsNoRkey, kWrite, kFastReg},
    {"register_twice", validMrCannotBeRegistered, kWrite, kFastReg},
    {"register_other_domain", otherPdCannotRegister, 0, kFastReg | kOnePort},
    {"register_other_index", indexCannotBeChosen, 0, kFastReg},
};

}  // namespace

constinit const Family kKeys{"keys", kKeysCases, kMrs};

}  // namespace krping::conform
