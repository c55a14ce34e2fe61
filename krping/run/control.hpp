// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The control connection between two of our ends.
//
// It carries nothing of the test. So its messages never land in a test's buffers, and it survives the errors
// that a test provokes on purpose.
#pragma once

#include "krping/run/meter.hpp"
#include "krping/run/protocol.hpp"
#include "krping/verbs/endpoint.hpp"
#include "krping/verbs/mailbox.hpp"

namespace krping {

class Control : Pinned {
 public:
  static constexpr u32 kSlots = 12;

  Control(Connection& connection, const Waiter& waiter, Role role, u64 timeout);
  Status open();

  // For the run's thread.
  Status sendHello(const Config& config);
  Status sendWelcome(const Config& agreed);
  Status send(MessageType type);
  Status sendDone(const Totals& totals);
  void sendVerdict(const Status& status, const Totals& totals, const Accounts& accounts);
  // Sends heartbeats. Fails if the peer has been silent for too long, or has said that it failed.
  Status check(u64 now);

  bool heard(MessageType type) const { return (heard_.load(std::memory_order_acquire) & bit(type)) != 0; }
  // Each of these is fixed once it has been heard.
  const Message& introduction() const { return introduction_; }
  const Message& done() const { return done_; }
  const Message& verdict() const { return verdict_; }

  bool peerFailed() const { return heard(MessageType::verdict) && verdict_.code != 0; }
  bool delivered() const { return unacknowledged_ == 0; }
  bool introduced() const { return heard(peerIntroduction()); }
  // Often enough for the stricter end's timeout.
  u64 heartbeatInterval() const;
  Connection& connection() const { return connection_; }

 private:
  static constexpr u32 bit(MessageType type) { return 1U << static_cast<u8>(type); }
  MessageType peerIntroduction() const {
    return role_ == Role::server ? MessageType::hello : MessageType::welcome;
  }
  Status onMessage(ConstBytes bytes, const Wc& wc);
  Status onSent(const Wc& wc);
  Status beat(u64 now, u64 interval);
  bool inOrder(MessageType type) const;

  Connection& connection_;
  const Waiter& waiter_;
  const Role role_;
  const u64 timeout_;
  Mailbox mailbox_;
  Cqe sent_;
  std::atomic<u32> unacknowledged_ = 0;
  std::atomic<u32> heard_ = 0;
  Counter lastHeard_;
  u64 lastSent_ = 0;
  Message outgoing_;
  std::array<u8, Message::kMaxSize> encoded_{};
  Message introduction_;
  Message done_;
  Message verdict_;
};

}  // namespace krping
