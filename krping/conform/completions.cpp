// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which requests complete, and how the completions arrive. Their fields are basics.cpp's.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

Status queueRow(Fixture& test, u32 count, u32 signalEvery) {
  const auto [near, far] = TRY(test.registered(count * kWord));
  for (u32 index = 0; index < count; ++index) {
    Step* step = TRY(
        test.requester.queue(test.opcode(), near.part(index * kWord, kWord), far.part(index * kWord, kWord)));
    if ((index + 1) % signalEvery != 0) step->unsignalled();
  }
  return {};
}

Status onlySignalledComplete(Fixture& test) {
  TRY(queueRow(test, 14, 4));
  return test.requester.run();
}

Status unsignalledKeyRequests(Fixture& test) {
  MrRange memory = TRY(test.responder.registered(kWord));
  TRY(test.responder.queueInvalidation(memory.rkey))->unsignalled();
  TRY(test.responder.queueRegistration(memory, test.allAccess()))->unsignalled();
  TRY(test.responder.run());
  return test.expectAllowed(memory);
}

// No other flag may be taken for the one that asks for a completion, or hide it.
Status otherFlags(Fixture& test) {
  TRY(queueRow(test, 8, 2));
  u32 index = 0;
  for (Step& step : test.requester.steps()) {
    if ((index & 2) != 0) step.request.flags |= KP_SEND_SOLICITED;
    if ((index & 4) != 0) step.fenced();
    ++index;
  }
  return test.requester.run();
}

// The slot that held an immediate, a key or a long message must forget it.
Status fieldsDoNotLinger(Fixture& test) {
  const auto [near, far] = TRY(test.registered(64));
  for (u32 round = 0; round < 6; ++round) {
    for (u32 index = 0; index < Fixture::kDepth - 1; ++index) {
      constexpr std::array kOpcodes{KP_OP_SEND, KP_OP_SEND_WITH_IMM, KP_OP_WRITE_WITH_IMM, KP_OP_WRITE};
      const u64 length = test.random().below(64);
      TRY(test.requester.queue(kOpcodes[test.random().below(kOpcodes.size())], near.first(length),
                               far.first(length)));
    }
    TRY(test.requester.run());
  }
  return {};
}

Status signalAll(Fixture& test) {
  QpAttr attr = test.usualAttr();
  attr.signalAll = true;
  TRY(test.connect(attr));
  TRY(queueRow(test, 4, 5));
  TRY(test.requester.post());
  for (Step& step : test.requester.steps()) step.request.flags |= KP_SEND_SIGNALED;  // what is now expected
  return test.requester.finish();
}

// The depth is one short of a power of two once the drain's slot is counted, which leaves no slack.
Status fullQueues(Fixture& test) {
  constexpr u32 kFull = 255;
  QpAttr attr = test.usualAttr();
  attr.sendDepth = attr.recvDepth = kFull - Connection::kReservedSlots;
  TRY(test.connect(attr));
  for (u32 round = 0; round < 2; ++round) {
    TRY(queueRow(test, kFull, 1));
    TRY(test.requester.run());
  }
  return {};
}

template <kp_cq_mode mode>
Status reapedBy(Fixture& test) {
  QpAttr attr = test.usualAttr();
  attr.cqMode = mode;
  attr.vector = 1;
  TRY(test.connect(attr));
  for (const u32 count : {1U, Fixture::kDepth, 2U}) {
    TRY(queueRow(test, count, 1));
    TRY(test.requester.run());
  }
  return {};
}

constexpr Case kCompletionsCases[] = {
    {"unsignalled", onlySignalledComplete, kTransfers | kImmediates | kAtomics},
    {"unsignalled_keys", unsignalledKeyRequests, kWrite, kFastReg},
    {"other_flags", otherFlags, kSend},
    {"fields_do_not_linger", fieldsDoNotLinger, 0, kInfiniBand},
    {"signal_all", signalAll, kWrite | kRead},
    {"full_queues", fullQueues, kSend},
    {"workqueue", reapedBy<KP_CQ_WORKQUEUE>, kSend},
    {"polled", reapedBy<KP_CQ_DIRECT>, kSend},
};

}  // namespace

constinit const Family kCompletions{"completions", kCompletionsCases};

}  // namespace krping::conform
