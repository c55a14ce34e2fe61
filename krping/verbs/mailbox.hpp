// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Small messages over a connection: receives that repost themselves, and a ring of slots to send from.
#pragma once

#include "krping/verbs/connection.hpp"

namespace krping {

class Mailbox : Pinned {
 public:
  // Runs as a callback. The message is gone when it returns.
  using Reader = FunctionRef<Status(ConstBytes message, const Wc&)>;

  explicit Mailbox(Connection& connection) : connection_(connection) {}

  // Posts `slots` receives, and works before the connection is up. A slot's size is a multiple of
  // Buffer::kGuardBytes, so that no two share a cache line.
  Status open(u32 slots, u32 slotSize, Reader reader);
  bool canSend() const { return memory_ != nullptr; }

  // A SEND of the message, from the next slot. Its caller holds the lock, and has at most `slots` in flight.
  WorkRequest stage(ConstBytes message);

 private:
  Status onReceive(const Wc& wc);

  Connection& connection_;
  Reader reader_;
  Memory* memory_ = nullptr;
  Array<Receive> receives_;
  Array<u8> message_;
  u32 nextSlot_ = 0;
  u32 nextReceive_ = 0;
};

// What a receive's completion claims to have delivered, if that can be true.
Result<u32> receivedLength(const Wc& wc);

}  // namespace krping
