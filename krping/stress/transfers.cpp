// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The steps that move data.

#include "krping/stress/planner.hpp"

namespace krping::stress {
namespace {

constexpr u32 kShort = 64;
constexpr u32 kPlacings = 3;

}  // namespace

bool Planner::planTransfer(Step& step) {
  const size_t before = touchCount_;
  step.length = pickLength(step);
  if (step.fetches() && quirks_.answersNoReadWhileWaiting && fetching(peerOf(step.queue))) return false;
  const bool mayInline =
      !step.fetches() && !(step.opcode() == KP_OP_SEND_WITH_INV && quirks_.refusesInlineInvalidation);
  if (mayInline && step.length != 0 && step.length <= inlineBytes_ && oneIn(2))
    step.request.flags |= KP_SEND_INLINE;
  if (!layOut(step, false) || !pickSubject(step)) {
    touchCount_ = before;
    return false;
  }

  // Fresh data, so that a sink never holds it already. The CPU writes it before any step of the batch runs.
  for (const Touch& touch : touches().subspan(before))
    if (touch.alone && !touch.changes)
      shadowOf(touch.range).refresh(touch.range.offset, touch.range.length, random_.next());
  pickOperands(step);
  step.aim();
  // InfiniBand looks at neither the key nor the address of an empty transfer.
  if (step.length == 0 && !step.sends() && !device_.iwarp() && oneIn(2))
    step.request.rkey = step.request.remote_addr = 0;
  step.expectEffect();
  return true;
}

bool Planner::fetching(Queue queue) const {
  return std::ranges::any_of(
      touches(), [&](const Touch& touch) { return touch.step->queue == queue && touch.step->fetches(); });
}

u32 Planner::pickLength(const Step& step) {
  if (step.atomic()) return kWord;
  const bool spoilsReplays = config_.lossy && quirks_.replaysNoReadAfterEmpty && !step.sends();
  // An iWARP READ has exactly one SGE, which cannot be empty.
  if (oneIn(24) && !spoilsReplays && !(step.reads() && (device_.iwarp() || quirks_.refusesEmptyReads)))
    return 0;
  const u32 most = oneIn(8) ? config_.size : std::min(config_.size, kUsualSize);
  const u32 mtu = std::max(device_.info().mtu, kShort);
  switch (random_.below(5)) {
    case 0: return between(1, std::min(most, kShort));
    case 1: return between(1, std::min(most, mtu));
    case 2: return between(1, std::min(most, kMostInline));
    case 3: {
      const u32 edge = mtu * between(1, std::max(most / mtu, 1U));
      return std::min(between(edge - 1, edge + 1), most);
    }
    default: return between(1, most);
  }
}

u32 Planner::pickCount(const Step& step, Place place, u32 length) {
  if (place == Place::remote) return 1;
  u32 most = place == Place::receive ? attr().recvSges : attr().sendSges;
  if (step.reads())
    most = device_.iwarp() ? 1 : std::min(most, loopback_.limit(&kp_device_info::max_read_sge));
  if (step.atomic() || oneIn(2)) most = 1;
  if (!oneIn(4)) most = std::min(most, 4U);
  return std::min(between(1, std::max(most, 1U)), length);
}

// `plain` has no slack, and only MRs' keys. Its flawed place may have a second SGE.
bool Planner::layOut(Step& step, bool plain) {
  for (const Place place : {step.verb().source, step.verb().sink}) {
    u32 length = step.length;
    if (place == Place::receive && !plain && oneIn(2)) length += between(1, kShort);
    const u32 count = std::min(pickCount(step, place, length), !plain                 ? Step::kMostSges
                                                               : place == step.flawed ? 2
                                                                                      : 1);
    for (u32 left = std::max(count, plain ? 1U : 0U); left > 0; --left) {
      const u32 part = left == 1 ? length : between(1, std::min(length - (left - 1), 2 * length / left));
      if (!addSge(step, place, part, plain)) return false;
      length -= part;
    }
  }
  return true;
}

bool Planner::addSge(Step& step, Place place, u32 length, bool plain) {
  const u32 access = Use{step.opcode(), place}.access(device_);
  const auto usable = [&](const ShadowMr& shadow) {
    const bool settled =
        shadow.changedBy == kNoQueue || (place == Place::local && shadow.changedBy == step.queue);
    return shadow.valid && settled && (!shadow.moved || place == Place::remote) && shadow.allows(access) &&
           shadow.length >= length;
  };
  const u32 side = sideOf(place == Place::local ? step.queue : peerOf(step.queue));
  for (u32 placing = 0; placing < kPlacings; ++placing) {
    ShadowMr* shadow = pickShadow(side, usable);
    if (shadow == nullptr) return false;
    const std::optional<u32> offset = pickOffset(step, place, *shadow, length);
    if (!offset) continue;

    MrRange range = shadow->range(*offset, length);
    const bool isInline = place == Place::local && step.has(KP_SEND_INLINE);
    const bool inOnePage = range.address % kp_page_size() + length <= kp_page_size();
    const bool needsMr =
        place == Place::remote || (step.fetches() && device_.iwarp()) || step.opcode() == KP_OP_READ_WITH_INV;
    const bool byDmaKey = postsRegistrations_ && !plain && !needsMr && inOnePage && oneIn(6);
    if (byDmaKey) range = shadow->byLocalDmaKey(*offset, length);
    const bool keyed = !byDmaKey && !isInline;
    if (quirks_.gathersOnlyForwards && keyed && place == Place::local && goesBackwards(step, range)) continue;
    if (!claim(step, place, range, keyed)) continue;
    step.add(place, range);
    return true;
  }
  return false;
}

// Anywhere in the MR, but often at one of its edges, at a page's, or where the last step has been.
std::optional<u32> Planner::pickOffset(const Step& step, Place place, const ShadowMr& shadow, u32 length) {
  const u32 first = shadow.offset;
  const u32 last = first + shadow.length - length;
  const auto page = static_cast<u32>(kp_page_size());
  u32 offset = between(first, last);
  switch (random_.below(8)) {
    case 0: offset = first; break;
    case 1: offset = last; break;
    case 2: offset -= offset % page; break;
    case 3: offset -= std::min(offset, (offset + length) % page); break;
    case 4:
    case 5:
      for (const Touch& touch : touches())
        if (touch.range.shadow == &shadow && touch.step != &step) offset = touch.range.offset;
      break;
    default: break;
  }
  offset = std::clamp(offset, first, last);
  if (step.atomic() && place == Place::remote) offset -= offset % kWord;
  return offset >= first ? std::optional(offset) : std::nullopt;
}

// Whether the range starts earlier in its MR's page list than one of the step's SGEs has ended in its own.
bool Planner::goesBackwards(const Step& step, const MrRange& range) const {
  const auto pageOf = [](const MrRange& start) {
    const u64 mrStart = start.address - (start.offset - shadowOf(start).offset);
    return start.address / kp_page_size() - mrStart / kp_page_size();
  };
  return std::ranges::any_of(touches(), [&](const Touch& touch) {
    return touch.step == &step && touch.keyed && touch.place == Place::local &&
           pageOf(touch.range.last(1)) > pageOf(range);
  });
}

// Two steps may meet in memory only on one queue: behind a READ or an atomic with a fence, or where one of
// those follows a WRITE.
bool Planner::claim(Step& step, Place place, const MrRange& range, bool keyed) {
  Touch added{range, &step, place, place == step.verb().sink || step.atomic(), keyed, true};
  bool needsFence = false;
  for (const Touch& touch : touches()) {
    if (!touch.range.overlaps(range)) continue;
    added.alone = false;
    if (!touch.changes && !added.changes) continue;

    const bool inQueueOrder = place != Place::receive && !(place == Place::local && step.has(KP_SEND_INLINE));
    if (touch.step == &step || touch.step->queue != step.queue || !inQueueOrder) return false;
    if (!touch.step->fetches() && !(touch.place == Place::remote && step.fetches())) return false;
    needsFence |= touch.step->fetches();
  }
  if (needsFence && (quirks_.ignoresFences || !mayFence(step))) return false;
  if (needsFence) step.request.fenced();
  touches_[touchCount_++] = added;
  return true;
}

bool Planner::pickSubject(Step& step) {
  if (step.opcode() == KP_OP_READ_WITH_INV) {
    ShadowMr& sink = shadowOf(step.at(Place::local)[0]);
    if (mayInvalidate(sink, step, Place::local)) step.subject = &sink;
  } else if (step.opcode() == KP_OP_SEND_WITH_INV) {
    step.subject = pickShadow(sideOf(peerOf(step.queue)), [&](const ShadowMr& shadow) {
      return (shadow.access & ~KP_ACCESS_LOCAL_WRITE) != 0 && mayInvalidate(shadow, step, Place::remote);
    });
  } else {
    return true;
  }
  if (step.subject == nullptr) return false;

  if (step.sends()) step.request.rkey = step.subject->mr.advert().rkey;
  if (step.sends() && touched(*step.subject)) step.request.fenced();
  step.subject->valid = false;
  step.subject->sealed = true;
  return true;
}

void Planner::pickOperands(Step& step) {
  if (step.takesReceive() && !quirks_.losesSolicited && oneIn(8)) step.request.flags |= KP_SEND_SOLICITED;
  if (step.hasImmediate()) step.request.immediate = oneIn(8) ? 0 : static_cast<u32>(random_.next());
  if (!step.atomic()) return;
  step.request.compare_add = random_.next();
  if (step.opcode() == KP_OP_FETCH_ADD) return;
  // Equal, or off by one bit.
  const MrRange& target = step.at(Place::remote)[0];
  step.request.compare_add = target.shadow->expectedWord(target.offset);
  if (oneIn(2)) step.request.compare_add ^= u64{1} << random_.below(64);
  step.request.swap = random_.next();
}

}  // namespace krping::stress
