// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/control.hpp"

#include <algorithm>

namespace krping {
namespace {

constexpr u32 kHeartbeatsPerTimeout = 4;
constexpr u64 kShortestHeartbeat = 2 * kMillisecond;
// siw answers a connect before it listens to its socket. What arrives in between waits there for more data.
constexpr u64 kNudgeInterval = 200 * kMillisecond;

}  // namespace

Control::Control(Connection& connection, const Waiter& waiter, Role role, u64 timeout)
    : connection_(connection),
      waiter_(waiter),
      role_(role),
      timeout_(timeout),
      mailbox_(connection),
      sent_("a control message", Callback::to<&Control::onSent>(this)) {
  outgoing_.timeout = timeout;
}

Status Control::open() {
  return mailbox_.open(kSlots, Message::kMaxSize, Mailbox::Reader::to<&Control::onMessage>(this));
}

Status Control::sendHello(const Config& config) {
  propose(config, outgoing_.proposal);
  return send(MessageType::hello);
}

Status Control::sendWelcome(const Config& agreed) {
  demand(agreed, outgoing_.proposal);
  return send(MessageType::welcome);
}

Status Control::sendDone(const Totals& totals) {
  outgoing_.completed = totals.completed;
  outgoing_.iterations = totals.iterations;
  return send(MessageType::done);
}

void Control::sendVerdict(const Status& status, const Totals& totals, const Accounts& accounts) {
  outgoing_.accounts = accounts;
  outgoing_.completed = totals.completed;
  outgoing_.iterations = totals.iterations;
  if (!status) {
    const Guard guard(connection_.lock());  // onMessage() looks at the code
    outgoing_.code = status.error().code();
    outgoing_.secondary = status.error().isSecondary();
    outgoing_.symptom = status.error().symptom();
    status.error().describe(outgoing_.reason);
  }
  // A peer that cannot be told will see the disconnect.
  if (!mailbox_.canSend()) return;
  const Status sent = send(MessageType::verdict);
  const Guard guard(connection_.lock());
  connection_.record(sent);
}

// One heartbeat at a time and four other messages in all cannot fill the queue.
Status Control::send(MessageType type) {
  outgoing_.type = type;
  const ConstBytes bytes = encode(outgoing_, encoded_);
  lastSent_ = kp_now_ns();
  ++unacknowledged_;
  const Guard guard(connection_.lock());
  return connection_.post(mailbox_.stage(bytes).signalled(sent_));
}

Status Control::onSent(const Wc& /*wc*/) {
  --unacknowledged_;
  if (peerFailed()) waiter_.wake();
  return {};
}

u64 Control::heartbeatInterval() const {
  const u64 strictest = introduction_.timeout != 0 ? std::min(timeout_, introduction_.timeout) : timeout_;
  return std::max(strictest / kHeartbeatsPerTimeout, kShortestHeartbeat);
}

Status Control::check(u64 now) {
  if (peerFailed()) return secondary(fail(ECONNRESET, "the peer ended the run"));
  if (!introduced())
    return role_ == Role::client ? beat(now, std::min(kNudgeInterval, timeout_ / 4)) : Status();

  if (now > lastHeard_ + timeout_) return fail(ETIMEDOUT, "the peer has been silent for {t}", timeout_);
  return beat(now, heartbeatInterval());
}

Status Control::beat(u64 now, u64 interval) {
  return now >= lastSent_ + interval && unacknowledged_ == 0 ? send(MessageType::heartbeat) : Status();
}

bool Control::inOrder(MessageType type) const {
  if (heard(type) || heard(MessageType::verdict)) return false;
  switch (type) {
    case MessageType::ready: return introduced();
    case MessageType::done: return heard(MessageType::ready);
    case MessageType::verdict: return true;
    default: return type == peerIntroduction();
  }
}

Status Control::onMessage(ConstBytes bytes, const Wc& /*wc*/) {
  if (bytes.empty() || bytes[0] == 0) return fail(EPROTO, "the peer sent a control message without a type");
  lastHeard_ = kp_now_ns();
  const auto type = static_cast<MessageType>(bytes[0]);
  // Types that a later version adds are skipped, as its tags are.
  if (type == MessageType::heartbeat || type > MessageType::verdict) return {};
  if (!inOrder(type)) return fail(EPROTO, "the peer sent control message {} out of order", bytes[0]);

  if (type == peerIntroduction()) TRY(decode(bytes, introduction_));
  if (type == MessageType::done) TRY(decode(bytes, done_));
  if (type == MessageType::verdict) {
    TRY(decode(bytes, verdict_));
    // A stop is the proper end of a run without a count.
    if (verdict_.code == 0 && !heard(MessageType::done) && outgoing_.code != EINTR)
      return fail(EPROTO, "the peer claims a pass for a test that it has not finished");
  }
  heard_.fetch_or(bit(type), std::memory_order_release);
  waiter_.wake();
  return {};
}

}  // namespace krping
