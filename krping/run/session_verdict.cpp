// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a session's two ends come to one verdict.
//
// The client speaks first and hangs up first; the server speaks first only to report a failure. So nobody
// tears anything down before the other has heard why, and a pass always has both ends' word.

#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"
#include "krping/run/older_peer.hpp"
#include "krping/run/session.hpp"
#include "krping/run/verdict.hpp"
#include "krping/verbs/testimony.hpp"

namespace krping {
namespace {

// How long an end that has failed waits for the other's word.
u64 farewellOf(const Config& config) { return std::min(2 * kSecond, config.timeout); }

}  // namespace

Status Session::conclude(Status own) {
  const Connection* line = control_ ? &control_->connection() : nullptr;
  const Connection* witness = likeliestWitness(endpoint_.connections(), line);
  if (!own && control_) haltCallbacks(own.error());
  haltWork();
  if (!isCause(own)) {
    if (const Status health = endpoint_.health(); isCause(health))
      own = health;
    else if (const Status verified = verify(); !verified)
      own = verified;
  }
  // A server that has failed refuses the connections that were waiting. Its verdict has the cause.
  if (control_ && !own && own.error().code() == ECONNREFUSED) own = secondary(Failure(own.error()));
  // A stop is how a run without a count ends, so it too must have moved data.
  if (isStop(own) && started_ && drives() && run_.report().totals().completed != 0)
    if (const Status landed = checkLanding(config_.role, false); !landed) own = landed;

  // Before the two ends part, which changes the QP's state.
  if (verdictOf(own) == Verdict::fail) gatherEvidence(witness);

  Status outcome = own;
  if (control_ && (isClient() || control_->introduced())) {
    outcome = reconcile(own);
  } else if (isSecondary(own) && !endpoint_.connections().empty()) {
    Flow* served = olderPeer_ && !isClient() && flows_.size() == 1 ? flows_[0].get() : nullptr;
    outcome = OlderPeer(run_, endpoint_, served).explain(own, farewellOf(config_));
  }

  if (armed_) recordFigures();
  if (verdictOf(outcome) == Verdict::fail) gatherEvidence(witness);
  const bool explained = outcome || isStop(outcome) || outcome.error().code() == EILSEQ;
  const bool noDeviceLeft = !outcome && outcome.error().code() == EHOSTUNREACH && kp_device_count() == 0;
  if (!explained && (endpoint_.device().removed() || noDeviceLeft)) return deviceRemoved();
  if (!explained) TRY(endpoint_.device().health());
  return outcome;
}

void Session::gatherEvidence(const Connection* witness) {
  Report& report = run_.report();
  if (witness != nullptr && !report.hasEvidence())
    testify(*witness, nameOf(config_.role), LineSink::to<&Report::addEvidence>(&report));
}

// They would go on with the test, past the figures that the verdict carries.
void Session::haltCallbacks(const Error& reason) {
  const BhGuard noBottomHalves;
  for (const Owned<Flow>& flow : flows_) {
    if (!flow) continue;
    const Guard guard(flow->connection().lock());
    flow->connection().record(Failure(reason.asSecondary()));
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

// Unless `everywhere`, one flow will do: the others may have had no transfer.
Status Session::checkLanding(Role driver, bool everywhere) {
  if (config_.validate) return {};
  const u64 patience = std::min(kPlacementTime, config_.timeout / 2);
  Status found;
  const auto landed = [&] {
    const u64 enough = kp_now_ns() + patience;
    for (const Owned<Flow>& flow : flows_) {
      if (!flow->hasWork() && !config_.srq) continue;
      found = flow->checkLanding(driver);
      kp_allow_preemption();
      if (everywhere ? !found || kp_now_ns() >= enough : found.has_value()) break;
    }
    return found.has_value();
  };
  endpoint_.linger(landed, patience);
  return found;
}

Status Session::checkFinishedWork() {
  const u64 iterations = isClient() ? run_.report().totals().iterations : control_->done().iterations;
  if (iterations == 0) return fail(EIO, "the client ended the test before its first iteration");
  TRY(checkLosses());
  // A shared receive takes the data of any connection, and all of a connection's few datagrams may be lost.
  const bool everywhere = !config_.srq && !mayLose();
  TRY(checkLanding(Role::client, everywhere));
  return config_.duplex ? checkLanding(Role::server, everywhere) : Status();
}

// Speak, if it is our turn; listen; judge; speak, if we have not; and let the client hang up first.
Status Session::reconcile(Status own) {
  const bool peerSpokeFirst = control_->heard(MessageType::verdict);
  const bool speaksFirst = isClient() || (!own && !peerSpokeFirst);
  if (speaksFirst) control_->sendVerdict(own, run_.report().totals(), accounts());

  awaitPeersVerdict(own);
  const Message* peer = control_->heard(MessageType::verdict) ? &control_->verdict() : nullptr;
  if (!isClient() && started_ && !isCause(own) && peer != nullptr && peer->code == EINTR &&
      peer->completed != 0)
    if (const Status landed = checkLanding(Role::client, false); !landed) own = landed;

  const Connection& line = control_->connection();
  const Status outcome = judge({
      .role = config_.role,
      .timeout = config_.timeout,
      .started = started_,
      .openEnded = config_.count == 0,
      .peerMayValidateAlone = isClient() && started_ && peerRevision() == kFirstRevision &&
                              !config_.validate && validatesAtBothEnds(config_),
      .own = own,
      .stopRequested = run_.stopRequested(),
      .line = line.health(),
      .peerLeft = line.peerLeft(),
      .peer = peer,
      .peerSpokeFirst = peerSpokeFirst,
  });

  if (!speaksFirst) control_->sendVerdict(outcome, run_.report().totals(), accounts());
  if (!isClient() && peer != nullptr) awaitHangUp(outcome);
  if (isClient() && control_->peerFailed()) awaitDelivery();
  return outcome;
}

bool Session::cutOff() const { return control_->connection().peerLeft() || endpoint_.device().lost(); }

// A verdict can queue behind all the work that was posted before it, so the time starts when that is done.
void Session::awaitFarewell(Condition over) {
  u64 seen = 0, busyAt = kp_now_ns();
  const auto overOrLate = [&] {
    const u64 now = kp_now_ns();
    u64 completions = 0;
    for (const Owned<Flow>& flow : flows_) completions += flow ? flow->connection().completions() : 0;
    if (std::exchange(seen, completions) != completions) busyAt = now;
    return over() || now >= busyAt + farewellOf(config_);
  };
  endpoint_.linger(overOrLate, config_.timeout);
}

void Session::awaitPeersVerdict(const Status& own) {
  const Connection& line = control_->connection();
  const auto heard = [&] { return control_->heard(MessageType::verdict); };
  const auto over = [&] { return heard() || cutOff(); };

  if (own)
    endpoint_.linger([&] { return over() || run_.stopRequested() || !line.health(); }, config_.timeout);
  // A failed line delivers no verdict any more, but a disconnect may yet explain it.
  if (!own || isSecondary(line.health())) awaitFarewell(over);
  if (!heard() && line.peerLeft()) endpoint_.linger(heard, kOvertaking);
  // A client that has passed waits for our word, unless it is stopped. Its hanging up flushes our queues.
  if (isSecondary(own) && heard() && !control_->peerFailed())
    endpoint_.linger([&] { return cutOff(); }, kOvertaking);
}

// A server that has failed did not wait for our verdict before it gave its own, and hanging up would flush
// it.
void Session::awaitDelivery() {
  const auto over = [&] { return control_->delivered() || cutOff() || !control_->connection().health(); };
  awaitFarewell(over);
}

// Hanging up on a slow client could cost it the verdict, and so its pass.
void Session::awaitHangUp(const Status& outcome) {
  const auto hopeless = [&] { return cutOff() || run_.stopRequested() || !control_->connection().health(); };
  if (outcome) endpoint_.linger(hopeless, config_.timeout);
  awaitFarewell([&] { return cutOff(); });
}

}  // namespace krping
