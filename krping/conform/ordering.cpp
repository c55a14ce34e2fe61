// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Requests take effect and complete in the order of posting, and a fence waits for earlier READs and atomics.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// Long enough to be still under way when the next request is looked at.
constexpr u32 kSlow = 96 * kKiB;
constexpr u32 kRounds = 3;

Status lastWriteWins(Fixture& test) {
  const auto [sources, target] = TRY(test.registered(3 * test.mtu(), 2 * test.mtu()));
  for (u32 index = 0; index < 8; ++index) {
    const u32 length = target.length >> index;
    TRY(test.requester.queue(KP_OP_WRITE, sources.part(index * 17, length), target.last(length)));
  }
  return test.requester.run();
}

Status seesEarlierWrite(Fixture& test) {
  const MrRange source = TRY(test.requester.registered(kSlow));
  const auto [sink, target] = TRY(test.registered(kWord, kSlow));
  TRY(test.requester.queue(KP_OP_WRITE, source, target))->unsignalled();
  TRY(test.requester.queue(test.opcode(), sink, target.last(kWord)));
  return test.requester.run();
}

// How every storage target announces its data.
Status receiveFollowsWrite(Fixture& test) {
  const auto [source, target] = TRY(test.registered(kSlow));
  const MrRange landing = TRY(test.responder.registered(1));
  const Step* write = TRY(test.requester.queue(KP_OP_WRITE, source, target));
  const Step* notice = TRY(test.requester.queue(test.opcode(), source.first(1), landing));
  TRY(test.requester.post());
  TRY(test.await(*notice->received));
  write->expectEffect();
  TRY(target.shadow->check());
  return test.requester.finish();
}

// What the fenced request sends is what the READs have fetched, the long one included.
Status fenceWaitsForReads(Fixture& test) {
  const auto [sink, source] = TRY(test.registered(kSlow));
  const MrRange target = TRY(test.responder.registered(64));
  for (u32 reads = 1; reads <= kRounds; ++reads) {
    for (u32 index = 1; index < reads; ++index)
      TRY(test.requester.queue(KP_OP_READ, sink.part(index, 1), source.part(index, 1)));
    Step* slow = TRY(test.requester.queue(KP_OP_READ, sink, source));
    if (reads == 2) slow->unsignalled();
    TRY(test.requester.queue(test.opcode(), sink.last(target.length), target))->fenced();
    TRY(test.requester.run());
  }
  return {};
}

Status fenceKeepsWriteOutOfRead(Fixture& test) {
  const MrRange sink = TRY(test.requester.registered(kSlow));
  const auto [news, shared] = TRY(test.registered(64, kSlow));
  TRY(test.requester.queue(KP_OP_READ, sink, shared));
  TRY(test.requester.queue(KP_OP_WRITE, news, shared.last(news.length)))->fenced();
  return test.requester.run();
}

Status readMayBeFenced(Fixture& test) {
  TRY(test.queueUse(TRY(test.proven())))->fenced();
  return test.requester.run();
}

Status fenceWaitsForAtomic(Fixture& test) {
  const auto [result, words] = TRY(test.registered(kWord, 2 * kWord));
  for (u32 round = 0; round < kRounds; ++round) {
    TRY(test.requester.queue(test.opcode(), result, words.first(kWord)));
    TRY(test.requester.queue(KP_OP_WRITE, result, words.last(kWord)))->fenced();
    TRY(test.requester.run());
  }
  return {};
}

// A user frees a READ's buffer when a later request completes.
Status readIsNotOvertaken(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kSlow + 1));
  for (u32 round = 0; round < 2 * kRounds; ++round) {
    const Step* read = TRY(test.requester.queue(KP_OP_READ, near.first(kSlow), far.first(kSlow)));
    const Step* later = TRY(test.requester.queue(test.opcode(), near.last(1), far.last(1)));
    TRY(test.requester.post());
    TRY(test.await(*read->sent));
    TRY(test.await(*later->sent));
    TRY(expectOrder(*read->sent, *later->sent));
    TRY(test.requester.finish());
  }
  return {};
}

// A registration needs no answer from the peer, and must still wait its turn to complete.
Status registrationDoesNotOvertake(Fixture& test) {
  const auto [source, target] = TRY(test.registered(kSlow));
  MrRange other = TRY(test.requester.map(*TRY(test.requester.mr(1)), *source.shadow, 0, 1));
  TRY(test.requester.queue(KP_OP_WRITE, source, target));
  TRY(test.requester.queueRegistration(other, 0));
  TRY(test.requester.queue(KP_OP_WRITE, other, target.first(1)));
  return test.requester.run();
}

Status readsBeyondTheirDepth(Fixture& test) {
  const u32 length = test.mtu() + 1;
  const auto [sink, source] = TRY(test.registered(Fixture::kDepth * length));
  QpAttr attr = test.usualAttr();
  for (const u32 depth : {attr.reads, 1U}) {
    if (std::exchange(attr.reads, depth) != depth) TRY(test.connect(attr));
    for (u32 at = 0; at < sink.length; at += length)
      TRY(test.requester.queue(KP_OP_READ, sink.part(at, length), source.part(at, length)));
    TRY(test.requester.run());
  }
  return {};
}

constexpr Case kOrderCases[] = {
    {"last_write_wins", lastWriteWins},
    {"after_write", seesEarlierWrite, kRead | kFetchAdd},
    {"data_before_notice", receiveFollowsWrite, kSend | kWriteImm},
    {"fence_after_reads", fenceWaitsForReads, kWrite | kSend},
    {"fence_protects_read", fenceKeepsWriteOutOfRead},
    {"fence_after_atomic", fenceWaitsForAtomic, kAtomics},
    {"fenced", readMayBeFenced, kRead | kFetchAdd},
    {"registration_in_turn", registrationDoesNotOvertake, 0, kFastReg},
    {"completes_after_read", readIsNotOvertaken, kWrite | kSend},
    {"read_depth", readsBeyondTheirDepth},
};

}  // namespace

constinit const Family kOrdering{"order", kOrderCases};

}  // namespace krping::conform
