// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a session's two ends come to one verdict.
//
// The client speaks first and hangs up first; the server speaks first only to report a failure. So nobody
// tears anything down before the other has heard why, and a pass always has both sides' word.

#include "krping/run/session.hpp"

namespace krping {
namespace {

// How long a side that has failed waits for the other's word.
constexpr u64 kFarewell = 2 * kSecond;
// A disconnect can overtake the completions of what came before it.
constexpr u64 kOvertaking = 50 * kMillisecond;

bool isSymptom(const Status& status) { return !status && status.error().isSymptom(); }
bool isStop(const Status& status) { return !status && status.error().code() == EINTR; }
bool isCause(const Status& status) { return !status && !isSymptom(status) && !isStop(status); }

}  // namespace

Status Session::conclude(Status own) {
  crew_.halt();
  if (!own && control_) haltCallbacks(own.error());
  if (!isCause(own)) {
    if (const Status health = endpoint_.health(); isCause(health))
      own = health;
    else if (const Status verified = verify(); !verified)
      own = verified;
  }

  Status outcome = own;
  if (control_ && (isClient() || control_->introduced()))
    outcome = reconcile(own);
  else if (isSymptom(own) && !endpoint_.connections().empty())
    outcome = partFromOlderPeer(own);

  if (armed_) recordPeerFigures();
  const bool explained = outcome || isStop(outcome) || outcome.error().code() == EILSEQ;
  const bool noDeviceLeft = !outcome && outcome.error().code() == EHOSTUNREACH && kp_device_count() == 0;
  if (!explained && (endpoint_.device().removed() || noDeviceLeft))
    return fail(ENODEV, "the device was removed");
  return outcome;
}

// They would go on with the test, past the figures that the verdict carries.
void Session::haltCallbacks(const Error& reason) {
  const Undisturbed undisturbed;
  for (const Owned<Flow>& flow : flows_) {
    if (!flow) continue;
    const Guard guard(flow->connection().lock());
    flow->connection().record(Failure(reason.asSymptom()));
  }
}

Status Session::verify() const {
  if (!armed_) return {};
  for (const Owned<Flow>& flow : flows_) {
    const Guard guard(flow->connection().lock());
    TRY(flow->verify());
  }
  return {};
}

Status Session::reconcile(const Status& own) {
  const Connection& line = control_->connection();
  const u64 farewell = std::min(kFarewell, config_.timeout);
  const auto heard = [&] { return control_->heard(MessageType::verdict); };
  const auto cutOff = [&] { return line.peerLeft() || endpoint_.device().removed(); };

  const bool peerSpokeFirst = heard();
  const bool speaksFirst = isClient() || (!own && !peerSpokeFirst);
  if (speaksFirst) control_->sendVerdict(own, run_.report().totals());

  endpoint_.linger([&] { return heard() || cutOff() || (own && (run_.stopRequested() || !line.health())); },
                   own ? config_.timeout : farewell);
  // A failed line delivers no verdict any more, but a disconnect may yet explain it.
  if (own && isSymptom(line.health())) endpoint_.linger([&] { return heard() || cutOff(); }, farewell);
  if (!heard() && line.peerLeft()) endpoint_.linger(heard, kOvertaking);
  // A client that has passed waits for our word, unless it is stopped. Its hanging up flushes our queues.
  if (isSymptom(own) && heard() && !control_->peerFailed()) endpoint_.linger(cutOff, kOvertaking);
  const Status outcome = merge(own, peerSpokeFirst);

  if (!speaksFirst) control_->sendVerdict(outcome, run_.report().totals());
  // Hanging up on a slow client could cost it the verdict, and so its pass.
  if (!isClient() && heard() && outcome)
    endpoint_.linger([&] { return cutOff() || run_.stopRequested() || !line.health(); }, config_.timeout);
  if (!isClient() && heard()) endpoint_.linger(cutOff, farewell);
  return outcome;
}

Status Session::merge(const Status& own, bool peerSpokeFirst) const {
  if (isCause(own)) return own;
  if (!control_->heard(MessageType::verdict)) {
    if (isStop(own)) return own;
    if (control_->connection().peerLeft()) return fail(ECONNRESET, "the {} left early", peerName());
    TRY(own);
    if (run_.stopRequested()) return stopped();
    TRY(control_->connection().health());
    return fail(ETIMEDOUT, "no verdict from the {} within {t}", peerName(), config_.timeout);
  }

  const Message& peer = control_->verdict();
  if (peer.code == 0 && isSymptom(own) && control_->connection().peerLeft())
    return fail(ECONNRESET, "the {} left early", peerName());
  if (peer.code == 0 || (peer.symptom && !own && !(peerSpokeFirst && isSymptom(own)))) return own;
  if (isStop(own) && relayed(peer.code) == ECONNRESET) return own;
  if (peer.code == EINTR) {
    if (!isClient() && config_.count == 0 && armed_) return {};
    return fail(ECONNRESET, "the {} was stopped after {} iterations", peerName(), peer.iterations);
  }
  const Failure quoted = fail(relayed(peer.code), "the {} reports: {}", peerName(), peer.reason.view());
  // Or the peer would take its own symptom back for a cause.
  return peer.symptom ? symptom(quoted) : quoted;
}

// Without a control connection, a disconnect is all that a peer ever says.
Status Session::partFromOlderPeer(const Status& own) {
  const Connection& connection = *endpoint_.connections().begin();
  const auto explained = [&] { return isCause(endpoint_.health()); };
  const auto atRest = [&] {
    const Guard guard(connection.lock());
    return flows_[0]->atRest();
  };
  const bool mayPass = olderPeer_ && !isClient() && flows_.size() == 1 && flows_[0];

  endpoint_.linger([&] { return explained() || (connection.peerLeft() && (!mayPass || atRest())); },
                   std::min(kFarewell, config_.timeout));
  endpoint_.linger(explained, kOvertaking);
  if (explained()) return endpoint_.health();
  if (!connection.peerLeft()) return own;
  if (mayPass && atRest()) return verify();
  return fail(ECONNRESET, "the {} left early, in iteration {}", peerName(), run_.report().totals().completed);
}

void Session::recordPeerFigures() {
  Report& report = run_.report();
  if (control_ && control_->heard(MessageType::verdict)) {
    const u64 iterations = control_->verdict().iterations;
    if (!isClient() || config_.duplex) report.note("peer_iterations", iterations);
    // The target of one-sided transfers sees none of them.
    if (!isClient() && !config_.duplex && report.totals().completed == 0) {
      const Guard guard(flows_[0]->connection().lock());
      report.meter(0).warmUp(0);
      report.meter(0).complete(kp_now_ns(), workload_->movesNoPayload ? 0 : iterations * config_.size,
                               iterations);
    }
  }

  const Totals totals = report.totals();
  if (workload_->logsDelta && (isClient() || config_.duplex) && totals.iterations != 0)
    log(KP_LOG_INFO, "delta sec {} delta usec {} iter {} size {}", totals.elapsed / kSecond,
        totals.elapsed % kSecond / kMicrosecond, totals.iterations, config_.size);
}

}  // namespace krping
