// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Batches, and the steps that change keys.

#include "krping/stress/planner.hpp"

#include <ranges>

namespace krping::stress {
namespace {

// The first buffer of each side is this large, if the device allows, for the sake of long page lists.
constexpr u32 kLargeShadow = 2 * kMiB;
constexpr u32 kAttempts = 32;
constexpr u32 kBatchesPerRefusal = 3;
// The connection manager's RNR timer is 655 ms.
constexpr u32 kBatchesPerLateReceive = 200;
constexpr u32 kCheckedMargin = 256;

struct Weight {
  kp_opcode opcode;
  u32 weight;
};

constexpr Weight kWeights[] = {
    {KP_OP_WRITE, 16},        {KP_OP_WRITE_WITH_IMM, 5}, {KP_OP_SEND, 10},         {KP_OP_SEND_WITH_IMM, 5},
    {KP_OP_SEND_WITH_INV, 4}, {KP_OP_READ, 18},          {KP_OP_READ_WITH_INV, 4}, {KP_OP_COMPARE_SWAP, 4},
    {KP_OP_FETCH_ADD, 4},     {KP_OP_LOCAL_INV, 6},      {KP_OP_REG_MR, 24},
};

}  // namespace

Planner::Planner(const Config& config, Loopback& loopback)
    : config_(config),
      loopback_(loopback),
      device_(loopback.device()),
      quirks_(device_.quirks()),
      postsRegistrations_(backendHas(KP_FEATURE_FAST_REG) && device_.hasMrs()),
      longestBatch_(std::min(config.txdepth, Batch::kMostSteps)),
      random_(config.seed) {
  card_ = static_cast<u32>(random_.below(0x10000));
}

Status Planner::allocate() {
  TRY(repertoire_.choose(config_, loopback_.devices()));
  if (config_.given(Setting::size)) TRY(checkMrLimit(device_, config_.size));
  TRY(touches_.allocate(size_t{Batch::kMostSteps} * (2 * Step::kMostSges + 1)));
  for (u32 index = 0; index < shadows_.size(); ++index) {
    ShadowMr& shadow = shadows_[index];
    shadow.side = index / kShadowsEachSide;
    shadow.index = index % kShadowsEachSide;
    const u32 large = device_.hasMrs() ? std::max(config_.size, kLargeShadow) : config_.size;
    const u64 wanted = (shadow.index == 0 ? large : std::min(config_.size, kUsualSize)) + 2 * kp_page_size();
    const Endpoint& owner = shadow.side == 0 ? loopback_.requester() : loopback_.responder();
    TRY(shadow.create(owner.device(), static_cast<u32>(std::min(wanted, device_.maxMrLength())),
                      random_.next(), allShadows_));
  }
  return {};
}

QpAttr Planner::attr() const {
  return {.sendDepth = longestBatch_ + 1,
          .recvDepth = longestBatch_ + 1,
          .sendSges = std::min(loopback_.limit(&kp_device_info::max_send_sge), Step::kMostSges),
          .recvSges = std::min(loopback_.limit(&kp_device_info::max_recv_sge), Step::kMostSges),
          .inlineBytes = inlineBytes_,
          .checksBuffers = true,
          .cqMode = static_cast<kp_cq_mode>(config_.cq)};
}

Status Planner::plan(Batch& batch, u64 most) {
  batch.begin();
  for (ShadowMr& shadow : shadows_) {
    shadow.changedBy = kNoQueue;
    shadow.registering = shadow.sealed = false;
  }

  const auto anyQueue = [&] { return between(0, 2 * config_.qps - 1); };
  Queue queue = anyQueue();
  if (oneIn(kBatchesPerRefusal) && TRY(planRefusal(batch.draft(), queue))) {
    batch.add();
    ++steps_;
    addBarrier(batch, queue);
    // A failure or a flush gives a completion, signalled or not.
    if (oneIn(2)) batch[1].request.flags &= ~KP_SEND_SIGNALED;
    return {};
  }

  touchCount_ = 0;
  const bool late = oneIn(kBatchesPerLateReceive) && !device_.iwarp() && repertoire_.has(KP_OP_SEND);
  const u64 size = std::min<u64>(late ? 1 : between(1, longestBatch_), most);
  for (u32 misses = 0; batch.size() < size && (misses < kAttempts || batch.size() == 0);) {
    if (oneIn(5)) queue = anyQueue();
    Step& step = batch.draft();
    step.begin(steps_ + 1, queue,
               !late                                                ? pickOpcode()
               : oneIn(3) || !repertoire_.has(KP_OP_WRITE_WITH_IMM) ? KP_OP_SEND
                                                                    : KP_OP_WRITE_WITH_IMM);
    if (tripsRetry(batch, step) || !TRY(planStep(step))) {
      if (++misses % kAttempts == 0 && batch.size() == 0) TRY(retireOneMr());
      continue;
    }
    step.lateReceive = late;
    batch.add();
    ++steps_;
    misses = 0;
  }

  // On iWARP a WRITE's completion does not say that its data has been placed. On a lossy link a READ's does
  // not say that its repetitions have been served, which need its key.
  for (size_t index = batch.size(); index-- > 0;) {
    const Step& step = batch[index];
    bool last = step.posted;
    for (size_t later = index + 1; later < batch.size(); ++later)
      last &= batch[later].queue != step.queue || !batch[later].posted;
    if (last && (device_.iwarp() || config_.lossy || !step.has(KP_SEND_SIGNALED)))
      addBarrier(batch, step.queue);
  }
  return {};
}

// Whether the driver is known to go wrong if it sends the queue's steps again, with this one behind them.
bool Planner::tripsRetry(const Batch& batch, const Step& step) const {
  const auto changesKey = [](const Step& any) { return any.opcode() >= KP_OP_LOCAL_INV; };
  for (size_t index = 0; index < batch.size() && config_.lossy; ++index) {
    const Step& earlier = batch[index];
    if (earlier.queue != step.queue) continue;
    if (quirks_.retriesFetchesOnlyAlone && (step.fetches() || earlier.fetches())) return true;
    if (quirks_.retriesKeyChanges && changesKey(step) && !changesKey(earlier)) return true;
    if (quirks_.retriedFencesWaitForLaterReads && step.fetches() && earlier.has(KP_SEND_FENCE)) return true;
  }
  return false;
}

bool Planner::mayFence(const Step& step) const {
  return !(step.reads() && quirks_.refusesFencedReads) &&
         !(step.fetches() && config_.lossy && quirks_.retriedFencesWaitForLaterReads);
}

void Planner::addBarrier(Batch& batch, Queue queue) const {
  Step& barrier = batch.draft();
  barrier.begin(steps_, queue, KP_OP_SEND);
  barrier.isBarrier = true;
  barrier.request.flags = KP_SEND_SIGNALED | KP_SEND_FENCE;
  batch.add();
}

// Without an operation that invalidates, the MRs would keep their first access flags for ever.
Status Planner::retireOneMr() {
  return postsRegistrations_ ? renew(shadows_[random_.below(shadows_.size())]) : Status();
}

kp_opcode Planner::pickOpcode() {
  u32 total = 0;
  kp_opcode picked = KP_OP_SEND;
  for (const Weight& candidate : kWeights)
    if (repertoire_.has(candidate.opcode) && random_.below(total += candidate.weight) < candidate.weight)
      picked = candidate.opcode;
  return picked;
}

Result<bool> Planner::planStep(Step& step) {
  if (oneIn(2)) step.request.flags |= KP_SEND_SIGNALED;
  if (oneIn(12) && mayFence(step)) step.request.flags |= KP_SEND_FENCE;
  step.endsChain = oneIn(3);
  switch (step.opcode()) {
    case KP_OP_REG_MR: return planRegistration(step);
    case KP_OP_LOCAL_INV: return planInvalidation(step);
    default: return planTransfer(step);
  }
}

ShadowMr* Planner::pickShadow(u32 side, Filter suits) {
  ShadowMr* picked = nullptr;
  u32 candidates = 0;
  for (ShadowMr& shadow : std::span(shadows_).subspan(size_t{side} * kShadowsEachSide, kShadowsEachSide))
    if (suits(shadow) && oneIn(++candidates)) picked = &shadow;
  return picked;
}

Result<bool> Planner::planRegistration(Step& step) {
  ShadowMr* shadow = pickShadow(sideOf(step.queue), [&](const ShadowMr& candidate) {
    if (!postsRegistrations_) return !touched(candidate) && (!candidate.valid || oneIn(16));
    // Its one mapping is made before the batch is posted.
    return !candidate.valid && !candidate.sealed && !candidate.registering &&
           (candidate.changedBy == kNoQueue ||
            (candidate.changedBy == step.queue && !quirks_.changesKeysAtThePost));
  });
  if (shadow == nullptr) return false;

  Mr& mr = shadow->mr;
  // What the batch still does under the old key needs the old pages.
  const bool remaps = shadow->changedBy == kNoQueue;
  if (remaps) pickExtent(*shadow);
  shadow->access = pickAccess();
  shadow->valid = true;
  shadow->unregistered = false;
  if (postsRegistrations_) {
    TRY(remaps ? shadow->map(pickBase(*shadow)) : mr.mapAgain());
    shadow->registering = true;
    pickKey(*shadow);
    shadow->changedBy = step.queue;
  } else {
    TRY(mr.registerNow(shadow->device(), shadow->buffer(), shadow->offset, shadow->length, shadow->access));
    step.posted = false;
  }
  const u8 flags = step.request.flags;
  step.request = mr.registration(shadow->access);
  step.request.flags = step.posted ? flags : 0;
  step.subject = shadow;
  step.registered = shadow->range(shadow->offset, shadow->length);
  return true;
}

void Planner::pickExtent(ShadowMr& shadow) {
  const u32 size = shadow.size();
  const auto page = static_cast<u32>(kp_page_size());
  const auto margin = [&] { return oneIn(3) ? 0 : between(0, std::min(page, (size - 1) / 2)); };
  if (oneIn(4)) {
    shadow.length = between(1, std::min(size, oneIn(4) ? 32 : oneIn(2) ? page : size));
    shadow.offset = between(0, size - shadow.length);
  } else {
    shadow.offset = margin();
    shadow.length = size - shadow.offset - margin();
  }
}

// Any address; often one that takes the MR across a multiple of 4 GiB.
std::optional<u64> Planner::pickBase(const ShadowMr& shadow) {
  if ((shadow.access & ~KP_ACCESS_LOCAL_WRITE) == 0 || !oneIn(3)) return {};
  const u64 boundary = u64{between(1, 0x7fff)} << 32;
  const u64 below = random_.below(oneIn(2) ? shadow.length : u64{1} << 32);
  return (boundary - below) & ~u64{kp_page_size() - 1};
}

u32 Planner::pickAccess() {
  if (oneIn(2)) return allAccess(device_);
  if (oneIn(3)) return oneIn(2) ? 0 : KP_ACCESS_REMOTE_READ;
  return registrable(static_cast<u32>(random_.next()) & allAccess(device_));
}

// After the driver's first key the tags are ours: mostly the next, and often near the wrap.
void Planner::pickKey(ShadowMr& shadow) {
  const u8 wanted = static_cast<u8>(oneIn(8)   ? between(0xfe, 0x100)
                                    : oneIn(3) ? between(0, 0xff)
                                               : shadow.tag + 1U);
  shadow.formerTag = shadow.tag;
  shadow.tag = wanted != shadow.tag ? wanted : static_cast<u8>(wanted + 1);
  Mr& mr = shadow.mr;
  while (static_cast<u8>(mr.advert().rkey) != shadow.tag) mr.nextKey();
}

bool Planner::planInvalidation(Step& step) {
  ShadowMr* shadow = pickShadow(sideOf(step.queue), [&](const ShadowMr& candidate) {
    return mayInvalidate(candidate, step, Place::local);
  });
  if (shadow == nullptr) return false;
  if (touched(*shadow)) step.request.fenced();
  step.request.rkey = shadow->mr.advert().rkey;
  step.subject = shadow;
  shadow->valid = false;
  shadow->changedBy = step.queue;
  return true;
}

// A key may go behind its own queue's READs into it, or behind that queue's accesses to it as the peer's.
bool Planner::mayInvalidate(const ShadowMr& shadow, const Step& step, Place place) const {
  const bool ownChange = place == Place::local && shadow.changedBy == step.queue;
  if (!shadow.valid || (shadow.changedBy != kNoQueue && !ownChange)) return false;
  return std::ranges::all_of(touches(), [&](const Touch& touch) {
    if (touch.range.shadow != &shadow || !touch.keyed) return true;
    return touch.step->queue == step.queue && touch.place == place &&
           (place == Place::remote || touch.changes);
  });
}

bool Planner::touched(const ShadowMr& shadow) const {
  return std::ranges::any_of(touches(), [&](const Touch& touch) { return touch.range.shadow == &shadow; });
}

// First the steps' own bytes, the latest step's first, so that the blame falls on the right one.
Status Planner::checkTouched(const Step*& culprit) const {
  for (const u32 margin : {0U, kCheckedMargin}) {
    for (const Touch& touch : touches() | std::views::reverse) {
      if (!touch.changes) continue;
      culprit = touch.step;
      const MrRange& range = touch.range;
      const ShadowMr& shadow = shadowOf(range);
      const u32 end = range.offset + range.length;
      const u32 before = std::min(range.offset, margin);
      const u32 after = std::min(shadow.size() - end, margin);
      TRY(shadow.check(range.offset - before, margin == 0 ? range.length : before));
      TRY(shadow.check(end, after));
      if (before < margin || after < margin) TRY(shadow.checkGuards());
    }
  }
  culprit = nullptr;
  return {};
}

Status Planner::startAfresh() {
  touchCount_ = 0;
  for (ShadowMr& shadow : shadows_) {
    shadow.acceptAsItIs(0, shadow.size());
    if (postsRegistrations_) TRY(renew(shadow));
  }
  return {};
}

Status Planner::checkAll() const {
  for (const ShadowMr& shadow : shadows_) {
    TRY(shadow.check(0, shadow.size()));
    TRY(shadow.checkGuards());
  }
  return {};
}

}  // namespace krping::stress
