// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each kind of access needs its own right, and no other.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u16 kNeedARight = kByRkey | kCompareSwap | kWriteImm | kSend | kSink | kResult;

Status ownRightIsEnough(Fixture& test) {
  return test.expectAllowed(TRY(test.owner().registered(kWord, test.leastAccess())));
}

Status newRightsApply(Fixture& test) {
  const MrRange before = TRY(test.owner().registered(kWord, test.otherAccess()));
  return test.expectAllowed(TRY(test.owner().reregister(before, before, test.leastAccess())));
}

Status otherRightsAreNot(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(kWord, test.otherAccess())));
}

// A message of several packets starts with another opcode.
Status otherRightsAreNotForLongMessages(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(2 * test.mtu() + 1, test.otherAccess())));
}

Status noRightsAtAll(Fixture& test) { return test.expectRefused(TRY(test.owner().registered(kWord, 0))); }

Status localRightOpensNothingRemotely(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(kWord, KP_ACCESS_LOCAL_WRITE)));
}

Status oldRightsAreGone(Fixture& test) {
  const MrRange before = TRY(test.proven());
  return test.expectRefused(TRY(test.owner().reregister(before, before, test.otherAccess())));
}

// A key that has just passed one check is not thereby good for another.
Status checkedAtEachAccess(Fixture& test) {
  const MrRange memory = TRY(test.responder.registered(kWord, test.otherAccess()));
  const MrRange near = TRY(test.requester.registered(kWord));
  TRY(test.requester.transfer(test.tries(kRead) ? KP_OP_WRITE : KP_OP_READ, near, memory));
  return test.expectRefused(memory);
}

Status rightsBelongToTheMrNotThePage(Fixture& test) {
  const MrRange open = TRY(test.proven());
  return test.expectRefused(
      TRY(test.owner().registered(*open.shadow, open.offset, kWord, test.otherAccess())));
}

constexpr Case kCases[] = {
    {"least", ownRightIsEnough, kNeedARight | kSendImm | kSource},
    {"gained", newRightsApply, kByRkey | kSend | kSink, kFastReg},
    {"missing", otherRightsAreNot, kNeedARight},
    {"missing_long", otherRightsAreNotForLongMessages, kWrite | kRead},
    {"none", noRightsAtAll, kWrite | kRead},
    {"local_only", localRightOpensNothingRemotely, kWrite | kRead},
    {"lost", oldRightsAreGone, kByRkey | kSend, kFastReg},
    {"each_access", checkedAtEachAccess, kWrite | kRead},
    {"same_page", rightsBelongToTheMrNotThePage, kWrite},
};

}  // namespace

constinit const Family kRights{"rights", kCases, kMrs};

}  // namespace krping::conform
