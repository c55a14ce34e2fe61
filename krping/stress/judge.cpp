// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/judge.hpp"

namespace krping::stress {
namespace {

bool succeeded(const TrackedWr* tracked) { return tracked->back() && tracked->wc.status == KP_WC_SUCCESS; }
bool failed(const TrackedWr* tracked) { return tracked->back() && tracked->wc.status != KP_WC_SUCCESS; }

// "the {} step {}"
const char* relation(const Step& step) { return step.isBarrier ? "behind" : "of"; }

Status judgeFields(const Step& step, const TrackedWr& tracked, std::optional<WrongField> wrong) {
  if (!wrong) return {};
  if (wrong->symptom == Symptom::opcode)
    return fail(Symptom::opcode, "the {} {} step {} completed as {}, not as {}", tracked.name, relation(step),
                step.number, nameOf(static_cast<kp_opcode>(wrong->found)),
                nameOf(static_cast<kp_opcode>(wrong->expected)));
  return fail(wrong->symptom, "the {} {} step {} completed with {} {x}, not {x}", tracked.name,
              relation(step), step.number, wrong->name, wrong->found, wrong->expected);
}

Status judgeSent(const Step& step, const Quirks& quirks) {
  if (step.has(KP_SEND_SIGNALED)) return judgeFields(step, *step.sent, step.findWrongSendField(quirks));
  return fail(Symptom::extraCompletion, "the unsignalled {} of step {} gave a completion", step.sent->name,
              step.number);
}

Status judgeOrder(const Step& earlier, const Step& later, const Quirks& quirks) {
  const std::optional<Overtaking> wrong = later.findOvertaking(earlier, quirks.overtakesReads);
  if (!wrong) return {};
  return fail(Symptom::order, "the {} {} step {} completed before the {} of step {}", wrong->later->name,
              relation(later), later.number, wrong->earlier->name, earlier.number);
}

// If the flawed step is unsignalled, the barrier's receive shows it.
bool wasAccepted(const Batch& batch, const Refusal& refusal) {
  return succeeded(batch[0].received) || succeeded(batch[1].received) ||
         (refusal.notice == Refusal::Notice::failure && succeeded(batch[0].sent));
}

Status missing(const Step& step, const TrackedWr& tracked, u64 timeout) {
  return fail(ETIMEDOUT, "the {} {} step {} did not complete within {t}", tracked.name, relation(step),
              step.number, timeout);
}

}  // namespace

Status judgeFailures(const Batch& batch, const Step*& culprit) {
  for (const bool flushes : {false, true})
    for (size_t index = 0; index < batch.size(); ++index) {
      const Step& step = batch[index];
      for (const TrackedWr* tracked : {step.sent, step.received}) {
        if (!failed(tracked)) continue;
        const u32 status = tracked->wc.status;
        if (!flushes && status == KP_WC_WR_FLUSH_ERR) continue;
        culprit = &step;
        return fail(symptomOfStatus(status), "the {} {} step {} completed with status {} ({})", tracked->name,
                    relation(step), step.number, kp_status_name(status), status);
      }
    }
  return {};
}

Status judgeCompletions(const Batch& batch, const std::array<Quirks, 2>& quirks, u64 timeout,
                        const Step*& culprit) {
  for (size_t index = 0; index < batch.size(); ++index) {
    const Step& step = batch[index];
    culprit = &step;
    const Quirks& ours = quirks[sideOf(step.queue)];
    const Quirks& theirs = quirks[sideOf(peerOf(step.queue))];
    if (step.sent->back()) TRY(judgeSent(step, ours));
    if (step.received->back()) TRY(judgeFields(step, *step.received, step.findWrongReceiveField(theirs)));
    for (size_t earlier = 0; earlier < index; ++earlier)
      if (batch[earlier].queue == step.queue) TRY(judgeOrder(batch[earlier], step, ours));
  }
  for (size_t index = 0; index < batch.size(); ++index) {
    const Step& step = batch[index];
    culprit = &step;
    if (step.has(KP_SEND_SIGNALED) && !step.sent->back()) return missing(step, *step.sent, timeout);
    if (step.takesReceive() && !step.received->back()) return missing(step, *step.received, timeout);
  }
  culprit = nullptr;
  return {};
}

bool hasOutcome(const Batch& batch, const Refusal& refusal, bool disconnected) {
  const Step& step = batch[0];
  const bool senderHasHeard = refusal.notice == Refusal::Notice::none || failed(step.sent) || disconnected;
  return wasAccepted(batch, refusal) || (senderHasHeard && (!refusal.receiveFails || failed(step.received)));
}

Status judgeRefusal(const Batch& batch, const Refusal& refusal, bool mustFlush) {
  const Step& step = batch[0];
  if (wasAccepted(batch, refusal))
    return fail(Symptom::accepted, "the {} of step {} was accepted despite {}", step.sent->name, step.number,
                traitsOf(step.flaw).words);
  if (!mustFlush) return {};

  const u32 found = step.sent->wc.status;
  if (refusal.status && found != *refusal.status)
    return fail(symptomOfStatus(found), "the {} of step {}, with {}, completed with status {}, not {}",
                step.sent->name, step.number, traitsOf(step.flaw).words, kp_status_name(found),
                kp_status_name(*refusal.status));
  const TrackedWr& behind = *batch[1].sent;
  if (behind.back() && behind.wc.status != KP_WC_WR_FLUSH_ERR)
    return fail(symptomOfStatus(behind.wc.status),
                "the SEND behind refused step {} was not flushed: its status is {}", step.number,
                kp_status_name(behind.wc.status));
  return {};
}

}  // namespace krping::stress
