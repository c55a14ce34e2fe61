// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One WR of a case's script, and the words for what is wrong with its WCs.
#pragma once

#include "krping/model/refusal.hpp"

namespace krping::conform {

using namespace model;

inline constexpr u8 kEcnBits = 3;  // of a traffic class, which are the network's

class Step : public Wr {
 public:
  // `near` is the poster's memory. `far` is the peer's: what the rkey names, or the receive that a SEND lands
  // in. The bytes that should change are scrambled, so that a transfer which does nothing shows.
  Status prepare(kp_opcode operation, MrRanges near, MrRanges far, u64 random);

  Step& fenced() { return withFlags(request.flags | KP_SEND_FENCE); }
  Step& unsignalled() { return withFlags(request.flags & ~KP_SEND_SIGNALED); }
  Step& inlined();
  // The peer has a receive waiting already, or is to have none.
  Step& withoutReceive();
  Step& violating(Violation kind, Place place);

  bool signalled() const { return has(KP_SEND_SIGNALED); }
  bool wantsReceive() const { return takesReceive() && !withoutReceive_ && received == nullptr; }
  void describe(TextWriter& out) const;

  Step* next = nullptr;

 private:
  Step& withFlags(u32 flags);
  Place farPlace() const { return sends() ? Place::receive : Place::remote; }

  Array<MrRange> rangeStorage_;
  Array<kp_sge> sgeStorage_;
  bool withoutReceive_ = false;
};

// `what` is a literal, such as "query_qp's timeout".
Status expectValue(const char* what, u64 expected, u64 found);
Status expectAtLeast(const char* what, u64 least, u64 found);
// Of a call that a driver must turn down. A shortage that the test has met on the way is no such answer.
Status expectDenied(const Status& call, const char* what);
// For a verb that a driver need not have: nothing but a call tells.
Status checkOptional(int result, const char* verb);
// On RoCE the core replaces the hop limit that user space gives by the route's.
Status expectHopLimit(const kp_ah_attr& path, u32 found);
Status expectSamePath(const kp_ah_attr& expected, const kp_ah_attr& found);
// `why` completes "expected RECV to wait".
Status expectPending(const TrackedWr& tracked, const char* why);

// For a TrackedWr that is back.
Status expectStatus(const TrackedWr& tracked, kp_status status);
Status expectFailure(const TrackedWr& tracked);
Status expectOrder(const TrackedWr& earlier, const TrackedWr& later);
Status expectFields(const TrackedWr& tracked, std::optional<WrongField> wrong);

}  // namespace krping::conform
