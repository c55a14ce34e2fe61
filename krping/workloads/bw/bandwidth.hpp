// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// bw: an initiator keeps transfers in flight towards the peer's target. With `duplex` each end has both.
//
// Whatever takes a receive, and WRITEs that are validated, need room at the target. It says how many slots it
// has, and gives them back in credits: each is a SEND of no bytes, worth a quarter of the slots. A target
// cannot see a WRITE arrive, so an initiator whose WRITEs are validated follows each post with a note of how
// many it has made. Datagrams have no credits: what finds no room is lost, and counted.
#pragma once

#include "krping/verbs/mailbox.hpp"
#include "krping/workloads/common/in_flight.hpp"
#include "krping/workloads/common/operation.hpp"

namespace krping::bandwidth {

inline constexpr u32 kCreditsPerWindow = 4;

inline u32 creditWorth(u32 slots) { return static_cast<u32>(divideRoundingUp(slots, kCreditsPerWindow)); }

inline bool needsNotes(const Config& config) { return config.op == Operation::write && config.validate; }
inline bool needsCredits(const Config& config) {
  return (takesReceive(config.op) && !usesDatagrams(config)) || needsNotes(config);
}

// Slots share no cache line, and the gap after one shows an overrun.
inline u32 slotStride(const Config& config) {
  return static_cast<u32>(divideRoundingUp(config.size, Buffer::kGuardBytes) * Buffer::kGuardBytes);
}

// Transfers that an end has separate room for. Without `validate` all go through the same memory.
u32 dataSlots(const Config& config, const Device& device);
// Transfers that a target has room for.
u32 targetSlots(const Config& config, const Device& device);

// Memory in which transfer n has slot n % slots.
class SlotRing {
 public:
  Status allocate(Connection& connection, const Config& config, u32 slots, u32 access);

  u32 slots() const { return slots_; }
  u32 offsetOf(u64 transfer) const { return static_cast<u32>(transfer % slots_) * stride_; }
  Memory& memory() const { return *memory_; }

  void fill(u64 transfer, const Pattern& pattern) const;
  // And clears the slot for its next transfer.
  Status check(u64 transfer, const Pattern& pattern) const;
  CpuAccess cpu(u64 transfer) const { return memory_->cpu(offsetOf(transfer), size_); }

 private:
  Memory* memory_ = nullptr;
  u32 size_ = 0;
  u32 stride_ = 0;
  u32 slots_ = 0;
};

// A validated transfer waits for the CPU. begin() and end() have the lock; what lies between may not.
struct Backlog {
  u64 begin(u64 due) {
    target = due;
    return target - done;
  }
  void end() { done = target; }

  u64 done = 0;
  u64 target = 0;
};

class Initiator : Pinned {
 public:
  Initiator(const FlowContext& context, const Pace& pace, const Clock& clock, Mailbox& notes,
            FunctionRef<Status()> wakeFlow);

  Status prepare();
  Status arm(const PeerBuffer& peer);
  Status verify() const { return ring_.memory().checkGuards("the local buffer"); }
  Status checkLanding() const;
  u32 deepest() const { return inFlight_.peak(); }

  void start() { started_ = true; }
  Status takeCredit();
  // `now` is 0 unless the clock has just been read.
  Status post(u64 now = 0);
  // With `rate`: when the next transfer is due, if that is all that it waits for.
  std::optional<u64> nextDue() const;
  bool finished() const { return completed_ == total_ && (!checksResults() || backlog_.done == total_); }

  // With `validate`: fills sources ahead of their transfers, or checks sinks behind them.
  u64 beginBacklog();
  Status processData() const;
  void endBacklog() { backlog_.end(); }

 private:
  // A signalled request, whose completion stands for all before it.
  struct SignalledWr : Cqe {
    u64 upTo = 0;
    u64 since = 0;  // its post; with `rate`, when it was due
  };

  bool checksResults() const { return config_.validate && fetches(config_.op); }
  WorkRequest request(u32 place, u64 transfer) const;
  u64 allowance();
  u64 release(u64 allowed);
  Status postBatch(u32 count, bool last, u64 now);
  Status postVaried(u32 count, bool last);
  SignalledWr& signal(u64 upTo, u64 now);
  Status postNote();
  bool hasRoomForOneBatch() const;
  Status onCompleted(const Wc& wc);

  const Config& config_;
  Connection& connection_;
  Meter& meter_;
  const u32 index_;
  const Pace& pace_;
  const Clock& clock_;
  Mailbox& notes_;
  const FunctionRef<Status()> wakeFlow_;

  SlotRing ring_;
  PeerBuffer peer_;
  Requests requests_;
  Array<WorkRequest> batch_;
  u32 repeats_ = 0;         // the longest batch that can be the staged request over again
  bool cruises_ = false;    // each batch is such a one, and ends in a signal
  Memory* echo_ = nullptr;  // iWARP: the target of the READ that shows that the last WRITE has arrived
  Backlog backlog_;

  InFlightLimit inFlight_;
  Array<SignalledWr> signalled_;
  u32 oldestSignalled_ = 0;
  u32 nextSignalled_ = 0;
  u32 signalledOut_ = 0;
  u32 unsignalled_ = 0;

  // Counts of transfers, with the warm-up.
  u64 total_;
  u64 credited_ = kNever;
  u64 released_ = 0;  // with `rate`: known to be due
  u64 posted_ = 0;
  u64 completed_ = 0;
  bool started_ = false;
};

class Target : Pinned {
 public:
  Target(const FlowContext& context, const Clock& clock, FunctionRef<Status()> wakeFlow);

  Status prepare();
  PeerBuffer bufferForPeer() const;
  Status arm();
  Status checkLanding() const;
  Status verify() const;

  Status takeArrival(const Wc& wc);
  Status takeNote(u64 written);
  Status postCredits();
  u64 consumed() const { return backlog_.done; }

  u64 beginBacklog() { return backlog_.begin(arrived_); }
  Status processData() const;
  Status endBacklog();

 private:
  Pattern expected(u64 transfer) const { return patternOf(config_, index_, peerOf(config_.role), transfer); }
  bool checksReceives() const { return config_.validate && isSend(config_.op); }
  Status prepareReceives();
  Receive*& arrival(u64 transfer) const { return arrivals_[transfer % arrivals_.size()]; }
  Status checkDatagram(const Receive& receive) const;
  void account();
  Status onCreditSent(const Wc& wc);

  const Config& config_;
  Connection& connection_;
  Meter& meter_;
  const u32 index_;
  const FunctionRef<Status()> wakeFlow_;
  const u32 slots_;
  const Arrivals judge_;
  const Clock& clock_;

  SlotRing ring_;
  Array<Receive> receives_;
  Array<Receive*> arrivals_;
  Backlog backlog_;
  Cqe creditSent_;
  u32 creditsInFlight_ = 0;
  u64 arrived_ = 0;
  u64 credited_ = 0;
};

}  // namespace krping::bandwidth
