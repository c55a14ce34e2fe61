// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The kinds of step that stress knows, by name, and those that one run may take.
//
// A step that must be refused is named after the conformance case that has the same flaw.
#pragma once

#include "krping/stress/step.hpp"

namespace krping::stress {

using StepName = FixedText<64>;

// One kind of step that must be refused.
struct Card {
  Flaw flaw;
  Use use;
};

// A refusal costs a connection, so they are dealt from a deck: each kind once, before any comes twice.
inline constexpr u32 kDeckSize = 64;
Card cardAt(u32 turn);

// What a walk does beside its steps. Each has a random sequence of its own, so none changes a seed's steps.
enum class Aside : u8 { byHand, reset, srq, uc, ud };
const char* asideName(Aside aside);

void printName(const Step& step, TextWriter& out);

// Refuses what `ops`, `only` and `skip` name in vain.
Status checkChoice(const Config& config);

class Repertoire {
 public:
  // What both devices can do, the command asks for, and the expectations do not warn of.
  Status choose(const Config& config, std::array<const Device*, 2> devices);

  // MRs are registered whatever it says.
  bool has(kp_opcode opcode) const { return operations_[opcode]; }
  bool has(Aside aside) const { return asides_[static_cast<size_t>(aside)]; }
  bool deals(u32 turn) const { return cards_[turn % kDeckSize]; }
  // Whether `ops` and the device allow it, if only as part of a refusal.
  bool mayPost(kp_opcode opcode) const { return postable_[opcode]; }

 private:
  using Operations = std::array<bool, kOperationNames.size()>;

  Operations postable_{};
  Operations operations_{};
  std::array<bool, kDeckSize> cards_{};
  std::array<bool, static_cast<size_t>(Aside::ud) + 1> asides_{};
};

}  // namespace krping::stress
