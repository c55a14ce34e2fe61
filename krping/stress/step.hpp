// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The state of the MRs on both sides, and the steps that use and change them.
#pragma once

#include "krping/model/refusal.hpp"

namespace krping::stress {

using namespace model;

// A send queue: its pair's number times two, plus its side.
using Queue = u32;
inline constexpr Queue kNoQueue = ~0U;
constexpr u32 sideOf(Queue queue) { return queue % 2; }
constexpr Queue peerOf(Queue queue) { return queue ^ 1; }
constexpr const char* sideName(u32 side) { return side == 0 ? "a" : "b"; }

// A shadow buffer with its one MR.
struct ShadowMr : ShadowBuffer {
  Status create(const Device& device, u32 size, u64 seed, Shadows& others);
  // Maps the part that `offset` and `length` name. With `base` its lkey is not to be used: see Mr::map().
  Status map(std::optional<u64> base);
  // Under the present keys. `at` counts from the buffer's start.
  MrRange range(std::int64_t at, u32 size);
  void refresh(u32 at, u32 size, u64 seed) { fill(at, size, Pattern(seed, side, index)); }
  bool allows(u32 flags) const { return (access & flags) == flags; }

  u32 side = 0;
  u32 index = 0;
  Mr mr;

  // The part that was last registered; none at first.
  u32 offset = 0;
  u32 length = 0;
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

inline ShadowMr& shadowOf(const MrRange& range) { return static_cast<ShadowMr&>(*range.shadow); }

// The ways in which stress commits a Violation. The first seven are flaws of one Place.
enum class Flaw : u8 {
  none,
  unregisteredKey,
  deadKey,
  staleKey,
  foreignKey,
  missingAccess,
  beforeStart,
  pastEnd,
  misaligned,
  shortReceive,
  registeredTwice,
  registeredAbroad,
  registeredElsewhere,
  staleLocalInv,
  staleRemoteInv,
  dmaKeyInvalidation,
};

struct FlawTraits {
  Violation violation;
  const char* words;
  const char* caseName;
  std::optional<Use> use;  // without one it is tried with several, and their names are appended
};

const FlawTraits& traitsOf(Flaw flaw);

class Step : public Wr {
 public:
  static constexpr u32 kMostSges = 32;  // in one list

  Step();
  void begin(u64 stepNumber, Queue on, kp_opcode operation);
  void describe(TextWriter& out) const;

  Queue queue = 0;
  ShadowMr* subject = nullptr;  // whose key it changes
  MrRange registered;
  Flaw flaw = Flaw::none;
  bool isBarrier = false;  // it only shows that its queue is done, and has the number of the step before it
  bool endsChain = false;
  bool lateReceive = false;
  bool posted = true;  // user space registers with a call instead

 private:
  std::array<MrRange, size_t{2} * kMostSges> rangeStorage_;
  std::array<kp_sge, size_t{2} * kMostSges> sgeStorage_;
  TrackedWr trackedSend_;
  TrackedWr trackedReceive_;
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
