// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The figures that take the whole session, or both of its ends.

#include "krping/run/session.hpp"

namespace krping {

u64 Session::cpuTime() const {
  u64 sum = kp_thread_cpu_ns() + workers_.cpuTime();
  for (const Connection& connection : endpoint_.connections()) sum += connection.reapingTime();
  return sum;
}

void Session::haltWork() {
  workers_.halt();
  if (const std::optional<u64> before = std::exchange(cpuAtStart_, {}))
    cpuSpent_ = std::max(cpuTime(), *before) - *before;
}

u64 Session::missed() const {
  if (!mayLose() || !armed_) return 0;
  u64 sum = 0;
  for (const Owned<Flow>& flow : flows_) sum += flow->unanswered();
  if (!flows_[0]->observesPeer()) return sum;
  // A peer that was stopped has only its verdict.
  const u64 sent = control_->heard(MessageType::done)      ? control_->done().completed
                   : control_->heard(MessageType::verdict) ? control_->verdict().completed
                                                           : 0;
  return sum + sent - std::min(sent, served());
}

Accounts Session::accounts() const {
  return {drives() ? run_.report().totals().elapsed : 0, cpuSpent_, missed()};
}

Status Session::checkLosses() const {
  const u64 sent = flows_[0]->observesPeer() ? control_->done().completed : run_.report().totals().completed;
  if (sent == 0 || missed() < sent) return {};
  return fail(EIO, "all {} datagrams were lost", sent);
}

void Session::recordFigures() {
  Report& report = run_.report();
  const Message* peer = control_ && control_->heard(MessageType::verdict) ? &control_->verdict() : nullptr;
  if (peer != nullptr && (!isClient() || config_.duplex)) report.note("peer_iterations", peer->iterations);
  if (peer != nullptr && !drives() && !mayLose() && !flows_[0]->observesPeer() &&
      report.totals().completed == 0)
    adoptFigures(*peer);
  if (peer != nullptr && config_.duplex && peer->accounts.elapsed != 0) {
    const u64 arrived = lessLosses(peer->iterations, missed(), peer->completed);
    report.note("peer_ops_per_sec", perSecond(arrived, peer->accounts.elapsed));
    report.note("peer_bytes_per_sec", perSecond(arrived * config_.size, peer->accounts.elapsed));
  }
  recordCosts(peer);
  if (mayLose()) recordLosses(peer);

  const Totals totals = report.totals();
  if (ops_->logsDelta && drives() && totals.iterations != 0)
    log(KP_LOG_INFO, "delta sec {} delta usec {} iter {} size {}", totals.elapsed / kSecond,
        totals.elapsed % kSecond / kMicrosecond, totals.iterations, config_.size);
}

// The target of one-sided transfers sees none of them, nor where their warm-up ends.
void Session::adoptFigures(const Message& peer) {
  const u64 now = kp_now_ns();
  for (u32 index = 0; index < flows_.size(); ++index) {
    const Guard guard(flows_[index]->connection().lock());
    Meter& meter = run_.report().meter(index);
    if (peer.accounts.elapsed != 0) meter.beginNoSoonerThan(now - std::min(now, peer.accounts.elapsed));
    if (index != 0) continue;
    meter.warmUp(0);
    meter.complete(now, ops_->movesNoPayload ? 0 : peer.iterations * config_.size, peer.iterations);
  }
}

// The warm-up is in the time, and so in the count.
void Session::recordCosts(const Message* peer) {
  if (ops_->singleFlow) return;  // its CQs come and go
  Report& report = run_.report();
  const u64 own = report.totals().completed;
  const u64 peers = peer != nullptr ? peer->completed : own;
  const u64 each = ops_->countsRounds ? config_.qps : 1;
  const auto note = [&](const char* key, u64 time, u64 completed) {
    if (time != 0 && completed >= each) report.note(key, time / (completed / each));
  };
  note("cpu_ns_per_op", cpuSpent_, drives() ? own : peers);
  if (peer != nullptr)
    note("peer_cpu_ns_per_op", peer->accounts.cpuTime, isClient() && !config_.duplex ? own : peers);
}

void Session::recordLosses(const Message* peer) {
  if (peer == nullptr) return;
  const u64 peers = std::min(peer->accounts.missed, kNever / 2);
  run_.report().note("lost_msgs", missed() + peers);
  if (drives()) run_.report().discount(config_.duplex ? peers : missed() + peers);
}

}  // namespace krping
