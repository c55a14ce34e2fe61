// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kUsualSges = 4;

// In the order of their bits.
constexpr Use kUses[] = {
    {KP_OP_WRITE, Place::remote},
    {KP_OP_READ, Place::remote},
    {KP_OP_SEND, Place::receive},
    {KP_OP_WRITE_WITH_IMM, Place::remote},
    {KP_OP_SEND_WITH_IMM, Place::receive},
    {KP_OP_FETCH_ADD, Place::remote},
    {KP_OP_COMPARE_SWAP, Place::remote},
    {KP_OP_WRITE, Place::local},
    {KP_OP_READ, Place::local},
    {KP_OP_FETCH_ADD, Place::local},
    {KP_OP_SEND_WITH_INV, Place::remote},
    {KP_OP_READ_WITH_INV, Place::remote},
    {KP_OP_LOCAL_INV, Place::remote},
    {KP_OP_REG_MR, Place::remote},
};
static_assert(kRegMr == 1 << (std::size(kUses) - 1));

}  // namespace

const Use& useOf(u16 bit) { return kUses[__builtin_ctz(bit)]; }

Fixture::Fixture(Run& run, Loopback& loopback, QpPair* pair, u16 use, u64 seed)
    : requester(*this, responder, "the requester's memory"),
      responder(*this, requester, "the responder's memory"),
      run_(run),
      loopback_(loopback),
      pair_(pair),
      use_(use),
      random_(seed) {}

Status Fixture::perform(const Case& testCase, u16 needs) {
  TRY(checkNeeds(needs));
  if (pair_ != nullptr)
    switchTo(*pair_);
  else
    TRY(open(usualAttr(), usualAttr(), {}));
  const Status status = testCase.body(*this);
  if (status || verdictOf(status) == Verdict::skip) TRY(settle(status.has_value()));
  return status;
}

Status Fixture::checkNeeds(u16 needs) const {
  if ((needs & kThorough) != 0 && !thorough()) return unsupported("it runs only with thorough");
  if (((needs & kKernelVerbs) != 0 || tries(kOfKeys)) && !backendHas(KP_FEATURE_FAST_REG))
    return unsupported("it needs kernel verbs");
  if ((needs & kMrs) != 0) TRY(device().require(KP_OP_REG_MR));
  if ((needs & kLateFlush) != 0 && device().quirks().flushesNoLatePosts)
    return unsupported("it needs the flush of a late post, which does not work on {} (basic.drain)",
                       device().name());
  if ((needs & kInfiniBand) != 0 && device().iwarp()) return unsupported("it does not apply to iWARP");
  if ((needs & kIwarp) != 0 && !device().iwarp()) return unsupported("it applies only to iWARP");
  if ((needs & kOnePort) != 0 && loopback_.hasTwoPorts())
    return unsupported("it needs both ends on one port");
  const kp_device_info& far = loopback_.devices()[1]->info();
  if ((needs & kSharedReceives) != 0 && far.max_srq_wr == 0)
    return unsupported("the device has no shared receive queues");
  if ((needs & kGroups) != 0 && far.max_multicast_groups == 0)
    return unsupported("the device has no multicast");
  return use_ != 0 ? device().require(opcode()) : Status();
}

// A case that was skipped half-way may have transfers under way.
Status Fixture::settle(bool finished) {
  if (finished) TRY(checkMemory(true));
  TRY(loopback_.checkHealth());
  for (const TestQp* qp : {&requester, &responder}) {
    // A message may overtake rdma_cm's last word.
    const u32 unasked = qp->connection().events() & ~bitOf(KP_EVENT_COMM_EST);
    if (!provoked_ && unasked != 0) return eventRaised(unasked);
    if (!spoiled_ && !TRY(qp->idle())) spoiled_ = true;
  }
  return {};
}

Status Fixture::needInline(u32 bytes) const {
  if (inlineBytes() >= bytes) return {};
  if (device().quirks().lacksInline)
    return unsupported("it needs inline data, which does not work on {} (basic.inline)", device().name());
  return inlineBytes() == 0 ? unsupported("the device has no inline data")
                            : unsupported("max_inline_data is under {}", bytes);
}

Status Fixture::needLocalDmaKey() const {
  return device().hasGlobalRkey() ? unsupported("with mem_mode=dma, the DMA lkey may be an rkey too")
                                  : Status();
}

Status Fixture::needSoundLink() const {
  return run_.config().lossy ? unsupported("it needs a link that loses nothing") : Status();
}

Status Fixture::needSendSges(u32 count) const {
  return usualAttr().sendSges >= count ? Status() : unsupported("the device takes too few SGEs");
}

TextWriter& Fixture::doing() {
  doing_.clear();
  return doing_;
}

QpAttr Fixture::usualAttr(kp_qp_type type) const {
  return {.type = type,
          .sendDepth = kDepth + 1,  // and a barrier
          .recvDepth = kDepth,
          .sendSges = std::min(kUsualSges, device().info().max_send_sge),
          .recvSges = std::min(kUsualSges, loopback_.devices()[1]->info().max_recv_sge),
          .inlineBytes = kInlineBytes,
          .checksBuffers = true,
          .cqMode = static_cast<kp_cq_mode>(run_.config().cq)};
}

Status Fixture::open(const QpAttr& requesterAttr, const QpAttr& responderAttr, const Handshake& handshake) {
  doing().append("connecting");
  QpPair* pair = TRY(loopback_.connect(requesterAttr, responderAttr, handshake));
  doing().append("registering a new connection's first region");
  for (LoopbackQp* end : {&pair->requester, &pair->responder})
    TRY(TestQp::prepareBarrier(*end, requesterAttr.reads != 0));
  switchTo(*pair);
  return device().iwarp() ? requester.barrier() : Status();  // MPA wants the first word from the client
}

Status Fixture::connect(const QpAttr& requesterAttr, const QpAttr& responderAttr,
                        const Handshake& handshake) {
  spoiled_ = true;
  return open(requesterAttr, responderAttr, handshake);
}

Status Fixture::createPair(const QpAttr& requesterAttr, const QpAttr& responderAttr, const LocalGid* gid) {
  if (requesterAttr.type != KP_QP_RC) TRY(needSoundLink());
  spoiled_ = true;
  doing().append("creating two QPs");
  QpPair* pair = TRY(loopback_.createPair(requesterAttr, responderAttr, gid));
  for (LoopbackQp* end : {&pair->requester, &pair->responder}) TRY(TestQp::prepareBarrier(*end, false));
  switchTo(*pair);
  return {};
}

Status Fixture::bringUp() {
  TRY(responder.advanceTo(KP_QPS_RTS));
  return requester.advanceTo(KP_QPS_RTS);
}

Status Fixture::connectByHand(kp_qp_type type) {
  TRY(createPair(type));
  return bringUp();
}

Result<Srq*> Fixture::createSrq(u32 depth, u32 sges) {
  Srq* srq = TRY(loopback_.keep<Srq>());
  TRY(srq->create(loopback_.responder().device(), depth, sges));
  return srq;
}

Status Fixture::drainSends(bool notify) {
  provoked_ = true;
  requester.attr().en_sqd_async_notify = notify ? 1 : 0;
  const Status moved = requester.moveTo(KP_QPS_SQD, KP_QP_EN_SQD_ASYNC_NOTIFY);
  return moved || moved.error().symptom() != Symptom::callFailed ? moved
                                                                 : unsupported("the driver has no SQD");
}

void Fixture::switchTo(QpPair& pair) {
  pair_ = &pair;
  requester.attach(pair.requester);
  responder.attach(pair.responder);
}

Status Fixture::disconnect(QpPair& pair) {
  doing().append("disconnecting");
  if (loopback_.disconnect(pair, run_.config().timeout)) return {};
  TRY(run_.check(kp_now_ns()));
  return fail(ETIMEDOUT, "no flush within {t}", run_.config().timeout);
}

void Fixture::expectOverrun() {
  expectErrors();
  overran_ = true;
  loopback_.requester().expectOverrun();
  loopback_.responder().expectOverrun();
}

void Fixture::expectErrors() {
  spoiled_ = provoked_ = true;
  pair_->requester.connection().expectErrors();
  pair_->responder.connection().expectErrors();
}

Status Fixture::stop(const TestQp& qp) {
  expectErrors();
  doing().append("moving the queue pair to the error state");
  return qp.connection().setError();
}

u32 Fixture::otherAccess() const {
  const u32 needed = useOf(use_).access(device());
  return allAccess() & ~((needed & KP_ACCESS_LOCAL_WRITE) != 0 ? kWritingAccess : needed);
}

Result<Step*> Fixture::queueUse(MrRanges memory) {
  const u32 length = memory.bytes();
  if (counterpart_.length < std::max(length, 1U))
    counterpart_ = TRY(owner().peer().registered(std::max(length, page()), allAccess(), 0));
  const MrRange other = counterpart_.first(length);
  return &owner() == &requester ? requester.queue(opcode(), memory, other)
                                : requester.queue(opcode(), other, memory);
}

Status Fixture::expectAllowed(MrRanges memory) {
  TRY(queueUse(memory));
  return requester.run();
}

Status Fixture::expectRefused(MrRanges memory, Violation violation) {
  TRY(queueUse(memory));
  return requester.runRefused(violation, place());
}

Result<std::array<MrRange, 2>> Fixture::registered(size_t near, size_t far) {
  const MrRange first = TRY(requester.registered(near));
  return std::array{first, TRY(responder.registered(far))};
}

Result<MrRange> Fixture::proven(size_t length) {
  const MrRange memory = TRY(owner().registered(length));
  TRY(expectAllowed(memory.last(kWord)));
  return memory;
}

Status Fixture::await(const TrackedWr& tracked) {
  return loopback_.await(tracked.isReceive ? "receive completion" : "completion",
                         [&] { return tracked.back(); });
}

Status Fixture::watchFor(const char* what, Condition done) {
  constexpr u32 kQuickLooks = 25;
  for (u32 look = 0; look < kQuickLooks && !done(); ++look) TRY(pause(kMillisecond));
  return loopback_.await(what, done);
}

Status Fixture::awaitStatus(const TrackedWr& tracked, kp_status status) {
  TRY(await(tracked));
  return expectStatus(tracked, status);
}

}  // namespace krping::conform
