// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Batches, and the steps that change keys.

#include "krping/stress/planner.hpp"

#include <ranges>

namespace krping::stress {
namespace {

// The first area of each side is this large, if the device allows, for the sake of long page lists.
constexpr u32 kLargeArea = 2 * kMiB;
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
      postsRegistrations_(portHas(KP_FEATURE_FAST_REG) && device_.hasRegions()),
      longestBatch_(std::min(config.txdepth, Batch::kMostSteps)),
      random_(config.seed) {
  card_ = static_cast<u32>(random_.below(0x10000));
}

const Device& Planner::deviceOf(u32 side) const {
  return (side == 0 ? loopback_.requester() : loopback_.responder()).device();
}

Status Planner::allocate() {
  TRY(repertoire_.choose(config_, device_));
  if (config_.given(Setting::size)) TRY(checkRegionLimit(device_, config_.size));
  TRY(touches_.allocate(size_t{Batch::kMostSteps} * (2 * Pieces::kMost + 1)));
  for (u32 index = 0; index < areas_.size(); ++index) {
    Area& area = areas_[index];
    area.side = index / kAreasEachSide;
    area.index = index % kAreasEachSide;
    const u32 large = device_.hasRegions() ? std::max(config_.size, kLargeArea) : config_.size;
    const u64 wanted = (area.index == 0 ? large : std::min(config_.size, kUsualSize)) + 2 * kp_page_size();
    TRY(area.allocate(deviceOf(area.side), static_cast<u32>(std::min(wanted, device_.maxRegion())),
                      random_.next()));
  }
  return {};
}

QueueShape Planner::shape() const {
  return {.sendDepth = longestBatch_ + 1,
          .recvDepth = longestBatch_ + 1,
          .sendSges = std::min(device_.info().max_send_sge, Pieces::kMost),
          .recvSges = std::min(device_.info().max_recv_sge, Pieces::kMost),
          .inlineBytes = inlineBytes_,
          .checksBuffers = true,
          .cqMode = static_cast<kp_cq_mode>(config_.cq)};
}

Status Planner::plan(Batch& batch, u64 most) {
  batch.begin();
  for (Area& area : areas_) {
    area.changedBy = kNoQueue;
    area.registering = area.sealed = false;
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
    step.reset(steps_ + 1, queue,
               !late                                                ? pickOpcode()
               : oneIn(3) || !repertoire_.has(KP_OP_WRITE_WITH_IMM) ? KP_OP_SEND
                                                                    : KP_OP_WRITE_WITH_IMM);
    if (!TRY(planStep(step))) {
      if (++misses % kAttempts == 0 && batch.size() == 0) TRY(retireOneRegion());
      continue;
    }
    step.lateReceive = late;
    batch.add();
    ++steps_;
    misses = 0;
  }

  // On iWARP a WRITE's completion does not say that its data has been placed.
  for (size_t index = batch.size(); index-- > 0;) {
    const Step& step = batch[index];
    bool last = step.posted;
    for (size_t later = index + 1; later < batch.size(); ++later)
      last &= batch[later].queue != step.queue || !batch[later].posted;
    if (last && (device_.iwarp() || !step.has(KP_SEND_SIGNALED))) addBarrier(batch, step.queue);
  }
  return {};
}

void Planner::addBarrier(Batch& batch, Queue queue) const {
  Step& barrier = batch.draft();
  barrier.reset(steps_, queue, KP_OP_SEND);
  barrier.isBarrier = true;
  barrier.request.flags = KP_SEND_SIGNALED | KP_SEND_FENCE;
  batch.add();
}

// Without an operation that invalidates, the regions would keep their first rights for ever.
Status Planner::retireOneRegion() {
  return postsRegistrations_ ? renew(areas_[random_.below(areas_.size())]) : Status();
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
  if (oneIn(12) && !(step.reads() && quirks_.refusesFencedReads)) step.request.flags |= KP_SEND_FENCE;
  step.endsChain = oneIn(3);
  switch (step.opcode()) {
    case KP_OP_REG_MR: return planRegistration(step);
    case KP_OP_LOCAL_INV: return planInvalidation(step);
    default: return planTransfer(step);
  }
}

Area* Planner::pickArea(u32 side, Filter suits) {
  Area* picked = nullptr;
  u32 candidates = 0;
  for (Area& area : std::span(areas_).subspan(size_t{side} * kAreasEachSide, kAreasEachSide))
    if (suits(area) && oneIn(++candidates)) picked = &area;
  return picked;
}

Result<bool> Planner::planRegistration(Step& step) {
  Area* area = pickArea(sideOf(step.queue), [&](const Area& candidate) {
    if (!postsRegistrations_) return !touched(candidate) && (!candidate.valid || oneIn(16));
    // Its one mapping is made before the batch is posted.
    return !candidate.valid && !candidate.sealed && !candidate.registering &&
           (candidate.changedBy == kNoQueue ||
            (candidate.changedBy == step.queue && !quirks_.changesKeysAtThePost));
  });
  if (area == nullptr) return false;

  Region& region = area->memory.region();
  // What the batch still does under the old key needs the old pages.
  const bool remaps = area->changedBy == kNoQueue;
  if (remaps) pickExtent(*area);
  area->access = pickAccess();
  area->valid = true;
  area->unregistered = false;
  if (postsRegistrations_) {
    TRY(remaps ? area->map(pickBase(*area)) : region.mapAgain());
    area->registering = true;
    pickKey(*area);
    area->changedBy = step.queue;
  } else {
    TRY(region.registerNow(deviceOf(area->side), area->memory, area->offset, area->length, area->access));
    area->iova = region.advert().addr;
    step.posted = false;
  }
  const u8 flags = step.request.flags;
  step.request = region.registration(area->access);
  step.request.flags = step.posted ? flags : 0;
  step.subject = area;
  step.registered = {area, area->offset, area->length};
  return true;
}

void Planner::pickExtent(Area& area) {
  const u32 size = area.size();
  const auto page = static_cast<u32>(kp_page_size());
  const auto margin = [&] { return oneIn(3) ? 0 : between(0, std::min(page, (size - 1) / 2)); };
  if (oneIn(4)) {
    area.length = between(1, std::min(size, oneIn(4) ? 32 : oneIn(2) ? page : size));
    area.offset = between(0, size - area.length);
  } else {
    area.offset = margin();
    area.length = size - area.offset - margin();
  }
}

// Any address; often one that takes the region across a multiple of 4 GiB.
std::optional<u64> Planner::pickBase(const Area& area) {
  if ((area.access & ~KP_ACCESS_LOCAL_WRITE) == 0 || !oneIn(3)) return {};
  const u64 boundary = u64{between(1, 0x7fff)} << 32;
  const u64 below = random_.below(oneIn(2) ? area.length : u64{1} << 32);
  return (boundary - below) & ~u64{kp_page_size() - 1};
}

u32 Planner::pickAccess() {
  constexpr u32 kWriting = KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_ATOMIC;
  const u32 all = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ |
                  (device_.can(KP_CAP_ATOMICS) ? KP_ACCESS_REMOTE_ATOMIC : 0);
  if (oneIn(2)) return all;
  if (oneIn(3)) return oneIn(2) ? 0 : KP_ACCESS_REMOTE_READ;
  const u32 some = static_cast<u32>(random_.next()) & all;
  return some | ((some & kWriting) != 0 ? KP_ACCESS_LOCAL_WRITE : 0);
}

// The driver chose the first key, so the tags are ours from then on: mostly the next, and often near the
// wrap.
void Planner::pickKey(Area& area) {
  const u8 wanted = static_cast<u8>(oneIn(8)   ? between(0xfe, 0x100)
                                    : oneIn(3) ? between(0, 0xff)
                                               : area.tag + 1U);
  area.formerTag = area.tag;
  area.tag = wanted != area.tag ? wanted : static_cast<u8>(wanted + 1);
  Region& region = area.memory.region();
  while (static_cast<u8>(region.advert().rkey) != area.tag) region.nextKey();
}

bool Planner::planInvalidation(Step& step) {
  Area* area = pickArea(sideOf(step.queue),
                        [&](const Area& candidate) { return mayInvalidate(candidate, step, Place::local); });
  if (area == nullptr) return false;
  if (touched(*area)) step.request.fenced();
  step.request.rkey = area->memory.advert().rkey;
  step.subject = area;
  area->valid = false;
  area->changedBy = step.queue;
  return true;
}

// A key may go behind its own queue's READs into it, or behind that queue's accesses to it as the peer's.
bool Planner::mayInvalidate(const Area& area, const Step& step, Place place) const {
  const bool ownChange = place == Place::local && area.changedBy == step.queue;
  if (!area.valid || (area.changedBy != kNoQueue && !ownChange)) return false;
  return std::ranges::all_of(touches(), [&](const Touch& touch) {
    if (touch.span.area != &area || !touch.keyed) return true;
    return touch.step->queue == step.queue && touch.place == place &&
           (place == Place::remote || touch.changes);
  });
}

bool Planner::touched(const Area& area) const {
  return std::ranges::any_of(touches(), [&](const Touch& touch) { return touch.span.area == &area; });
}

// First the steps' own bytes, the latest step's first, so that the blame falls on the right one.
Status Planner::checkTouched(const Step*& culprit) const {
  for (const u32 margin : {0U, kCheckedMargin}) {
    for (const Touch& touch : touches() | std::views::reverse) {
      if (!touch.changes) continue;
      culprit = touch.step;
      const Span& span = touch.span;
      const Area& area = *span.area;
      const u32 end = span.offset + span.length;
      const u32 before = std::min(span.offset, margin);
      const u32 after = std::min(area.size() - end, margin);
      TRY(margin == 0 ? area.check(span.offset, span.length, steps_)
                      : area.check(span.offset - before, before, steps_));
      TRY(area.check(end, after, steps_));
      if (before < margin || after < margin) TRY(area.memory.checkGuards("a buffer"));
    }
  }
  culprit = nullptr;
  return {};
}

Status Planner::startAfresh() {
  touchCount_ = 0;
  for (Area& area : areas_) {
    area.believe(0, area.size());
    if (postsRegistrations_) TRY(renew(area));
  }
  return {};
}

Status Planner::checkAll() const {
  for (const Area& area : areas_) TRY(area.checkAll(steps_));
  return {};
}

}  // namespace krping::stress
