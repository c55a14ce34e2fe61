// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Holds the completions that came against those that the model predicts.
#pragma once

#include "krping/stress/step.hpp"

namespace krping::stress {

// The first WC that has failed; a flush only if nothing explains it. If one has, it is the culprit's.
Status judgeFailures(const Batch& batch, const Step*& culprit);
// All their fields and their order. `timeout` is how long they have been waited for.
Status judgeCompletions(const Batch& batch, const std::array<Quirks, 2>& quirks, u64 timeout,
                        const Step*& culprit);

// For a batch of one flawed step and its barrier.
// `disconnected` is how any refusal may show on iWARP. `mustFlush`: the step has failed on InfiniBand.
bool hasOutcome(const Batch& batch, const Refusal& refusal, bool disconnected);
Status judgeRefusal(const Batch& batch, const Refusal& refusal, bool mustFlush);

}  // namespace krping::stress
