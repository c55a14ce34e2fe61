// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Known bugs of a stock driver, which the workloads steer round so that they can go on to find others. Most
// have a case in conform that shows them.
#pragma once

#include "krping/verbs/device.hpp"

namespace krping {

struct Quirks {
  explicit Quirks(const Device& device) {
    const bool siw = std::string_view(device.info().driver) == "siw";
    refusesFencedReads = refusesInlineInvalidation = gathersOnlyForwards = siw;
    invalidatesAnyTag = overtakesReads = answersNoReadWhileWaiting = missesFirstMessage = siw;
    takesResetForLocalError = ignoresTos = siw;
    refusesEmptyReceives = siw && !portHas(KP_FEATURE_FAST_REG);
  }

  bool refusesFencedReads;         // order.fenced.read
  bool refusesInlineInvalidation;  // combined.inline_invalidation
  bool gathersOnlyForwards;        // sge.backwards.source
  bool invalidatesAnyTag;          // invalidate.*_stale_key.write
  bool overtakesReads;             // order.completes_after_read.*
  // While a request waits for a fence or for room to READ; so two sides that both wait are deadlocked.
  bool answersNoReadWhileWaiting;  // combined.fences_both_ways
  // It answers a connect before it listens to its socket, and what comes in between waits for more data.
  bool missesFirstMessage;  // a race that no case can provoke
  // A request that meets a TCP reset completes with LOC_QP_OP_ERR.
  bool takesResetForLocalError;
  bool ignoresTos;
  bool refusesEmptyReceives;  // its library does: data.empty.send
};

}  // namespace krping
