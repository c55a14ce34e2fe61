// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The steps that must be refused. Each is a valid step with exactly one thing wrong.

#include "krping/stress/planner.hpp"

namespace krping::stress {
namespace {

constexpr u32 kAttempts = 8;
// A refusal that the MRs do not allow for waits so many turns.
constexpr u32 kPatience = 3;
// One packet at any MTU, so that nothing moves before the flaw is met.
constexpr u32 kOnePacket = 256;

bool outOfBounds(Flaw flaw) { return flaw == Flaw::beforeStart || flaw == Flaw::pastEnd; }

}  // namespace

Result<bool> Planner::planRefusal(Step& step, Queue queue) {
  for (u32 passed = 0; passed < kDeckSize && !repertoire_.deals(card_); ++passed) ++card_;
  if (!repertoire_.deals(card_)) return false;
  const Card card = cardAt(card_);
  const bool swaps = card.opcode == KP_OP_FETCH_ADD && repertoire_.mayPost(KP_OP_COMPARE_SWAP) && oneIn(2);
  const kp_opcode opcode = swaps ? KP_OP_COMPARE_SWAP : card.opcode;
  if (card.flaw == Flaw::unregisteredKey && postsRegistrations_) {
    const u32 side = sideOf(card.place == Place::local ? queue : peerOf(queue));
    if (ShadowBuffer* shadow = pickShadow(side, [](const ShadowBuffer& any) { return any.index != 0; }))
      TRY(renew(*shadow));
  }

  bool planned = false;
  for (u32 attempt = 0; attempt < kAttempts && !planned; ++attempt) {
    touchCount_ = 0;
    step.reset(steps_ + 1, queue, opcode);
    step.flaw = card.flaw;
    step.flawed = card.place;
    planned = planFlaw(step);
  }
  if (planned || ++cardMisses_ == kPatience) {
    ++card_;
    cardMisses_ = 0;
  }
  if (planned && opcode == KP_OP_REG_MR) TRY(mapForRegistration(step));
  if (!oneIn(3)) step.request.flags |= KP_SEND_SIGNALED;
  return planned;
}

Status Planner::mapForRegistration(Step& step) {
  ShadowBuffer& shadow = *step.subject;
  TRY(shadow.memory.mr().mapAgain());
  if (oneIn(2)) pickKey(shadow);
  step.request = shadow.memory.mr().registration(shadow.access);
  step.registered = {&shadow, shadow.offset, shadow.length};
  // Far from any index that is in use.
  if (step.flaw == Flaw::registeredElsewhere) step.request.rkey ^= 1U << 20;
  return {};
}

// A new MR, mapped but never registered.
Status Planner::renew(ShadowBuffer& shadow) {
  shadow.valid = false;
  shadow.unregistered = true;
  shadow.offset = 0;
  shadow.length = shadow.size();
  TRY(shadow.memory.mr().allocate(deviceOf(shadow.side), shadow.memory.pages()));
  return shadow.map(pickBase(shadow));
}

bool Planner::planFlaw(Step& step) {
  switch (step.flaw) {
    case Flaw::misaligned: {
      if (!layOutFlawed(step)) return false;
      const MrRange& span = step.at(Place::remote).spans[0];
      const u32 shift = 1U << random_.below(3);
      step.request.remote_addr += shift;
      return span.offset + span.length + shift <= span.shadow->offset + span.shadow->length;
    }
    case Flaw::shortReceive: {
      if (!layOutFlawed(step) || step.at(Place::receive).sges[0].length == 1) return false;
      Pieces& receive = step.at(Place::receive);
      receive.spans[0].length = receive.sges[0].length -=
          oneIn(2) ? 1 : between(1, receive.sges[0].length - 1);
      return true;
    }
    case Flaw::registeredTwice:
    case Flaw::registeredAbroad:
    case Flaw::registeredElsewhere:
    case Flaw::staleInvalidation:
    case Flaw::dmaKeyInvalidation: return planBadKeyChange(step);
    default: return planBadAccess(step);
  }
}

bool Planner::layOutFlawed(Step& step) {
  // InfiniBand's first packet names the whole range.
  const bool checkedAtOnce = step.flawed == Place::remote && !device_.iwarp();
  step.length = std::clamp(pickLength(step), 1U, checkedAtOnce ? config_.size + kOnePacket : kOnePacket);
  if (!layOut(step, true)) return false;
  for (const Touch& touch : touches())
    if (!touch.changes) touch.span.shadow->refresh(touch.span.offset, touch.span.length, random_.next());
  pickOperands(step);
  aim(step);
  return true;
}

// The place's last piece makes way for a flawed one.
bool Planner::planBadAccess(Step& step) {
  if (!layOutFlawed(step)) return false;
  const Place place = step.flawed;
  Pieces& pieces = step.at(place);
  kp_sge& entry = pieces.sges[pieces.count - 1];
  const u32 length = entry.length;

  MrRange span{pickVictim(step, length), 0, length};
  if (span.shadow == nullptr) return false;
  ShadowBuffer& shadow = *span.shadow;
  span.length = std::min(length, shadow.length);
  if (!pickOffset(step, place, span)) return false;
  if (quirks_.gathersOnlyForwards && pieces.count > 1 && place == Place::local) return false;

  const std::int64_t start = shadow.offset;
  const std::int64_t end = start + shadow.length;
  const std::int64_t excess = oneIn(4) ? between(1, length) : 1;
  std::int64_t offset = span.offset;
  if (step.flaw == Flaw::beforeStart) offset = step.atomic() ? (start - 1) & ~7 : start - excess;
  if (step.flaw == Flaw::pastEnd) offset = step.atomic() ? end & ~7 : std::max(end - length + excess, start);
  entry = entryFor(shadow, place, offset, length);
  if (step.flaw == Flaw::staleKey) entry.lkey = staleKey(shadow, entry.lkey);

  // The model keeps the part that lies in the MR.
  span.offset = static_cast<u32>(std::clamp(offset, start, end));
  span.length = static_cast<u32>(std::clamp(offset + length, start, end)) - span.offset;
  pieces.spans[pieces.count - 1] = span;
  touches_[touchCount_++] = {.span = span, .step = &step, .place = place, .changes = true};
  aim(step);
  return true;
}

ShadowBuffer* Planner::pickVictim(const Step& step, u32 length) {
  const u32 rights = accessFor(step, step.flawed);
  const bool ours = (step.flawed == Place::local) != (step.flaw == Flaw::foreignKey);
  return pickShadow(sideOf(ours ? step.queue : peerOf(step.queue)), [&](const ShadowBuffer& shadow) {
    if (shadow.moved && step.flawed != Place::remote) return false;
    if (shadow.length == 0 || (shadow.length < length && step.flaw != Flaw::pastEnd)) return false;
    if (shadow.unregistered || step.flaw == Flaw::unregisteredKey)
      return shadow.unregistered && step.flaw == Flaw::unregisteredKey;
    if (shadow.valid == (step.flaw == Flaw::deadKey)) return false;
    return step.flaw == Flaw::noRight ? rights != 0 && (shadow.access & rights) == 0 : shadow.allows(rights);
  });
}

bool Planner::planBadKeyChange(Step& step) {
  const bool abroad = step.flaw == Flaw::registeredAbroad;
  const bool needsValid = !abroad && step.flaw != Flaw::registeredElsewhere;
  if (step.sends() && !layOutFlawed(step)) return false;
  step.subject = pickShadow(sideOf(step.sends() || abroad ? peerOf(step.queue) : step.queue),
                            [&](const ShadowBuffer& shadow) {
                              return shadow.length != 0 && shadow.valid == needsValid &&
                                     (shadow.access & ~KP_ACCESS_LOCAL_WRITE) != 0;
                            });
  if (step.subject == nullptr) return false;

  const ShadowBuffer& shadow = *step.subject;
  if (step.flaw == Flaw::dmaKeyInvalidation) step.request.rkey = shadow.memory.byDmaKey(0, 0).sge.lkey;
  if (step.flaw == Flaw::staleInvalidation) step.request.rkey = staleKey(shadow, shadow.memory.advert().rkey);
  return true;
}

u32 Planner::staleKey(const ShadowBuffer& shadow, u32 key) {
  if (postsRegistrations_ && oneIn(2)) return (key & ~0xffU) | shadow.formerTag;
  return key ^ 1U << random_.below(8);
}

Status Planner::recover(const Step& step) {
  // What lies inside the sink's bounds may have been placed before the flaw was met.
  const bool metLate = outOfBounds(step.flaw)
                           ? step.flawed != Place::remote || device_.iwarp()
                           : step.flaw == Flaw::shortReceive || step.flaw >= Flaw::staleInvalidation;
  const std::span<const MrRange> sinks = step.at(step.sink()).all();
  const bool manyPieces = step.at(step.flawed).count > 1;
  const size_t reached = metLate ? sinks.size() : !manyPieces ? 0 : 1;
  for (const MrRange& span : sinks.first(reached)) span.shadow->believe(span.offset, span.length);
  // The peer has acted before the result finds no place.
  if (step.atomic() && step.flawed == Place::local) {
    const MrRange& target = step.at(Place::remote).spans[0];
    target.shadow->believe(target.offset, target.length);
  }
  // The verbs leave the MR's state open, so it makes way for a new one.
  return step.subject != nullptr ? renew(*step.subject) : Status();
}

}  // namespace krping::stress
