// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kUsualSges = 4;
constexpr u32 kWritingRights = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_ATOMIC;

constexpr UseTraits kUses[] = {
    {kWrite, "write", KP_OP_WRITE, KP_ACCESS_REMOTE_WRITE},
    {kRead, "read", KP_OP_READ, KP_ACCESS_REMOTE_READ},
    {kSend, "send", KP_OP_SEND, KP_ACCESS_LOCAL_WRITE},
    {kWriteImm, "write_imm", KP_OP_WRITE_WITH_IMM, KP_ACCESS_REMOTE_WRITE},
    {kSendImm, "send_imm", KP_OP_SEND_WITH_IMM, KP_ACCESS_LOCAL_WRITE},
    {kFetchAdd, "fetch_add", KP_OP_FETCH_ADD, KP_ACCESS_REMOTE_ATOMIC},
    {kCompareSwap, "compare_swap", KP_OP_COMPARE_SWAP, KP_ACCESS_REMOTE_ATOMIC},
    {kSource, "source", KP_OP_WRITE, 0},
    {kSink, "sink", KP_OP_READ, KP_ACCESS_LOCAL_WRITE},
    {kResult, "result", KP_OP_FETCH_ADD, KP_ACCESS_LOCAL_WRITE},
};

}  // namespace

std::span<const UseTraits> allUses() { return kUses; }

Fixture::Fixture(Run& run, Loopback& loopback, Link* link, const UseTraits* use, u64 seed)
    : requester(*this, responder, "the requester's memory"),
      responder(*this, requester, "the responder's memory"),
      run_(run),
      loopback_(loopback),
      link_(link),
      use_(use),
      random_(seed) {}

Status Fixture::perform(const Case& testCase) {
  TRY(checkNeeds(testCase.needs));
  if (link_ != nullptr)
    switchTo(*link_);
  else
    TRY(open(usualShape(), usualShape()));
  TRY(testCase.body(*this));
  return settle();
}

Status Fixture::checkNeeds(u8 needs) {
  const bool kernel = portHas(KP_FEATURE_FAST_REG);
  if (kernel && !device().can(KP_CAP_FAST_REG)) return skip("the device has no fast registration");
  if ((needs & kKernelVerbs) != 0 && !kernel) return skip("it needs kernel verbs");
  if ((needs & kInfiniBand) != 0 && device().iwarp()) return skip("it does not apply to iWARP");
  if ((needs & kIwarp) != 0 && !device().iwarp()) return skip("it applies only to iWARP");
  if ((needs & kSharedReceives) != 0 && device().info().max_srq_wr == 0)
    return skip("the device has no shared receive queues");
  if (tries(kImmediates) && device().iwarp()) return skip("iWARP has no immediate data");
  if (tries(kAtomics | kResult) && !device().can(KP_CAP_ATOMICS)) return skip("the device has no atomics");
  return {};
}

Status Fixture::settle() {
  for (Area* area = newestArea_; area != nullptr; area = area->older) TRY(area->check());
  TRY(loopback_.requester().health());
  TRY(loopback_.responder().health());
  for (const Side* side : {&requester, &responder})
    if (!spoiled_ && !TRY(side->idle())) spoiled_ = true;
  return {};
}

Status Fixture::checkChangedMemory() {
  for (Area* area = newestArea_; area != nullptr; area = area->older)
    if (area->awaitsCheck()) TRY(area->check());
  return {};
}

Failure Fixture::skip(const char* reason) {
  skipReason_ = reason;
  return unsupported("{}", reason);
}

TextWriter& Fixture::doing() {
  doing_.clear();
  return doing_;
}

QueueShape Fixture::usualShape() const {
  return {.sendDepth = kDepth + 1,  // and a barrier
          .recvDepth = kDepth,
          .sendSges = std::min(kUsualSges, device().info().max_send_sge),
          .recvSges = std::min(kUsualSges, device().info().max_recv_sge),
          .inlineBytes = kInlineBytes};
}

Status Fixture::open(const QueueShape& requesterShape, const QueueShape& responderShape) {
  doing().append("connecting");
  Link* link = TRY(loopback_.connect(requesterShape, responderShape));
  doing().append("registering a new connection's first region");
  TRY(Side::prepareBarrier(link->requester));
  TRY(Side::prepareBarrier(link->responder));
  switchTo(*link);
  return device().iwarp() ? requester.barrier() : Status();  // MPA wants the first word from the client
}

Status Fixture::connect(const QueueShape& requesterShape, const QueueShape& responderShape) {
  spoiled_ = true;
  return open(requesterShape, responderShape);
}

void Fixture::switchTo(Link& link) {
  link_ = &link;
  requester.attach(link.requester);
  responder.attach(link.responder);
}

void Fixture::expectErrors() {
  spoiled_ = true;
  link_->requester.connection().expectErrors();
  link_->responder.connection().expectErrors();
}

u32 Fixture::everyRight() const {
  return KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ |
         (device().can(KP_CAP_ATOMICS) ? KP_ACCESS_REMOTE_ATOMIC : 0);
}

// No remote right to write may be given without the local one.
u32 Fixture::leastRights() const {
  if (tries(kSink)) return device().readSinkAccess();
  return use_->right | ((use_->right & kWritingRights) != 0 ? KP_ACCESS_LOCAL_WRITE : 0);
}

u32 Fixture::otherRights() const {
  return everyRight() & ~(use_->right == KP_ACCESS_LOCAL_WRITE ? kWritingRights : use_->right);
}

Result<Step*> Fixture::queueUse(Slices memory) {
  const u32 length = memory.bytes();
  if (counterpart_.length < std::max(length, 1U))
    counterpart_ = TRY(owner().peer().registered(std::max(length, page()), everyRight(), 0));
  const Slice other = counterpart_.first(length);
  return &owner() == &requester ? requester.queue(opcode(), memory, other)
                                : requester.queue(opcode(), other, memory);
}

Status Fixture::expectAllowed(Slices memory) {
  TRY(queueUse(memory));
  return requester.run();
}

Status Fixture::expectRefused(Slices memory) {
  const Step* step = TRY(queueUse(memory));
  TRY(requester.runRefused());
  if (tries(kResult))
    counterpart_.area->acceptAsItIs(counterpart_.offset, kWord);  // the atomic itself is sound
  if (step->received != nullptr) {
    TRY(await(*step->received));
    TRY(expectFailure(*step->received));
  }
  if (device().iwarp() || &owner() == &requester) return {};
  return expectStatus(*step->sent, step->isSend() ? KP_WC_REM_OP_ERR : KP_WC_REM_ACCESS_ERR);
}

Result<Slice> Fixture::proven(size_t length) {
  const Slice memory = TRY(owner().registered(length));
  TRY(expectAllowed(memory.last(kWord)));
  return memory;
}

Status Fixture::await(const Ticket& ticket) {
  return loopback_.await(ticket.isReceive ? "receive completion" : "completion",
                         [&] { return ticket.back(); });
}

Status Fixture::awaitStatus(const Ticket& ticket, kp_status status) {
  TRY(await(ticket));
  return expectStatus(ticket, status);
}

}  // namespace krping::conform
