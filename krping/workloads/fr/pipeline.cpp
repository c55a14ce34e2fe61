// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// fr=3, 5 and 6: chains that are posted again as they complete.
//
//   fr=3   REG_MR, LOCAL_INV           a random part of the buffer each time
//   fr=5   REG_MR, READ_WITH_INV       or READ and a fenced LOCAL_INV
//   fr=6   WRITE, REG_MR, LOCAL_INV
//
// Each chain has an MR of its own, since mapping one rewrites the page list that the device may be using.
// A mapping may sleep, so the thread makes each chain's next as it retires the last.

#include "krping/workloads/common/in_flight.hpp"
#include "krping/workloads/fr/fast_reg.hpp"

namespace krping {
namespace {

// What is checked of a READ of fr=5 after the first round, without `validate`.
constexpr u32 kSpotCheck = 64;

class FastRegPipeline final : public FastRegFlow {
 public:
  explicit FastRegPipeline(const FlowContext& context)
      : FastRegFlow(context),
        random_(config_.seed + index_),
        inFlight_(config_, connection_.device(), context.quickest, fastRegChains(config_)) {}

  Status prepare() override {
    TRY(slots_.allocate(fastRegChains(config_)));
    for (Slot& slot : slots_) {
      slot.callback = Callback::to<&FastRegPipeline::onChain>(this);
      slot.memory = TRY(allocateMr());
      TRY(mapNext(slot));
    }
    for (size_t source = 0; source < sources_.size() && config_.fr == 6; ++source) {
      sources_[source] = TRY(connection_.allocate(config_.size, 0));
      patternFor(source).fill(sources_[source]->cpu().bytes());
    }
    if (config_.fr == 5) run_.report().note("read_inv", readsWithInv() ? "native" : "emulated");
    return FastRegFlow::prepare();
  }

  u32 firstDepth() const override { return inFlight_.limit(); }

  Status finale() override {
    if (config_.role != Role::client || !endsWithError() || retired_ == 0) return {};
    const Slot& slot = slotOf(retired_ - 1);
    Memory& last = *slot.memory;
    // As it was last registered, so that only the key is wrong.
    TRY(last.map(slot.posted.offset, slot.posted.length));
    if (config_.fr != 6) return expectDeadKey(last);

    // A key that the MR has not had yet, and that the chain passes over.
    Mr& mr = last.mr();
    mr.nextKey();
    chain_.add(WorkRequest::write(last.local(), peer_));
    mr.nextKey();
    chain_.add(mr.registration(mrAccess()));
    chain_.add(mr.invalidation());
    return expectFailure("the WRITE with a bad lkey", chain_.take());
  }

 private:
  struct Part {
    u32 offset = 0;
    u32 length = 0;
  };

  struct Slot : Cqe {
    Memory* memory = nullptr;
    Part mapped;
    Part posted;
    u32 checked = 0;  // bytes of its READ; 0 if it has none
    u64 postedAt = 0;
  };

  Slot& slotOf(u64 chain) const { return slots_[chain % slots_.size()]; }
  bool readsWithInv() const {
    return (config_.fr == 5 || mustNotWait_) && connection_.device().offers(KP_OP_READ_WITH_INV);
  }

  bool hasRoom() const {
    const u64 inFlight = posted_ - retired_;
    if (inFlight >= inFlight_.limit()) return false;
    if (!mustNotWait_ || inFlight == 0) return true;
    // We do the waiting instead of the queue: for room to READ, or for a READ before the next WRITE.
    if (config_.fr == 5) return inFlight + 1 < connection_.device().info().max_initiator_depth;
    return slotOf(posted_ - 1).checked == 0;
  }

  // fr=6 writes two patterns in turn, so that a WRITE which is lost leaves the wrong one behind.
  Pattern patternFor(u64 chain) const {
    return config_.fr == 6 ? patternOf(config_, index_, config_.role, 1 + chain % 2) : peersPattern();
  }

  // A READ through each MR's first registration, or through all of them, proves that the key is live.
  u32 bytesToCheck(u32 length) const {
    if (olderPeer_) return 0;
    if (config_.validate || posted_ < slots_.size()) return length;
    return config_.fr == 5 ? std::min(length, kSpotCheck) : 0;
  }

  Status iterate(u64 now) override {
    while (hasRoom() && (config_.count == 0 || posted_ < quota_) && !exhausted(now)) TRY(postChain(now));
    if (posted_ != retired_) return {};
    // The client's finale may now end the connection at any time.
    if (config_.role == Role::server) connection_.expectErrors();
    finish();
    return {};
  }

  Status mapNext(Slot& slot) {
    const u32 length = config_.fr == 3 ? static_cast<u32>(random_.between(1, config_.size)) : config_.size;
    slot.mapped = {static_cast<u32>(random_.between(0, config_.size - length)), length};
    return slot.memory->map(slot.mapped.offset, length);
  }

  Status postChain(u64 now) {
    Slot& slot = slotOf(posted_);
    slot.postedAt = now;
    Mr& mr = slot.memory->mr();
    slot.posted = slot.mapped;
    slot.checked = bytesToCheck(slot.posted.length);
    mr.nextKey();

    if (config_.fr == 6) chain_.add(WorkRequest::write(sources_[posted_ % 2]->local(), peer_));
    WorkRequest* last = &chain_.add(mr.registration(mrAccess()));
    if (slot.checked != 0) last = &chain_.add(WorkRequest::read(mr.local(0, slot.posted.length), peer_));
    if (slot.checked != 0 && readsWithInv()) {
      last->opcode = KP_OP_READ_WITH_INV;
    } else {
      last = &chain_.add(mr.invalidation());
      if (slot.checked != 0) last->fenced();
    }
    slot.name = nameOf(static_cast<kp_opcode>(last->opcode));
    last->signalled(slot);
    ++posted_;
    return connection_.post(chain_.take());
  }

  Status onChain(const Wc& wc) {
    if (completed_ == posted_ || wc.cqe != &slotOf(completed_))
      return fail(Symptom::order, "a chain completed twice or out of order, where chain {} was due",
                  completed_);
    ++completed_;
    return checking_ ? Status() : checkCompleted();
  }

  Status checkCompleted() {
    checking_ = true;
    checkUpTo_ = completed_;
    return offloadToThread();
  }

  Status processData() override {
    for (u64 chain = retired_; chain < checkUpTo_; ++chain) {
      Slot& slot = slotOf(chain);
      if (slot.checked != 0) {
        const CpuAccess cpu = slot.memory->cpu(slot.posted.offset, slot.checked);
        TRY(patternFor(chain).check(cpu.bytes(), chain));
        std::ranges::fill(cpu.bytes(), 0);
      }
      TRY(mapNext(slot));
    }
    return {};
  }

  Status resume() override {
    const u64 now = kp_now_ns();
    for (; retired_ < checkUpTo_; ++retired_) {
      const Slot& slot = slotOf(retired_);
      if (slot.checked != 0) meter_.count(Traffic::read, slot.posted.length);
      if (config_.fr == 6) meter_.count(Traffic::write, config_.size);
      meter_.complete(now, config_.fr == 3 ? 0 : config_.size);
      inFlight_.completed(1, now - slot.postedAt);
    }
    checking_ = false;
    return retired_ < completed_ ? checkCompleted() : iterate(now);
  }

  const char* awaited() const override { return "a chain of requests to complete"; }

  const bool mustNotWait_ = config_.duplex && connection_.device().quirks().answersNoReadWhileWaiting;
  Array<Slot> slots_;
  std::array<Memory*, 2> sources_{};
  Chain<kLongestChain> chain_;
  Random random_;
  InFlightLimit inFlight_;
  // Chains, in the order in which they pass these marks.
  u64 posted_ = 0;
  u64 completed_ = 0;
  u64 checkUpTo_ = 0;
  u64 retired_ = 0;
  bool checking_ = false;
};

}  // namespace

Result<Owned<Flow>> makeFastRegPipeline(const FlowContext& context) {
  return makeFlow<FastRegPipeline>(context);
}

}  // namespace krping
