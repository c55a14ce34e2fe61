// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A connection's queues: posting, completions and the drain.

#include "krping/verbs/connection.hpp"

namespace krping {

// A driver may refuse a post only because the peer has just gone.
[[gnu::cold]] Failure postRefused(int result, const char* verb, const char* request) {
  return secondary(showing(Symptom::postRefused, fail(documentedErrno(result), "{} returned {} ({}) for a {}",
                                                      verb, errnoName(-result), result, request)));
}

Status Connection::post(std::span<WorkRequest> requests) {
  for (WorkRequest& request : requests)
    if (request.cqe == nullptr) request.cqe = &unsignalled_[request.opcode];
  used_ = true;
  const int result = kp_qp_post_send(qp_.get(), requests.data(), static_cast<u32>(requests.size()));
  if (result != 0) return chainRefused(result, requests.data());
  return {};
}

[[gnu::cold, gnu::noinline]] Status Connection::chainRefused(int result, const WorkRequest* chain) const {
  return postRefused(result, "post_send", nameOf(static_cast<kp_opcode>(chain[taken()].opcode)));
}

Status Connection::post(const kp_recv_wr& request) {
  used_ = true;
  const int result =
      attr_.srq != nullptr ? kp_srq_post(attr_.srq, &request) : kp_qp_post_recv(qp_.get(), &request);
  if (result != 0) return postRefused(result, "post_recv", "RECV");
  return {};
}

Payload Connection::payload(const Memory& memory, size_t offset, size_t length) const {
  if (length == 0 || length > attr_.inlineBytes) return memory.local(offset, length);
  return {{memory.cpuAddress(offset), static_cast<u32>(length), 0}, true};
}

void Connection::record(const Status& status) {
  if (status) return;
  if (!failure_ || (failure_->isSecondary() && !status.error().isSecondary())) failure_ = status.error();
  domain_.troubled = true;
  wake();
}

Status Connection::health() const {
  const Guard guard(lock_);
  if (closing_) return {};
  // A refusal flushes the queues, at times before the connection manager reports it.
  const bool awaitsAnswer = !passive_ && stage_ == Stage::routeResolved && !peerLeft_;
  if (failure_ && !(awaitsAnswer && failure_->isSecondary())) return Failure(*failure_);
  if (peerLeft_ && !expectsErrors_) return secondary(fail(ECONNRESET, "the peer disconnected"));
  return {};
}

Status Connection::checkQuiet() const {
  const u32 errors = events() & kQpErrorEvents;
  return errors != 0 && !expectsErrors_ ? secondary(eventRaised(errors)) : Status();
}

void Connection::onCompletion(void* context, const kp_wc* wc) {
  auto& connection = *static_cast<Connection*>(context);
  const Guard guard(connection.lock_);
  connection.completions_ += 1;
  const Status status = connection.handle(*wc);
  if (!status) connection.record(status);
}

Status Connection::handle(const Wc& wc) {
  const auto& request = cqeOf<Cqe>(wc);
  if (closing_) [[unlikely]] {
    if (&request == &sendMarker_ || &request == &recvMarker_) {
      cqeOf<Marker>(wc).back = true;
      wake();
    }
    return {};
  }
  if (wc.status != KP_WC_SUCCESS && !request.mayFail) [[unlikely]]
    return judgeFailure(request, wc);
  if (failure_) [[unlikely]]
    return {};
  if ((wc.flags & KP_WC_WRONG_QP) != 0) [[unlikely]]
    return fail(EIO, "the completion of {} names the wrong queue pair", request.name);

  const Callback& callback = request.isReceive ? receiver_ : request.callback;
  if (callback) [[likely]]
    return callback(wc);
  if (request.isReceive) return fail(EPROTO, "the peer sent a message that this test has no place for");
  if (attr_.signalAll) return {};
  return fail(Symptom::extraCompletion, "an unsignalled {} gave a completion", request.name);
}

Status Connection::judgeFailure(const Cqe& request, const Wc& wc) const {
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

void Connection::disconnect() {
  {
    const Guard guard(lock_);
    if (std::exchange(closing_, true)) return;
  }
  refuse({});
  if (stage_ == Stage::established) kp_cm_disconnect(cm_.get());
  if (qp_ && used_) kp_qp_set_error(qp_.get());
}

// ib_drain_qp() would wait for ever on a driver that does not flush.
bool Connection::drained() {
  if (!qp_ || !used_ || backendHas(KP_FEATURE_NO_DRAIN) || device().quirks().flushesNoLatePosts) return true;
  poll();

  const Guard guard(lock_);
  if (!sendMarker_.posted) {
    WorkRequest marker(KP_OP_WRITE);
    sendMarker_.posted = kp_qp_post_send(qp_.get(), &marker.signalled(sendMarker_), 1) == 0;
  }
  // Nothing flushes a shared queue. Its buffers stay until every CQ is gone.
  if (attr_.srq != nullptr) return sendMarker_.back;
  if (!recvMarker_.posted) {
    const kp_recv_wr marker{.cqe = &recvMarker_};
    recvMarker_.posted = kp_qp_post_recv(qp_.get(), &marker) == 0;
  }
  return sendMarker_.back && recvMarker_.back;
}

void Connection::destroyQueues() {
  cm_.reset();
  mws_.clear();
  qp_.reset();
}

}  // namespace krping
