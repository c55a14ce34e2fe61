// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each kind of access needs its own flag, and no other.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u16 kNeedAFlag = kByRkey | kCompareSwap | kWriteImm | kSend | kSink | kResult;

Status ownFlagIsEnough(Fixture& test) {
  return test.expectAllowed(TRY(test.owner().registered(kWord, test.leastAccess())));
}

Status newFlagsApply(Fixture& test) {
  const MrRange before = TRY(test.owner().registered(kWord, test.otherAccess()));
  return test.expectAllowed(TRY(test.owner().reregister(before, before, test.leastAccess())));
}

Status otherFlagsAreNot(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(kWord, test.otherAccess())));
}

// A message of several packets starts with another opcode.
Status otherFlagsAreNotForLongMessages(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(2 * test.mtu() + 1, test.otherAccess())));
}

Status noFlagsAtAll(Fixture& test) { return test.expectRefused(TRY(test.owner().registered(kWord, 0))); }

Status localWriteOpensNothingRemotely(Fixture& test) {
  return test.expectRefused(TRY(test.owner().registered(kWord, KP_ACCESS_LOCAL_WRITE)));
}

Status oldFlagsAreGone(Fixture& test) {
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

Status flagsBelongToTheMrNotThePage(Fixture& test) {
  const MrRange open = TRY(test.proven());
  return test.expectRefused(
      TRY(test.owner().registered(*open.shadow, open.offset, kWord, test.otherAccess())));
}

constexpr Case kRightsCases[] = {
    {"least", ownFlagIsEnough, kNeedAFlag | kSendImm | kSource},
    {"gained", newFlagsApply, kByRkey | kSend | kSink, kFastReg},
    {"missing", otherFlagsAreNot, kNeedAFlag},
    {"missing_long", otherFlagsAreNotForLongMessages, kWrite | kRead},
    {"none", noFlagsAtAll, kWrite | kRead},
    {"local_only", localWriteOpensNothingRemotely, kWrite | kRead},
    {"lost", oldFlagsAreGone, kByRkey | kSend, kFastReg},
    {"each_access", checkedAtEachAccess, kWrite | kRead},
    {"same_page", flagsBelongToTheMrNotThePage, kWrite},
};

}  // namespace

constinit const Family kAccessFlags{"rights", kRightsCases, kMrs};

}  // namespace krping::conform
