// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/judge.hpp"

namespace krping::stress {
namespace {

bool succeeded(const Ticket& ticket) { return ticket.back() && ticket.completion.status == KP_WC_SUCCESS; }
bool failed(const Ticket& ticket) { return ticket.back() && ticket.completion.status != KP_WC_SUCCESS; }

// "the {} step {}"
const char* relation(const Step& step) { return step.isBarrier ? "behind" : "of"; }

Status expect(const Step& step, const Ticket& ticket, const char* field, u64 expected, u64 found) {
  if (found == expected) return {};
  return fail(EIO, "the {} {} step {} completed with {} {x}, not {x}", ticket.name, relation(step),
              step.number, field, found, expected);
}

Status expectOpcode(const Step& step, const Ticket& ticket, kp_opcode expected) {
  if (ticket.completion.opcode == expected) return {};
  return fail(EIO, "the {} {} step {} completed as {}, not as {}", ticket.name, relation(step), step.number,
              krping::nameOf(static_cast<kp_opcode>(ticket.completion.opcode)), krping::nameOf(expected));
}

Status judgeSent(const Step& step) {
  const Ticket& ticket = step.sent;
  if (!step.has(KP_SEND_SIGNALED))
    return fail(EIO, "the unsignalled {} of step {} gave a completion", ticket.name, step.number);
  if (step.reads()) TRY(expect(step, ticket, "byte_len", step.length, ticket.completion.byte_length));
  return expectOpcode(step, ticket,
                      step.writes()  ? KP_OP_WRITE
                      : step.sends() ? KP_OP_SEND
                      : step.reads() ? KP_OP_READ
                                     : step.opcode());
}

Status judgeReceived(const Step& step) {
  const Ticket& ticket = step.received;
  const Completion& completion = ticket.completion;
  const bool invalidates = step.opcode() == KP_OP_SEND_WITH_INV;
  TRY(expectOpcode(step, ticket, step.writes() ? KP_OP_RECV_WRITE_IMM : KP_OP_RECV));
  TRY(expect(step, ticket, "byte_len", step.length, completion.byte_length));
  TRY(expect(step, ticket, "IB_WC_WITH_IMM", step.hasImmediate(), (completion.flags & KP_WC_WITH_IMM) != 0));
  TRY(expect(step, ticket, "IB_WC_WITH_INVALIDATE", invalidates,
             (completion.flags & KP_WC_WITH_INVALIDATE) != 0));
  if (invalidates) return expect(step, ticket, "invalidate_rkey", step.request.rkey, completion.immediate);
  if (step.hasImmediate())
    return expect(step, ticket, "imm_data", step.request.immediate, completion.immediate);
  return {};
}

Status judgeOrder(const Step& earlier, const Step& later, const Device& device) {
  const bool excused =
      Quirks(device).overtakesReads && earlier.reads() && !later.reads() && !later.has(KP_SEND_FENCE);
  for (const auto ticket : {&Step::sent, &Step::received}) {
    const Ticket& first = earlier.*ticket;
    const Ticket& second = later.*ticket;
    if (first.back() && second.back() && second.rank < first.rank && !excused)
      return fail(EIO, "the {} {} step {} completed before the {} of step {}", second.name, relation(later),
                  later.number, first.name, earlier.number);
  }
  return {};
}

Status missing(const Step& step, const Ticket& ticket, u64 timeout) {
  return fail(ETIMEDOUT, "the {} {} step {} did not complete within {t}", ticket.name, relation(step),
              step.number, timeout);
}

}  // namespace

u32 completionsDue(const Batch& batch) {
  u32 due = 0;
  for (size_t index = 0; index < batch.size(); ++index)
    due += (batch[index].has(KP_SEND_SIGNALED) ? 1 : 0) + (batch[index].takesReceive() ? 1 : 0);
  return due;
}

Status judgeFailures(const Batch& batch) {
  for (const bool flushes : {false, true})
    for (size_t index = 0; index < batch.size(); ++index) {
      const Step& step = batch[index];
      for (const Ticket* ticket : {&step.sent, &step.received})
        if (failed(*ticket) && (flushes || ticket->completion.status != KP_WC_WR_FLUSH_ERR))
          return fail(EIO, "the {} {} step {} completed with status {} ({})", ticket->name, relation(step),
                      step.number, kp_status_name(ticket->completion.status), ticket->completion.status);
    }
  return {};
}

Status judgeCompletions(const Batch& batch, const Device& device, u64 timeout) {
  for (size_t index = 0; index < batch.size(); ++index) {
    const Step& step = batch[index];
    if (step.sent.back()) TRY(judgeSent(step));
    if (step.received.back()) TRY(judgeReceived(step));
    for (size_t earlier = 0; earlier < index; ++earlier)
      if (batch[earlier].queue == step.queue) TRY(judgeOrder(batch[earlier], step, device));
  }
  for (size_t index = 0; index < batch.size(); ++index) {
    const Step& step = batch[index];
    if (step.has(KP_SEND_SIGNALED) && !step.sent.back()) return missing(step, step.sent, timeout);
    if (step.takesReceive() && !step.received.back()) return missing(step, step.received, timeout);
  }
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
    return fail(EIO, "the {} of step {} was accepted despite {}", step.sent.name, step.number,
                nameOf(step.flaw));
  if (device.iwarp() || !failed(step.sent)) return {};

  const u32 expected = step.flaw == Flaw::misaligned ? KP_WC_REM_INV_REQ_ERR : KP_WC_REM_ACCESS_ERR;
  const u32 found = step.sent.completion.status;
  if (step.flawed == Place::remote && found != expected)
    return fail(EIO, "the {} of step {}, with {}, completed with status {}, not {}", step.sent.name,
                step.number, nameOf(step.flaw), kp_status_name(found), kp_status_name(expected));
  const Ticket& behind = batch[1].sent;
  if (behind.back() && behind.completion.status != KP_WC_WR_FLUSH_ERR)
    return fail(EIO, "the SEND behind refused step {} was not flushed: its status is {}", step.number,
                kp_status_name(behind.completion.status));
  return {};
}

}  // namespace krping::stress
