// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/judge.hpp"

namespace krping::stress {
namespace {

bool succeeded(const TrackedWr& tracked) { return tracked.back() && tracked.wc.status == KP_WC_SUCCESS; }
bool failed(const TrackedWr& tracked) { return tracked.back() && tracked.wc.status != KP_WC_SUCCESS; }

// "the {} step {}"
const char* relation(const Step& step) { return step.isBarrier ? "behind" : "of"; }

class FieldCheck {
 public:
  FieldCheck(const Step& step, const TrackedWr& tracked, const Quirks& quirks)
      : step_(step), tracked_(tracked), quirks_(quirks) {}

  Status expect(Symptom field, const char* name, u64 expected, u64 found) const {
    if (found == expected || quirks_.misreports(field, step_.opcode())) return {};
    return fail(field, "the {} {} step {} completed with {} {x}, not {x}", tracked_.name, relation(step_),
                step_.number, name, found, expected);
  }

  Status expectOpcode(kp_opcode expected) const {
    const auto found = static_cast<kp_opcode>(tracked_.wc.opcode);
    if (found == expected || quirks_.misreports(Symptom::opcode, step_.opcode())) return {};
    return fail(Symptom::opcode, "the {} {} step {} completed as {}, not as {}", tracked_.name,
                relation(step_), step_.number, krping::nameOf(found), krping::nameOf(expected));
  }

 private:
  const Step& step_;
  const TrackedWr& tracked_;
  const Quirks& quirks_;
};

Status judgeSent(const Step& step, const Quirks& quirks) {
  const TrackedWr& tracked = step.sent;
  if (!step.has(KP_SEND_SIGNALED))
    return fail(Symptom::extraCompletion, "the unsignalled {} of step {} gave a completion", tracked.name,
                step.number);
  const FieldCheck check(step, tracked, quirks);
  if (step.reads()) TRY(check.expect(Symptom::byteLen, "byte_len", step.length, tracked.wc.byte_length));
  return check.expectOpcode(step.writes()  ? KP_OP_WRITE
                            : step.sends() ? KP_OP_SEND
                            : step.reads() ? KP_OP_READ
                                           : step.opcode());
}

Status judgeReceived(const Step& step, const Quirks& quirks) {
  const Wc& wc = step.received.wc;
  const bool invalidates = step.opcode() == KP_OP_SEND_WITH_INV;
  const FieldCheck check(step, step.received, quirks);
  TRY(check.expectOpcode(step.writes() ? KP_OP_RECV_WRITE_IMM : KP_OP_RECV));
  TRY(check.expect(Symptom::byteLen, "byte_len", step.length, wc.byte_length));
  TRY(check.expect(Symptom::flags, "IB_WC_WITH_IMM", step.hasImmediate(), (wc.flags & KP_WC_WITH_IMM) != 0));
  TRY(check.expect(Symptom::flags, "IB_WC_WITH_INVALIDATE", invalidates,
                   (wc.flags & KP_WC_WITH_INVALIDATE) != 0));
  if (invalidates) return check.expect(Symptom::flags, "invalidate_rkey", step.request.rkey, wc.immediate);
  if (step.hasImmediate())
    return check.expect(Symptom::flags, "imm_data", step.request.immediate, wc.immediate);
  return {};
}

Status judgeOrder(const Step& earlier, const Step& later, const Quirks& quirks) {
  const bool excused =
      quirks.overtakesReads && earlier.reads() && !later.reads() && !later.has(KP_SEND_FENCE);
  for (const auto tracked : {&Step::sent, &Step::received}) {
    const TrackedWr& first = earlier.*tracked;
    const TrackedWr& second = later.*tracked;
    if (first.back() && second.back() && second.rank < first.rank && !excused)
      return fail(Symptom::order, "the {} {} step {} completed before the {} of step {}", second.name,
                  relation(later), later.number, first.name, earlier.number);
  }
  return {};
}

Status missing(const Step& step, const TrackedWr& tracked, u64 timeout) {
  return fail(ETIMEDOUT, "the {} {} step {} did not complete within {t}", tracked.name, relation(step),
              step.number, timeout);
}

}  // namespace

u32 completionsDue(const Batch& batch) {
  u32 due = 0;
  for (size_t index = 0; index < batch.size(); ++index)
    due += (batch[index].has(KP_SEND_SIGNALED) ? 1 : 0) + (batch[index].takesReceive() ? 1 : 0);
  return due;
}

Status judgeFailures(const Batch& batch, const Step*& culprit) {
  for (const bool flushes : {false, true})
    for (size_t index = 0; index < batch.size(); ++index) {
      const Step& step = batch[index];
      for (const TrackedWr* tracked : {&step.sent, &step.received}) {
        if (!failed(*tracked)) continue;
        const u32 status = tracked->wc.status;
        if (!flushes && status == KP_WC_WR_FLUSH_ERR) continue;
        culprit = &step;
        return fail(symptomOfStatus(status), "the {} {} step {} completed with status {} ({})", tracked->name,
                    relation(step), step.number, kp_status_name(status), status);
      }
    }
  return {};
}

Status judgeCompletions(const Batch& batch, const Quirks& quirks, u64 timeout, const Step*& culprit) {
  for (size_t index = 0; index < batch.size(); ++index) {
    const Step& step = batch[index];
    culprit = &step;
    if (step.sent.back()) TRY(judgeSent(step, quirks));
    if (step.received.back()) TRY(judgeReceived(step, quirks));
    for (size_t earlier = 0; earlier < index; ++earlier)
      if (batch[earlier].queue == step.queue) TRY(judgeOrder(batch[earlier], step, quirks));
  }
  for (size_t index = 0; index < batch.size(); ++index) {
    const Step& step = batch[index];
    culprit = &step;
    if (step.has(KP_SEND_SIGNALED) && !step.sent.back()) return missing(step, step.sent, timeout);
    if (step.takesReceive() && !step.received.back()) return missing(step, step.received, timeout);
  }
  culprit = nullptr;
  return {};
}

bool wasAccepted(const Batch& batch, const Device& device) {
  const Step& step = batch[0];
  // iWARP completes a WRITE or a SEND before the peer has seen it, and a receive is the judge of its own
  // flaws.
  const bool senderKnows =
      step.flawed == Place::local || step.fetches() || (step.flawed == Place::remote && !device.iwarp());
  return succeeded(step.received) || succeeded(batch[1].received) || (senderKnows && succeeded(step.sent));
}

bool wasRefused(const Step& step) {
  return failed(step.sent) || (step.flawed == Place::receive && failed(step.received));
}

Status judgeRefusal(const Batch& batch, const Device& device) {
  const Step& step = batch[0];
  if (wasAccepted(batch, device))
    return fail(Symptom::accepted, "the {} of step {} was accepted despite {}", step.sent.name, step.number,
                nameOf(step.flaw));
  if (device.iwarp() || !failed(step.sent)) return {};

  const u32 expected = step.flaw == Flaw::misaligned ? KP_WC_REM_INV_REQ_ERR : KP_WC_REM_ACCESS_ERR;
  const u32 found = step.sent.wc.status;
  if (step.flawed == Place::remote && found != expected)
    return fail(symptomOfStatus(found), "the {} of step {}, with {}, completed with status {}, not {}",
                step.sent.name, step.number, nameOf(step.flaw), kp_status_name(found),
                kp_status_name(expected));
  const TrackedWr& behind = batch[1].sent;
  if (behind.back() && behind.wc.status != KP_WC_WR_FLUSH_ERR)
    return fail(symptomOfStatus(behind.wc.status),
                "the SEND behind refused step {} was not flushed: its status is {}", step.number,
                kp_status_name(behind.wc.status));
  return {};
}

}  // namespace krping::stress
