// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One work request with all that it should cause: its completion, the peer's, and the bytes that change.
#pragma once

#include "krping/model/shadow_buffer.hpp"
#include "krping/run/loopback.hpp"

namespace krping::conform {

inline constexpr u32 kWord = sizeof(u64);  // what an atomic works on

class Step : Pinned {
 public:
  // Where a driver could see that the step is bad, and so may refuse it at the post.
  enum class Flaw : u8 { none, local, receive };

  // `near` is the poster's memory. `far` is the peer's: what the rkey names, or the receive that a SEND lands
  // in. The bytes that should change are scrambled, so that a transfer which does nothing shows.
  Status prepare(kp_opcode operation, MrRanges near, MrRanges far, u64 random);

  Step& fenced();
  Step& unsignalled();
  Step& inlined();
  // The peer has a receive waiting already, or is to have none.
  Step& withoutReceive();

  kp_opcode opcode() const { return static_cast<kp_opcode>(request.opcode); }
  bool signalled() const { return (request.flags & KP_SEND_SIGNALED) != 0; }
  bool isSend() const;
  bool isWrite() const { return opcode() == KP_OP_WRITE || opcode() == KP_OP_WRITE_WITH_IMM; }
  bool isRead() const { return opcode() == KP_OP_READ || opcode() == KP_OP_READ_WITH_INV; }
  bool isAtomic() const { return opcode() == KP_OP_FETCH_ADD || opcode() == KP_OP_COMPARE_SWAP; }
  bool wantsReceive() const { return wantsReceive_ && received == nullptr; }
  std::span<const kp_sge> receiveList() const { return receiveList_.span(); }
  void describe(TextWriter& out) const;

  void expectEffect() const;
  // Once the TrackedWr is back.
  Status checkSent(const Quirks& quirks) const;
  Status checkReceived(const Quirks& quirks) const;

  WorkRequest request;
  Flaw flaw = Flaw::none;
  bool refusedAtThePost = false;
  TrackedWr* sent = nullptr;
  TrackedWr* received = nullptr;
  Step* next = nullptr;

 private:
  MrRanges near() const { return near_.span(); }
  MrRanges far() const { return far_.span(); }

  Array<MrRange> near_;
  Array<MrRange> far_;
  Array<kp_sge> sendList_;
  Array<kp_sge> receiveList_;
  bool wantsReceive_ = false;
};

// For a TrackedWr that is back.
Status expectStatus(const TrackedWr& tracked, kp_status status);
Status expectFailure(const TrackedWr& tracked);
Status expectOrder(const TrackedWr& earlier, const TrackedWr& later);

}  // namespace krping::conform
