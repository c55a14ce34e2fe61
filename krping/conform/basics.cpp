// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each operation by itself, and then each field of its completions. Nearly every other case relies on several
// of these, so one that fails here is not held against them: they skip the operation, or overlook the field.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u16 kReceived = kSend | kImmediates | kSendWithInv;
constexpr u16 kFetched = kRead | kAtomics | kReadWithInv;

// An MR that stayed valid could not be registered again.
Status closeKey(Fixture& test, u32 length) {
  TestQp& owner = test.tries(kSendWithInv) ? test.responder : test.requester;
  MrRange closed = TRY(owner.registered(length));
  if (test.tries(kLocalInv)) {
    TRY(owner.queueInvalidation(closed.rkey));
  } else if (test.tries(kReadWithInv)) {
    TRY(owner.queue(KP_OP_READ_WITH_INV, closed, TRY(test.responder.registered(length))));
  } else {
    const auto [message, landing] = TRY(test.registered(length));
    TRY(test.requester.queue(KP_OP_SEND_WITH_INV, message, landing))->request.rkey = closed.rkey;
  }
  TRY(test.requester.run());
  return owner.registerMapped(closed, test.allAccess());
}

Status perform(Fixture& test, u32 length) {
  if (!test.tries(kOfKeys)) return test.expectAllowed(TRY(test.responder.registered(length)));
  if (!test.tries(kRegMr)) return closeKey(test, length);
  const MrRange message = TRY(test.requester.registered(length));
  return test.requester.transfer(KP_OP_SEND, message, TRY(test.responder.registered(length)));
}

Status works(Fixture& test) { return perform(test, kWord); }

// Every connection ends so. One that flushes nothing may still hold memory, and fails when it is closed.
Status queuesDrain(Fixture& test) {
  const MrRange buffer = TRY(test.requester.registered(kWord));
  const TrackedWr* early = TRY(test.requester.postReceive(buffer));
  TRY(test.stop(test.requester));
  if (const Status came = test.await(*early); !came)
    return came.error().code() == ETIMEDOUT ? unsupported("nothing was flushed") : came;

  test.doing().append("posting in the error state");
  WorkRequest marker(KP_OP_WRITE);
  marker.flags = KP_SEND_SIGNALED;
  const TrackedWr* sent = TRY(test.requester.qp().track(marker));
  TRY(test.requester.qp().post({&marker, 1}));
  TRY(test.await(*sent));
  return test.await(*TRY(test.requester.postReceive(buffer)));
}

Status inlineWorks(Fixture& test) {
  TRY(test.needInline(kWord));
  const MrRange message = TRY(test.requester.registered(kWord));
  TRY(test.requester.queue(KP_OP_SEND, message, TRY(test.responder.registered(kWord))))->inlined();
  return test.requester.run();
}

// The runner has every field overlooked but the one in the case's name.
Status isReported(Fixture& test) {
  TRY(works(test));
  if (test.tries(kAtomics | kLocalInv | kRegMr)) return {};
  for (const u32 length : {1U, test.mtu(), 2 * test.mtu() + 3}) TRY(perform(test, length));
  return {};
}

// A WRITE is confirmed by a READ, and either needs an MR.
constexpr Case kOperations[] = {
    {"drain", queuesDrain, 0, kKernelVerbs | kPlainest},
    {"", works, kSend, kPlainest},
    {"", works, kRegMr},
    {"", works, kRead},
    {"", works, kWrite | kImmediates | kAtomics | kSendWithInv | kReadWithInv | kLocalInv},
    {"inline", inlineWorks},
};

constexpr Case kEachField[] = {
    {"opcode", isReported, kWrite | kReceived | kFetched | kLocalInv | kRegMr},
    {"byte_len", isReported, kReceived | kFetched},
    {"flags", isReported, kReceived},
};

}  // namespace

constinit const Family kBasic{.name = "basic", .cases = kOperations, .showsQuirks = true};
constinit const Family kFields{.name = "fields", .cases = kEachField, .showsQuirks = true};

}  // namespace krping::conform
