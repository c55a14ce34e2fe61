// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The faults that a driver is expected to have, which the tests steer round so that they can go on to find
// others. Each is the failure of one conformance case.
#pragma once

#include "krping/expect/expectations.hpp"
#include "krping/verbs/requests.hpp"

namespace krping {

class Quirks {
 public:
  void assume(const expect::Expectations& expectations);
  // What that case has shown, if it is one of those that stand for a quirk.
  void learn(std::string_view caseName, bool faulty);
  // The fields of completions stay each end's own.
  void avoidToo(const Quirks& peers);

  bool lacks(kp_opcode opcode) const { return opcode < lacks_.size() && lacks_[opcode]; }

  // The fields of a request's completions go by the symptom of a wrong one.
  static bool isField(Symptom symptom) { return symptom >= Symptom::byteLen && symptom <= Symptom::flags; }
  bool misreports(Symptom field, kp_opcode posted) const {
    return posted < lacks_.size() && misreports_[indexOf(field)][posted];
  }
  void distrust(Symptom field, kp_opcode posted) { misreports_[indexOf(field)][posted] = true; }
  void distrustEveryField();

  bool flushesNoLatePosts = false;
  bool lacksInline = false;
  bool lacksType1Mws = false;
  bool lacksType2Mws = false;
  bool refusesFencedReads = false;
  bool ignoresFences = false;
  bool refusesInlineInvalidation = false;
  bool refusesEmptyReceives = false;
  bool refusesEmptyReads = false;
  bool losesSolicited = false;
  bool gathersOnlyForwards = false;
  bool overtakesReads = false;
  bool changesKeysAtThePost = false;
  bool hidesErrorState = false;
  // When it sends a queue's requests again.
  bool retriesKeyChanges = false;
  bool retriedFencesWaitForLaterReads = false;
  bool replaysNoReadAfterEmpty = false;
  bool retriesFetchesOnlyAlone = false;
  // While a request waits for a fence or for room to READ; so two sides that both wait are deadlocked.
  bool answersNoReadWhileWaiting = false;
  // It answers a connect before it listens to its socket, and what comes in between waits for more data.
  bool missesFirstMessage = false;
  // A request that meets a TCP reset completes with LOC_QP_OP_ERR.
  bool takesResetForLocalError = false;
  bool ignoresTos = false;
  // In user space, a short message that is not inline may be fetched from the wrong process.
  bool misfetchesShortMessages = false;

 private:
  using EachOperation = std::array<bool, kOperationNames.size()>;

  static size_t indexOf(Symptom field) {
    return static_cast<size_t>(field) - static_cast<size_t>(Symptom::byteLen);
  }
  void forEach(FunctionRef<void(std::string_view caseName, bool& quirk)> visit);

  EachOperation lacks_{};
  std::array<EachOperation, 3> misreports_{};
};

}  // namespace krping
