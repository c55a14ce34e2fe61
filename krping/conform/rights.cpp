// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each kind of access needs its own right, and no other.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u16 kNeedARight = kByRkey | kCompareSwap | kWriteImm | kSend | kSink | kResult;

Status ownRightIsEnough(Fixture& test) {
  return test.expectAllowed(TRY(test.owner().registered(kWord, test.leastRights())));
}

Status newRightsApply(Fixture& test) {
  const Slice before = TRY(test.owner().registered(kWord, test.otherRights()));
  return test.expectAllowed(TRY(test.owner().reregister(before, before, test.leastRights())));
}

Status otherRightsAreNot(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(kWord, test.otherRights())));
}

// A message of several packets starts with another opcode.
Status otherRightsAreNotForLongMessages(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(2 * test.mtu() + 1, test.otherRights())));
}

Status noRightsAtAll(Fixture& test) { return test.expectRefused(TRY(test.owner().registered(kWord, 0))); }

Status localRightOpensNothingRemotely(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(kWord, KP_ACCESS_LOCAL_WRITE)));
}

Status oldRightsAreGone(Fixture& test) {
  const Slice before = TRY(test.proven());
  return test.expectRefused(TRY(test.owner().reregister(before, before, test.otherRights())));
}

// A key that has just passed one check is not thereby good for another.
Status checkedAtEachAccess(Fixture& test) {
  const Slice memory = TRY(test.responder.registered(kWord, test.otherRights()));
  const Slice near = TRY(test.requester.registered(kWord));
  TRY(test.requester.transfer(test.tries(kRead) ? KP_OP_WRITE : KP_OP_READ, near, memory));
  return test.expectRefused(memory);
}

Status rightsBelongToTheRegionNotThePage(Fixture& test) {
  const Slice open = TRY(test.proven());
  return test.expectRefused(TRY(test.owner().registered(*open.area, open.offset, kWord, test.otherRights())));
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
    {"same_page", rightsBelongToTheRegionNotThePage, kWrite},
};

}  // namespace

constinit const Family kRights{"rights", kCases, kRegions};

}  // namespace krping::conform
