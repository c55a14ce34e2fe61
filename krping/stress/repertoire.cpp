// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/repertoire.hpp"

#include <numeric>

#include "krping/stress/walk.hpp"

namespace krping::stress {
namespace {

constexpr std::string_view kPrefix = "stress.";

constexpr Use kUses[] = {
    {KP_OP_WRITE, Place::remote},          {KP_OP_READ, Place::remote},  {KP_OP_FETCH_ADD, Place::remote},
    {KP_OP_WRITE_WITH_IMM, Place::remote}, {KP_OP_WRITE, Place::local},  {KP_OP_READ, Place::local},
    {KP_OP_FETCH_ADD, Place::local},       {KP_OP_SEND, Place::receive},
};

struct OtherCard {
  Card card;
  const char* name;
};

constexpr OtherCard kOthers[] = {
    {{Flaw::misaligned, Place::remote, KP_OP_FETCH_ADD}, "atomics.misaligned.fetch_add"},
    {{Flaw::shortReceive, Place::receive, KP_OP_SEND}, "errors.too_long"},
    {{Flaw::registeredTwice, Place::local, KP_OP_REG_MR}, "keys.register_twice.write"},
    {{Flaw::registeredAbroad, Place::local, KP_OP_REG_MR}, "keys.register_other_domain"},
    {{Flaw::registeredElsewhere, Place::local, KP_OP_REG_MR}, "keys.register_other_index"},
    {{Flaw::staleInvalidation, Place::local, KP_OP_LOCAL_INV}, "invalidate.local_stale_key.write"},
    {{Flaw::staleInvalidation, Place::receive, KP_OP_SEND_WITH_INV}, "invalidate.remote_stale_key.write"},
    {{Flaw::dmaKeyInvalidation, Place::receive, KP_OP_SEND_WITH_INV}, "invalidate.remote_dma_lkey"},
};

constexpr u32 kAccessFlaws = static_cast<u32>(Flaw::pastEnd);
constexpr u32 kAccessCards = kAccessFlaws * std::size(kUses);
constexpr u32 kStride = 11;
static_assert(kDeckSize == kAccessCards + std::size(kOthers) && std::gcd(kDeckSize, kStride) == 1);

// A card without a flaw stands for the valid steps of its opcode.
void printCard(const Card& card, TextWriter& out) {
  out.append(kPrefix);
  if (card.flaw == Flaw::none) return out.append(kOperationNames[card.opcode]);
  for (const OtherCard& other : kOthers)
    if (other.card.flaw == card.flaw && other.card.place == card.place) return out.append(other.name);

  const Use use{card.opcode == KP_OP_COMPARE_SWAP ? KP_OP_FETCH_ADD : card.opcode, card.place};
  out.print("{}.{}", traitsOf(card.flaw).caseName, use.name());
}

Card validCard(size_t opcode) { return {Flaw::none, Place::local, static_cast<kp_opcode>(opcode)}; }

Status checkOps(std::string_view list) {
  while (!list.empty()) {
    const std::string_view glob = takeItem(list);
    if (glob.empty() ||
        std::ranges::any_of(kOperationNames, [&](const char* name) { return matchesGlob(glob, name); }))
      continue;
    return fail(
        EINVAL,
        "ops takes write, write_imm, send, send_imm, send_with_inv, read, read_with_inv, compare_swap, "
        "fetch_add, local_inv and reg_mr, joined by +, not '{}'",
        glob);
  }
  return {};
}

bool canHave(Flaw flaw, const Device& device) {
  if (flaw == Flaw::misaligned || flaw == Flaw::shortReceive) return true;
  if (flaw == Flaw::dmaKeyInvalidation && device.hasGlobalRkey()) return false;
  return device.hasMrs() && (flaw <= Flaw::pastEnd || backendHas(KP_FEATURE_FAST_REG));
}

}  // namespace

Card cardAt(u32 turn) {
  const u32 index = turn % kDeckSize * kStride % kDeckSize;
  if (index >= kAccessCards) return kOthers[index - kAccessCards].card;
  const Use& use = kUses[index % std::size(kUses)];
  return {static_cast<Flaw>(1 + index / std::size(kUses)), use.place, use.opcode};
}

void printName(const Step& step, TextWriter& out) {
  printCard(Card{step.flaw, step.flawed, step.opcode()}, out);
}

Status Repertoire::choose(const Config& config, const Device& device) {
  const std::string_view ops = config.ops.data();
  const Selection selection = config.selection();
  const expect::Expectations& expectations = device.expectations();
  const auto wanted = [&](const Card& card) {
    StepName name;
    printCard(card, name);
    const bool warned = expectations.skip(name.view()) != nullptr ||
                        (card.flaw != Flaw::none && expectations.warnsOf(name.view().substr(kPrefix.size())));
    return postable_[card.opcode] && selection.chooses(name.view()) &&
           (!warned || selection.names(name.view()));
  };

  for (size_t opcode = 0; opcode < postable_.size(); ++opcode) {
    const Card card = validCard(opcode);
    const bool closesKey =
        opcode == KP_OP_SEND_WITH_INV || opcode == KP_OP_READ_WITH_INV || opcode == KP_OP_LOCAL_INV;
    postable_[opcode] = (ops.empty() || matchesAny(ops, kOperationNames[opcode])) &&
                        device.offers(card.opcode) && (!closesKey || backendHas(KP_FEATURE_FAST_REG));
    operations_[opcode] = wanted(card);
  }
  for (u32 turn = 0; turn < kDeckSize; ++turn)
    cards_[turn] = canHave(cardAt(turn).flaw, device) && wanted(cardAt(turn));

  if (std::ranges::count(operations_, true) == 0 && std::ranges::count(cards_, true) == 0)
    return unsupported("{} can take none of the steps that ops, only and skip leave", device.name());
  // A refusal cannot always be planned, so some valid step has to fill the gaps.
  operations_[device.hasMrs() ? KP_OP_REG_MR : KP_OP_SEND] |=
      device.hasMrs() || std::ranges::count(operations_, true) == 0;
  return {};
}

Status checkChoice(const Config& config) {
  TRY(checkOps(config.ops.data()));
  return checkGlobs(config.selection(), forEachStressCase, "stress.read and stress.keys.stale.write");
}

}  // namespace krping::stress

void krping::forEachStressCase(FunctionRef<void(std::string_view name)> visit) {
  const auto visitCard = [&](const stress::Card& card) {
    stress::StepName name;
    stress::printCard(card, name);
    visit(name.view());
  };
  for (size_t opcode = 0; opcode < kOperationNames.size(); ++opcode) visitCard(stress::validCard(opcode));
  for (size_t flaw = 1; flaw <= stress::kAccessFlaws; ++flaw)
    for (const model::Use& use : stress::kUses)
      visitCard({static_cast<stress::Flaw>(flaw), use.place, use.opcode});
  for (const stress::OtherCard& other : stress::kOthers) visitCard(other.card);
}
