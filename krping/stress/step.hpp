// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What stress believes of the memory on both sides, and the steps that change it.
#pragma once

#include <algorithm>

#include "krping/run/loopback.hpp"

namespace krping::stress {

// A send queue: its pair's number times two, plus its side.
using Queue = u32;
inline constexpr Queue kNoQueue = ~0U;
constexpr u32 sideOf(Queue queue) { return queue % 2; }
constexpr Queue peerOf(Queue queue) { return queue ^ 1; }
constexpr const char* sideName(u32 side) { return side == 0 ? "a" : "b"; }

// A buffer, what it must hold, and its MR.
struct ShadowBuffer : Pinned {
  Status allocate(const Device& device, u32 size, u64 seed);
  // Maps the part that `offset` and `length` name. With `base` its lkey is not to be used: see MR::map().
  Status map(std::optional<u64> base);
  // Writes the same fresh data to the buffer and its shadow.
  void refresh(u32 at, u32 size, u64 seed);
  // Takes these bytes as the device has left them.
  void believe(u32 at, u32 size);
  // `step` is for the message.
  Status check(u32 at, u32 size, u64 step) const;
  Status checkAll(u64 step) const;

  u32 size() const { return static_cast<u32>(expected.size()); }
  bool allows(u32 rights) const { return (access & rights) == rights; }

  u32 side = 0;
  u32 index = 0;
  Memory memory;
  Array<u8> expected;

  // The part that was last registered; none at first.
  u32 offset = 0;
  u32 length = 0;
  u64 iova = 0;
  u32 access = 0;
  u8 tag = 0;  // the keys' low byte
  u8 formerTag = 0;
  bool valid = false;
  bool unregistered = false;  // mapped, but never yet valid
  bool moved = false;         // to an address of ours

  // In this batch. Only the queue that has changed an MR knows when the change takes effect.
  Queue changedBy = kNoQueue;
  bool registering = false;
  bool sealed = false;  // not even that queue knows
};

struct MrRange {
  bool overlaps(const MrRange& other) const {
    return shadow == other.shadow && offset < other.offset + other.length && other.offset < offset + length;
  }
  Bytes expected() const { return shadow->expected.span().subspan(offset, length); }

  ShadowBuffer* shadow = nullptr;
  u32 offset = 0;  // in the buffer
  u32 length = 0;
};

// One end of a transfer, as the model sees it and as the device does. A remote one has one entry.
struct Pieces {
  static constexpr u32 kMost = 32;

  std::span<const MrRange> all() const { return std::span(spans).first(count); }

  u32 count = 0;
  std::array<MrRange, kMost> spans;
  std::array<kp_sge, kMost> sges;
};

enum class Place : u8 { local, remote, receive };

// Why a step must be refused. The first seven are flaws of one Place.
enum class Flaw : u8 {
  none,
  unregisteredKey,
  deadKey,
  staleKey,
  foreignKey,
  noRight,
  beforeStart,
  pastEnd,
  misaligned,
  shortReceive,
  registeredTwice,
  registeredAbroad,
  registeredElsewhere,
  staleInvalidation,
  dmaKeyInvalidation,
};

const char* nameOf(Flaw flaw);

struct Step : Pinned {
  void reset(u64 stepNumber, Queue on, kp_opcode operation);
  void describe(TextWriter& out) const;

  kp_opcode opcode() const { return static_cast<kp_opcode>(request.opcode); }
  bool has(kp_send_flag flag) const { return (request.flags & flag) != 0; }
  bool writes() const { return opcode() == KP_OP_WRITE || opcode() == KP_OP_WRITE_WITH_IMM; }
  bool sends() const { return opcode() >= KP_OP_SEND && opcode() <= KP_OP_SEND_WITH_INV; }
  bool reads() const { return opcode() == KP_OP_READ || opcode() == KP_OP_READ_WITH_INV; }
  bool atomic() const { return opcode() == KP_OP_COMPARE_SWAP || opcode() == KP_OP_FETCH_ADD; }
  bool fetches() const { return reads() || atomic(); }
  bool hasImmediate() const { return opcode() == KP_OP_WRITE_WITH_IMM || opcode() == KP_OP_SEND_WITH_IMM; }
  bool takesReceive() const { return sends() || hasImmediate(); }

  Pieces& at(Place place) { return pieces[static_cast<size_t>(place)]; }
  const Pieces& at(Place place) const { return pieces[static_cast<size_t>(place)]; }
  Place source() const { return fetches() ? Place::remote : Place::local; }
  Place sink() const { return fetches() ? Place::local : sends() ? Place::receive : Place::remote; }

  u64 number = 0;  // a barrier has that of the step before it
  Queue queue = 0;
  WorkRequest request;
  u32 length = 0;
  std::array<Pieces, 3> pieces;
  ShadowBuffer* subject = nullptr;  // whose key it changes
  MrRange registered;
  Flaw flaw = Flaw::none;
  Place flawed = Place::local;
  bool isBarrier = false;  // it only shows that its queue has done all that came before
  bool endsChain = false;
  bool lateReceive = false;
  bool posted = true;  // user space registers with a call instead

  TrackedWr sent;
  TrackedWr received;
};

// The steps that are in flight together, and a few from before them.
class Batch {
 public:
  static constexpr u32 kMostSteps = 24;  // and as many barriers

  Status allocate() { return ring_.allocate(size_t{4} * kMostSteps); }
  void begin() { first_ = end_; }
  // The next step, which add() makes part of the batch.
  Step& draft() const { return at(end_); }
  void add() { ++end_; }

  size_t size() const { return end_ - first_; }
  Step& operator[](size_t index) const { return at(first_ + index); }
  // Calls `visit` for the batch, and for up to `earlier` steps before it.
  void recall(u64 earlier, FunctionRef<void(const Step&)> visit) const {
    for (u64 index = first_ - std::min(first_, earlier); index < end_; ++index) visit(at(index));
  }

 private:
  Step& at(u64 index) const { return ring_[index % ring_.size()]; }

  Array<Step> ring_;
  u64 first_ = 0;
  u64 end_ = 0;
};

}  // namespace krping::stress
