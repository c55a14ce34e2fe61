// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The steps that must be refused. Each is a valid step with exactly one thing wrong.

#include "krping/stress/planner.hpp"

namespace krping::stress {
namespace {

constexpr u32 kRefusalAttempts = 8;
// A refusal that the MRs do not allow for waits so many turns.
constexpr u32 kPatience = 3;
// One packet at any MTU, so that nothing moves before the flaw is met.
constexpr u32 kOnePacket = 256;

}  // namespace

Result<bool> Planner::planRefusal(Step& step, Queue queue) {
  for (u32 passed = 0; passed < kDeckSize && !repertoire_.deals(card_); ++passed) ++card_;
  if (!repertoire_.deals(card_)) return false;
  const Card card = cardAt(card_);
  const bool swaps =
      card.use.opcode == KP_OP_FETCH_ADD && repertoire_.mayPost(KP_OP_COMPARE_SWAP) && oneIn(2);
  const kp_opcode opcode = swaps ? KP_OP_COMPARE_SWAP : card.use.opcode;
  if (card.flaw == Flaw::unregisteredKey && postsRegistrations_) {
    const u32 side = sideOf(card.use.place == Place::local ? queue : peerOf(queue));
    if (ShadowMr* shadow = pickShadow(side, [](const ShadowMr& any) { return any.index != 0; }))
      TRY(renew(*shadow));
  }

  bool planned = false;
  for (u32 attempt = 0; attempt < kRefusalAttempts && !planned; ++attempt) {
    touchCount_ = 0;
    step.begin(steps_ + 1, queue, opcode);
    step.flaw = card.flaw;
    step.violation = traitsOf(card.flaw).violation;
    step.flawed = card.use.place;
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
  ShadowMr& shadow = *step.subject;
  TRY(shadow.mr.mapAgain());
  if (oneIn(2)) pickKey(shadow);
  step.request = shadow.mr.registration(shadow.access);
  step.registered = shadow.range(shadow.offset, shadow.length);
  // Far from any index that is in use.
  if (step.flaw == Flaw::registeredElsewhere) step.request.rkey ^= 1U << 20;
  return {};
}

// A new MR, mapped but never registered.
Status Planner::renew(ShadowMr& shadow) {
  shadow.valid = false;
  shadow.unregistered = true;
  shadow.offset = 0;
  shadow.length = shadow.size();
  TRY(shadow.mr.allocate(shadow.device(), shadow.buffer().pages()));
  return shadow.map(pickBase(shadow));
}

bool Planner::planFlaw(Step& step) {
  switch (step.violation) {
    case Violation::misaligned: {
      if (!layOutFlawed(step)) return false;
      const MrRange& target = step.at(Place::remote)[0];
      const u32 shift = 1U << random_.below(3);
      step.request.remote_addr += shift;
      return target.part(shift, kWord).insideMr().length == kWord;
    }
    case Violation::shortReceive: {
      if (!layOutFlawed(step)) return false;
      u32& room = step.at(Place::receive)[0].length;
      if (room == 1) return false;
      room -= oneIn(2) ? 1 : between(1, room - 1);
      step.aim();
      return true;
    }
    case Violation::keyChange: return planBadKeyChange(step);
    default: return planBadAccess(step);
  }
}

bool Planner::layOutFlawed(Step& step) {
  // InfiniBand's first packet names the whole range.
  const bool checkedAtOnce = step.flawed == Place::remote && !device_.iwarp();
  step.length = std::clamp(pickLength(step), 1U, checkedAtOnce ? config_.size + kOnePacket : kOnePacket);
  if (!layOut(step, true)) return false;
  for (const Touch& touch : touches())
    if (!touch.changes) shadowOf(touch.range).refresh(touch.range.offset, touch.range.length, random_.next());
  pickOperands(step);
  step.aim();
  return true;
}

// The place's last SGE makes way for a flawed one.
bool Planner::planBadAccess(Step& step) {
  if (!layOutFlawed(step)) return false;
  const Place place = step.flawed;
  MrRange& range = step.at(place).back();
  const u32 length = range.length;

  ShadowMr* shadow = pickVictim(step, length);
  if (shadow == nullptr) return false;
  const std::optional<u32> inside = pickOffset(step, place, *shadow, std::min(length, shadow->length));
  if (!inside || (quirks_.gathersOnlyForwards && step.at(place).size() > 1 && place == Place::local))
    return false;

  const std::int64_t start = shadow->offset;
  const std::int64_t end = start + shadow->length;
  const std::int64_t excess = oneIn(4) ? between(1, length) : 1;
  std::int64_t offset = *inside;
  if (step.flaw == Flaw::beforeStart) offset = step.atomic() ? (start - 1) & ~7 : start - excess;
  if (step.flaw == Flaw::pastEnd) offset = step.atomic() ? end & ~7 : std::max(end - length + excess, start);
  range = shadow->range(offset, length);
  u32& key = place == Place::remote ? range.rkey : range.lkey;
  if (step.flaw == Flaw::staleKey) key = staleKey(*shadow, key);
  step.aim();

  // The rest may lie outside the buffer.
  range = range.insideMr();
  touches_[touchCount_++] = {.range = range, .step = &step, .place = place, .changes = true};
  return true;
}

ShadowMr* Planner::pickVictim(const Step& step, u32 length) {
  const u32 needed = Use{step.opcode(), step.flawed}.access(device_);
  const bool ours = (step.flawed == Place::local) != (step.flaw == Flaw::foreignKey);
  return pickShadow(sideOf(ours ? step.queue : peerOf(step.queue)), [&](const ShadowMr& shadow) {
    if (shadow.moved && step.flawed != Place::remote) return false;
    if (shadow.length == 0 || (shadow.length < length && step.flaw != Flaw::pastEnd)) return false;
    if (shadow.unregistered || step.flaw == Flaw::unregisteredKey)
      return shadow.unregistered && step.flaw == Flaw::unregisteredKey;
    if (shadow.valid == (step.flaw == Flaw::deadKey)) return false;
    return step.flaw == Flaw::missingAccess ? needed != 0 && (shadow.access & needed) == 0
                                            : shadow.allows(needed);
  });
}

bool Planner::planBadKeyChange(Step& step) {
  const bool abroad = step.flaw == Flaw::registeredAbroad;
  const bool needsValid = !abroad && step.flaw != Flaw::registeredElsewhere;
  if (step.sends() && !layOutFlawed(step)) return false;
  step.subject = pickShadow(sideOf(step.sends() || abroad ? peerOf(step.queue) : step.queue),
                            [&](const ShadowMr& shadow) {
                              return shadow.length != 0 && shadow.valid == needsValid &&
                                     (shadow.access & ~KP_ACCESS_LOCAL_WRITE) != 0;
                            });
  if (step.subject == nullptr) return false;

  const ShadowMr& shadow = *step.subject;
  if (step.flaw == Flaw::dmaKeyInvalidation) step.request.rkey = shadow.device().info().local_dma_lkey;
  if (step.flaw == Flaw::staleLocalInv || step.flaw == Flaw::staleRemoteInv)
    step.request.rkey = staleKey(shadow, shadow.mr.advert().rkey);
  return true;
}

u32 Planner::staleKey(const ShadowMr& shadow, u32 key) {
  if (postsRegistrations_ && oneIn(2)) return (key & ~0xffU) | shadow.formerTag;
  return key ^ 1U << random_.below(8);
}

Status Planner::recover(const Step& step) {
  Refusal(step, device_.info()).acceptPartialEffect();
  // The verbs leave the MR's state open, so it makes way for a new one.
  return step.subject != nullptr ? renew(*step.subject) : Status();
}

}  // namespace krping::stress
