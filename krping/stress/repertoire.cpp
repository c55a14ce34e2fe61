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

struct AsideNames {
  const char* own;
  const char* caseName;  // that would show its fault
};

constexpr AsideNames kAsides[] = {
    {"stress.by_hand", "qp.by_hand.send"},
    {"stress.reset", "states.rc.reuse.send"},
    {"stress.srq", "srq.in_order.send"},
    {"stress.uc", "uc.send"},
    {"stress.ud", "ud.send"},
};

constexpr u32 kAccessFlaws = static_cast<u32>(Flaw::pastEnd);
constexpr u32 kAccessCards = kAccessFlaws * std::size(kUses);
constexpr u32 kStride = 11;
static_assert(kDeckSize == kAccessCards + static_cast<u32>(Flaw::dmaKeyInvalidation) - kAccessFlaws &&
              std::gcd(kDeckSize, kStride) == 1);

Card unshuffled(u32 index) {
  if (index < kAccessCards)
    return {static_cast<Flaw>(1 + index / std::size(kUses)), kUses[index % std::size(kUses)]};
  const auto flaw = static_cast<Flaw>(1 + kAccessFlaws + index - kAccessCards);
  return {flaw, *traitsOf(flaw).use};
}

// A card without a flaw stands for the valid steps of its opcode.
Card validCard(size_t opcode) { return {Flaw::none, {static_cast<kp_opcode>(opcode), Place::local}}; }

void printCard(Card card, TextWriter& out) {
  const FlawTraits& flaw = traitsOf(card.flaw);
  out.print("{}{}", kPrefix, card.flaw == Flaw::none ? kOperationNames[card.use.opcode] : flaw.caseName);
  if (card.use.opcode == KP_OP_COMPARE_SWAP) card.use.opcode = KP_OP_FETCH_ADD;
  if (card.flaw != Flaw::none && !flaw.use) out.print(".{}", card.use.name());
}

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

bool canHave(Flaw flaw, const Device& device, const Device& peer) {
  // Another device's key may be any of ours, and its MR must never reach our driver.
  if ((flaw == Flaw::foreignKey || flaw == Flaw::registeredAbroad) && !device.isPortOf(peer)) return false;
  if (flaw == Flaw::misaligned || flaw == Flaw::shortReceive) return true;
  if (flaw == Flaw::dmaKeyInvalidation && device.hasGlobalRkey()) return false;
  return device.hasMrs() && (flaw <= Flaw::pastEnd || backendHas(KP_FEATURE_FAST_REG));
}

}  // namespace

Card cardAt(u32 turn) { return unshuffled(turn % kDeckSize * kStride % kDeckSize); }

const char* asideName(Aside aside) { return kAsides[static_cast<size_t>(aside)].own; }

void printName(const Step& step, TextWriter& out) {
  printCard({step.flaw, {step.opcode(), step.flawed}}, out);
}

Status Repertoire::choose(const Config& config, std::array<const Device*, 2> devices) {
  const Device& device = *devices[0];
  const std::string_view ops = config.ops.data();
  const Selection selection = config.selection();
  const auto warnedOf = [&](std::string_view name, std::string_view caseName) {
    return std::ranges::any_of(devices, [&](const Device* end) {
      return end->expectations().skip(name) != nullptr ||
             (!caseName.empty() && end->expectations().warnsOf(caseName));
    });
  };
  const auto wanted = [&](const Card& card) {
    StepName name;
    printCard(card, name);
    const bool warned =
        warnedOf(name.view(), card.flaw != Flaw::none ? name.view().substr(kPrefix.size()) : "");
    return postable_[card.use.opcode] && selection.chooses(name.view()) &&
           (!warned || selection.names(name.view()));
  };

  for (size_t opcode = 0; opcode < postable_.size(); ++opcode) {
    const Card card = validCard(opcode);
    const bool closesKey =
        opcode == KP_OP_SEND_WITH_INV || opcode == KP_OP_READ_WITH_INV || opcode == KP_OP_LOCAL_INV;
    postable_[opcode] = (ops.empty() || matchesAny(ops, kOperationNames[opcode])) &&
                        device.offers(card.use.opcode) && devices[1]->offers(card.use.opcode) &&
                        (!closesKey || backendHas(KP_FEATURE_FAST_REG));
    operations_[opcode] = wanted(card);
  }
  // A lost NAK leaves the outcome of a refusal open.
  for (u32 turn = 0; turn < kDeckSize && !config.lossy; ++turn)
    cards_[turn] = canHave(cardAt(turn).flaw, device, *devices[1]) && wanted(cardAt(turn));
  for (size_t index = 0; const auto [name, caseName] : kAsides) {
    const auto aside = static_cast<Aside>(index);
    const bool possible =
        (aside == Aside::srq || !device.iwarp()) && (aside < Aside::srq || postable_[KP_OP_SEND]);
    // UC and UD send nothing again, and a late packet may fit a QP's next life.
    const bool bearsLoss = aside == Aside::byHand || aside == Aside::srq;
    asides_[index++] = possible && (bearsLoss || !config.lossy) && selection.chooses(name) &&
                       (!warnedOf(name, caseName) || selection.names(name));
  }

  if (std::ranges::count(operations_, true) + std::ranges::count(cards_, true) +
          std::ranges::count(asides_, true) ==
      0)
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
  for (u32 index = 0; index < stress::kDeckSize; ++index) visitCard(stress::unshuffled(index));
  for (const stress::AsideNames& aside : stress::kAsides) visit(aside.own);
}
