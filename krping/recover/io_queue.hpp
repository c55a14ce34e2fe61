// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One connection of a controller, with both its ends. As in NVMe over Fabrics, the host registers a buffer
// and sends a command; the target moves the data and answers; the host invalidates the key.
//
// The run's thread steps it. Every request is signalled, so that each can be accounted for at the end.
#pragma once

#include "krping/run/loopback.hpp"
#include "krping/verbs/pattern.hpp"

namespace krping::recover {

// It outlives the connections: one that has no answer is sent again on the next.
struct Command {
  u64 number = 0;
  u32 tag = 0;
  u32 length = 0;
  bool read = false;  // as a disk's user sees it: the target WRITEs
  bool pending = false;
  RemoteBuffer buffer;
};

class IoQueue : Pinned {
 public:
  IoQueue(Run& run, std::span<Command> commands) : run_(run), commands_(commands) {}

  static bool registersKeys(const Device& host) {
    return backendHas(KP_FEATURE_FAST_REG) && host.offers(KP_OP_LOCAL_INV);
  }

  Status open(Loopback& loopback);
  QpPair& pair() const { return *pair_; }
  // Sends the pending commands, and acts on what has come. True if anything has.
  Result<bool> advance();
  bool idle() const;

  // Takes the key from a command that is under way, if there is one.
  Result<bool> invalidateInFlight(u64 choice);
  // Whether that has had its outcome, though no request has failed.
  bool outranInvalidation() const;

  // Ending, in this order. Between the two, wait for flushed().
  void halt();
  bool flushed() const { return host_.flushed() && target_.flushed(); }
  // Every request has completed once, and what was acknowledged is right.
  Status account();

 private:
  struct End {
    Status open(LoopbackQp& on, u32 depth);
    Connection& connection() const { return qp->connection(); }
    Status post(WorkRequest request, TrackedWr& tracked);
    Status postReceive(size_t index);
    WorkRequest stage(const Command& command) const;
    // The oldest message that has not been consumed, if one has come.
    Result<std::optional<Command>> peek() const;
    Status consume(bool reposts);
    bool flushed() const { return connection().completions() >= posted; }
    Status account(const char* side) const;

    LoopbackQp* qp = nullptr;
    Memory* messages = nullptr;
    Array<TrackedWr> receives;
    u64 consumed = 0;
    u64 posted = 0;
  };

  struct Slot {
    enum class Stage : u8 { idle, working, closing };
    Stage host = Stage::idle;
    Stage target = Stage::idle;
    Memory* hostData = nullptr;
    Memory* targetData = nullptr;
    Command served;
    TrackedWr registration, command, invalidation, transfer, answer;
  };

  Pattern patternOf(const Command& command) const { return {run_.config().seed, 0, command.number}; }
  Status ask(Slot& slot, Command& command);
  Result<bool> takeAnswer();
  Result<bool> stepHost(Slot& slot, Command& command);
  Result<bool> takeCommand();
  Result<bool> stepTarget(Slot& slot);
  void noteInvalidation();
  Status judgeInvalidation() const;

  Run& run_;
  const std::span<Command> commands_;
  QpPair* pair_ = nullptr;
  End host_;
  End target_;
  Array<Slot> slots_;
  bool registers_ = false;
  bool halted_ = false;

  Slot* victim_ = nullptr;
  std::optional<u64> victimsDigest_;  // of its buffer, once the key was gone
  bool victimMovedLate_ = false;      // its transfer was posted after that
};

}  // namespace krping::recover
