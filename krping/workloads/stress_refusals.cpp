// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The steps that must be refused. Each is a valid step with exactly one thing wrong.

#include "krping/workloads/stress_planner.hpp"

namespace krping::stress {
namespace {

constexpr u32 kAttempts = 8;
// One packet at any MTU, so that nothing moves before the flaw is met.
constexpr u32 kOnePacket = 256;

constexpr kp_opcode kRemoteOpcodes[] = {KP_OP_WRITE,          KP_OP_WRITE,     KP_OP_READ,        KP_OP_READ,
                                        KP_OP_WRITE_WITH_IMM, KP_OP_FETCH_ADD, KP_OP_COMPARE_SWAP};
constexpr kp_opcode kLocalOpcodes[] = {KP_OP_WRITE, KP_OP_SEND, KP_OP_READ, KP_OP_READ};

bool outOfBounds(Flaw flaw) { return flaw == Flaw::beforeStart || flaw == Flaw::pastEnd; }

}  // namespace

bool Planner::planRefusal(Step& step, Queue queue) {
  for (u32 attempt = 0; attempt < kAttempts; ++attempt) {
    touchCount_ = 0;
    step.reset(steps_ + 1, queue, KP_OP_SEND);
    const auto pick = [&](Flaw first, Flaw last) {
      return static_cast<Flaw>(between(static_cast<u32>(first), static_cast<u32>(last)));
    };
    step.flaw =
        oneIn(6) ? pick(Flaw::misaligned, Flaw::staleInvalidation) : pick(Flaw::deadKey, Flaw::pastEnd);
    if (!planFlaw(step)) continue;
    step.request.flags |= KP_SEND_SIGNALED;
    return true;
  }
  return false;
}

bool Planner::planFlaw(Step& step) {
  switch (step.flaw) {
    case Flaw::misaligned: {
      if (!layOutFlawed(step, oneIn(2) ? KP_OP_FETCH_ADD : KP_OP_COMPARE_SWAP, Place::remote)) return false;
      const Span& span = step.at(Place::remote).spans[0];
      const u32 shift = 1U << random_.below(3);
      step.request.remote_addr += shift;
      return span.offset + span.length + shift <= span.area->offset + span.area->length;
    }
    case Flaw::shortReceive: {
      if (!layOutFlawed(step, KP_OP_SEND, Place::receive) || step.length == 1) return false;
      Pieces& receive = step.at(Place::receive);
      receive.spans[0].length = receive.sges[0].length -= oneIn(2) ? 1 : between(1, step.length - 1);
      return true;
    }
    case Flaw::registeredTwice:
    case Flaw::staleInvalidation: return planBadKeyChange(step);
    default: return planBadAccess(step);
  }
}

bool Planner::layOutFlawed(Step& step, kp_opcode opcode, Place place) {
  if (!supports(opcode)) return false;
  step.request = WorkRequest(opcode);
  step.flawed = place;
  // InfiniBand's first packet names the whole range.
  const bool checkedAtOnce = place == Place::remote && !device_.iwarp();
  step.length = std::clamp(pickLength(step), 1U, checkedAtOnce ? config_.size + kOnePacket : kOnePacket);
  if (!layOut(step, true)) return false;
  for (const Touch& touch : touches())
    if (!touch.changes) touch.span.area->refresh(touch.span.offset, touch.span.length, random_.next());
  pickOperands(step);
  aim(step);
  return true;
}

bool Planner::planBadAccess(Step& step) {
  const Place place = oneIn(8) ? Place::receive : oneIn(3) ? Place::local : Place::remote;
  kp_opcode opcode = KP_OP_SEND;
  if (place == Place::remote) opcode = kRemoteOpcodes[random_.below(std::size(kRemoteOpcodes))];
  if (place == Place::local) opcode = kLocalOpcodes[random_.below(std::size(kLocalOpcodes))];
  if (!layOutFlawed(step, opcode, place)) return false;

  Span span{pickVictim(step), 0, step.length};
  if (span.area == nullptr || !pickOffset(step, place, span)) return false;
  Area& area = *span.area;
  const std::int64_t start = area.offset;
  const std::int64_t end = start + area.length;
  const std::int64_t excess = oneIn(4) ? between(1, step.length) : 1;
  std::int64_t offset = span.offset;
  if (step.flaw == Flaw::beforeStart) offset = step.atomic() ? (start - 1) & ~7 : start - excess;
  if (step.flaw == Flaw::pastEnd) offset = step.atomic() ? end & ~7 : end - step.length + excess;

  Pieces& pieces = step.at(place);
  pieces.sges[0] = entryFor(area, place, offset, step.length);
  if (step.flaw == Flaw::staleKey) pieces.sges[0].lkey = staleKey(area, pieces.sges[0].lkey);
  // The model keeps the part that lies in the region.
  span.offset = static_cast<u32>(std::clamp(offset, start, end));
  span.length = static_cast<u32>(std::clamp(offset + step.length, start, end)) - span.offset;
  pieces.spans[0] = span;
  touches_[touchCount_++] = {.span = span, .step = &step, .place = place, .changes = true};
  aim(step);
  return true;
}

Area* Planner::pickVictim(const Step& step) {
  const u32 rights = rightsFor(step, step.flawed);
  const bool ours = (step.flawed == Place::local) != (step.flaw == Flaw::foreignKey);
  return pickArea(sideOf(ours ? step.queue : peerOf(step.queue)), [&](const Area& area) {
    if (area.length < step.length || area.valid == (step.flaw == Flaw::deadKey)) return false;
    return step.flaw == Flaw::noRight ? rights != 0 && (area.access & rights) == 0 : area.allows(rights);
  });
}

bool Planner::planBadKeyChange(Step& step) {
  const bool twice = step.flaw == Flaw::registeredTwice;
  if (!postsRegistrations_ || (!twice && quirks_.invalidatesAnyTag)) return false;
  const bool remote = !twice && oneIn(2);
  if (remote && !layOutFlawed(step, KP_OP_SEND_WITH_INV, Place::receive)) return false;
  step.subject = pickArea(sideOf(remote ? peerOf(step.queue) : step.queue), [](const Area& area) {
    return area.valid && (area.access & ~KP_ACCESS_LOCAL_WRITE) != 0;
  });
  if (step.subject == nullptr) return false;

  Area& area = *step.subject;
  if (!remote) step.flawed = Place::local;
  if (twice) {
    if (oneIn(2)) pickKey(area);
    step.request = area.memory.region().registration(area.access);
    step.registered = {&area, area.offset, area.length};
    return true;
  }
  if (!remote) step.request = area.memory.region().invalidation();
  step.request.rkey = staleKey(area, area.memory.advert().rkey);
  return true;
}

u32 Planner::staleKey(const Area& area, u32 key) {
  if (postsRegistrations_ && oneIn(2)) return (key & ~0xffU) | area.formerTag;
  return key ^ 1U << random_.below(8);
}

Status Planner::recover(const Step& step) {
  // What lies inside the sink's bounds may have been placed before the flaw was met.
  const bool metLate = outOfBounds(step.flaw)
                           ? step.flawed != Place::remote || device_.iwarp()
                           : step.flaw == Flaw::shortReceive || step.flaw == Flaw::staleInvalidation;
  if (metLate)
    for (const Span& span : step.at(step.sink()).all()) span.area->believe(span.offset, span.length);
  if (step.subject == nullptr) return {};

  // The verbs leave the region's state open, so it makes way for a new one.
  Area& area = *step.subject;
  area.valid = false;
  area.length = 0;
  return area.memory.region().allocate(deviceOf(area.side), area.memory.pages());
}

}  // namespace krping::stress
