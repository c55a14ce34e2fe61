// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/quirks.hpp"

namespace krping {
namespace {

struct Sign {
  const char* caseName;
  bool Quirks::* quirk;
};

constexpr Sign kSigns[] = {
    {"basic.drain", &Quirks::flushesNoLatePosts},
    {"basic.inline", &Quirks::lacksInline},
    {"windows.type1.allocate", &Quirks::lacksType1Mws},
    {"windows.type2.allocate", &Quirks::lacksType2Mws},
    {"order.fenced.read", &Quirks::refusesFencedReads},
    {"order.fence_after_reads.write", &Quirks::ignoresFences},
    {"order.fence_after_reads.send", &Quirks::ignoresFences},
    {"order.fence_protects_read", &Quirks::ignoresFences},
    {"order.completes_after_read.write", &Quirks::overtakesReads},
    {"order.completes_after_read.send", &Quirks::overtakesReads},
    {"combined.inline_invalidation", &Quirks::refusesInlineInvalidation},
    {"combined.fences_both_ways", &Quirks::answersNoReadWhileWaiting},
    {"data.empty.send", &Quirks::refusesEmptyReceives},
    {"data.empty.read", &Quirks::refusesEmptyReads},
    {"completions.other_flags.send", &Quirks::losesSolicited},
    {"sge.backwards.source", &Quirks::gathersOnlyForwards},
    {"errors.query_state", &Quirks::hidesErrorState},
    {"errors.flush_keys.write", &Quirks::changesKeysAtThePost},
    {"rnr.registration", &Quirks::retriesKeyChanges},
    {"rnr.fenced", &Quirks::retriedFencesWaitForLaterReads},
    {"retries.read_after_empty", &Quirks::replaysNoReadAfterEmpty},
    // No case can show these, so they are names for rows alone.
    {"quirk.retried_fetch", &Quirks::retriesFetchesOnlyAlone},
    {"quirk.first_message", &Quirks::missesFirstMessage},
    {"quirk.reset_status", &Quirks::takesResetForLocalError},
    {"quirk.short_message", &Quirks::misfetchesShortMessages},
    {"quirk.tos", &Quirks::ignoresTos},
};

}  // namespace

void Quirks::forEach(FunctionRef<void(std::string_view caseName, bool& quirk)> visit) {
  for (const Sign& sign : kSigns) visit(sign.caseName, this->*sign.quirk);

  FixedText<48> name;
  for (size_t opcode = 0; opcode < kOperationNames.size(); ++opcode) {
    name.clear();
    name.print("basic.{}", kOperationNames[opcode]);
    visit(name.view(), lacks_[opcode]);
    for (const Symptom field : {Symptom::byteLen, Symptom::opcode, Symptom::flags}) {
      name.clear();
      name.print("fields.{}.{}", nameOf(field), kOperationNames[opcode]);
      visit(name.view(), misreports_[indexOf(field)][opcode]);
    }
  }
}

void Quirks::assume(const expect::Expectations& expectations) {
  *this = {};
  forEach([&](std::string_view name, bool& quirk) { quirk |= expectations.warnsOf(name); });
}

void Quirks::learn(std::string_view caseName, bool faulty) {
  forEach([&](std::string_view name, bool& quirk) {
    if (name == caseName) quirk = faulty;
  });
}

void Quirks::avoidToo(const Quirks& peers) {
  for (const Sign& sign : kSigns) this->*sign.quirk |= peers.*sign.quirk;
  for (size_t opcode = 0; opcode < lacks_.size(); ++opcode) lacks_[opcode] |= peers.lacks_[opcode];
}

void Quirks::distrustEveryField() {
  for (EachOperation& field : misreports_) field.fill(true);
}

}  // namespace krping
