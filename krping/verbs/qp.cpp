// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP's traffic: posting, completions and the drain.

#include "krping/verbs/qp.hpp"

namespace krping {

// A driver may refuse a post only because the peer has just gone.
[[gnu::cold]] Failure postRefused(int result, const char* verb, const char* request) {
  return secondary(showing(Symptom::postRefused, fail(documentedErrno(result), "{} returned {} ({}) for a {}",
                                                      verb, errnoName(-result), result, request)));
}

[[gnu::noinline]] void Qp::note(const Journal::Entry& entry) {
  journal_.add(entry);
  if (!logsSteps_) return;
  FixedText<160> step;
  entry.describe(step);
  pd_.supervisor.recorder().logStep("QP {} {}", number(), step.view());
}

void Qp::heed(std::span<const WorkRequest> requests) {
  for (const WorkRequest& request : requests) {
    if (attr_.cq != nullptr) static_cast<Cqe*>(request.cqe)->qp = this;
    if (journals_) note(Journal::Entry::of(Journal::Entry::posted, request));
  }
}

Status Qp::stage(const WorkRequest& request) {
  staged_ = request;
  staged_.cqe = &unsignalled_[request.opcode];
  used_ = true;
  const int result = kp_qp_stage_send(qp_.get(), &staged_);
  return result != 0 ? sendRefused(result, staged_) : Status();
}

[[gnu::noinline]] void Qp::heedRepeats(u32 count, Cqe* signal) {
  WorkRequest request = staged_;
  while (--count != 0) heed({&request, 1});
  heed({signal != nullptr ? &request.signalled(*signal) : &request, 1});
}

[[gnu::cold, gnu::noinline]] Status Qp::sendRefused(int result, const WorkRequest& refused) {
  note(Journal::Entry::of(Journal::Entry::refused, refused));
  return postRefused(result, "post_send", nameOf(static_cast<kp_opcode>(refused.opcode)));
}

[[gnu::cold, gnu::noinline]] Status Qp::receiveRefused(int result, const kp_recv_wr& request) {
  note(Journal::Entry::of(Journal::Entry::refused, request));
  return postRefused(result, "post_recv", "RECV");
}

void Qp::heed(const kp_recv_wr& request) {
  if (attr_.cq != nullptr && attr_.srq == nullptr) static_cast<Cqe*>(request.cqe)->qp = this;
  if (journals_) note(Journal::Entry::of(Journal::Entry::posted, request));
}

Status Qp::post(std::span<const kp_recv_wr> requests, u32& taken) {
  for (const kp_recv_wr& request : requests) claim(request);
  const auto count = static_cast<u32>(requests.size());
  const int result = attr_.srq != nullptr ? kp_srq_post_chain(attr_.srq, requests.data(), count, &taken)
                                          : kp_qp_post_recv_chain(qp_.get(), requests.data(), count, &taken);
  if (result != 0) return receiveRefused(result, requests[taken < count ? taken : 0]);
  taken = count;
  return {};
}

Payload Qp::payload(const Memory& memory, size_t offset, size_t length) const {
  if (length == 0 || length > attr_.inlineBytes) return memory.local(offset, length);
  return {{memory.cpuAddress(offset), static_cast<u32>(length), 0}, true};
}

[[gnu::noinline]] void Qp::keepFailure(const Error& error) {
  if (!failure_ || (failure_->isSecondary() && !error.isSecondary())) failure_ = error;
  unheededId_ = kNoId;
  pd_.troubled = true;
  wake();
}

Status Qp::checkQuiet() const {
  const u32 errors = events() & kQpErrorEvents;
  return errors != 0 && !expectsErrors_ ? secondary(eventRaised(errors)) : Status();
}

void Qp::onCompletion(void* context, const kp_wc* wc) {
  auto& qp = *static_cast<Qp*>(context);
  const Guard guard(qp.lock_);
  qp.completions_ += 1;  // first, since the callback may wake a thread that reads it
  const Callback& callback = qp.callbackOf(*wc);
  const bool usual = wc->qp_id == qp.unheededId_ && wc->status == KP_WC_SUCCESS && callback;
  qp.record(__builtin_expect(usual, true) ? callback(*wc) : qp.handle(*wc));
}

[[gnu::noinline]] Status Qp::handle(const Wc& wc) {
  const auto& request = cqeOf<Cqe>(wc);
  if (closing_) {
    if (&request != &sendMarker_ && &request != &recvMarker_) return {};
    cqeOf<Marker>(wc).back = true;
    wake();
    return {};
  }
  if (journals_ || wc.status != KP_WC_SUCCESS) note(Journal::Entry::of(wc));
  if (wc.status != KP_WC_SUCCESS && !request.mayFail) return judgeFailure(request, wc);
  if (failure_) return {};
  if (wc.qp_id != id_) return fail(EIO, "the completion of {} names the wrong queue pair", request.name);

  if (const Callback& callback = callbackOf(wc)) return callback(wc);
  if (request.isReceive) return fail(EPROTO, "the peer sent a message that this test has no place for");
  if (attr_.signalAll) return {};
  return fail(Symptom::extraCompletion, "an unsignalled {} gave a completion", request.name);
}

Status Qp::judgeFailure(const Cqe& request, const Wc& wc) const {
  if (expectsErrors_ && !request.callback) return {};
  if (request.isReceive && wc.status == KP_WC_LOC_LEN_ERR)
    return fail(EPROTO, "the peer sent a message that is too long for its receive");

  const bool unanswered = wc.status == KP_WC_RETRY_EXC_ERR;
  const int code = unanswered ? ETIMEDOUT : EIO;
  const char* status = kp_status_name(wc.status);
  const Failure described =
      iteration_ != nullptr ? fail(code, "{} completed with status {} ({}, vendor code {x}) in iteration {}",
                                   request.name, status, wc.status, wc.vendor_error, u64{*iteration_})
                            : fail(code, "{} completed with status {} ({}, vendor code {x})", request.name,
                                   status, wc.status, wc.vendor_error);
  const Failure failure = showing(symptomOfStatus(wc.status), described);
  const bool maybeReset = wc.status == KP_WC_LOC_QP_OP_ERR && device().quirks().takesResetForLocalError;
  return unanswered || maybeReset || wc.status == KP_WC_WR_FLUSH_ERR ? secondary(failure) : failure;
}

bool Qp::pollShared() {
  bool busy = false;
  for (const SharedCq* cq : {attr_.cq, attr_.recvCq})
    if (cq != nullptr && cq->polled() && (closing_ || !cq->held)) busy |= kp_cq_poll(cq->get()) > 0;
  return busy;
}

bool Qp::endCallbacks() {
  const Guard guard(lock_);
  unheededId_ = kNoId;
  return !std::exchange(closing_, true);
}

void Qp::flush() {
  if (qp_ && used_ && !inReset_) std::ignore = setError();  // the drain tells whether it worked
}

bool Qp::postSendMarker() {
  WorkRequest marker(KP_OP_WRITE);
  if (attr_.type == KP_QP_UD) marker = WorkRequest::datagram({}, target_);
  return kp_qp_post_send(qp_.get(), &marker.signalled(sendMarker_), 1) == 0;
}

// ib_drain_qp() would wait for ever on a driver that does not flush.
bool Qp::drained() {
  if (lentWhile_ != nullptr && *lentWhile_) return false;
  if (!qp_ || !used_ || inReset_ || backendHas(KP_FEATURE_NO_DRAIN) || device().quirks().flushesNoLatePosts)
    return true;
  poll();

  const Guard guard(lock_);
  if (attr_.type == KP_QP_UD && target_.ah == nullptr) sendMarker_.posted = sendMarker_.back = true;
  if (!sendMarker_.posted) sendMarker_.posted = postSendMarker();
  // Nothing flushes a shared queue. Its buffers stay until every CQ is gone.
  if (attr_.srq != nullptr) return sendMarker_.back;
  if (!recvMarker_.posted) {
    const kp_recv_wr marker{.cqe = &recvMarker_};
    recvMarker_.posted = kp_qp_post_recv(qp_.get(), &marker) == 0;
  }
  return sendMarker_.back && recvMarker_.back;
}

}  // namespace krping
