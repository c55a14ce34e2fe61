// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One end of a test on one connection: a state machine that completion callbacks step.
//
// Its life: prepare, bufferForPeer, (the connection comes up and lasting memory is registered), arm, (the
// peer is armed too), perform, iterate until finished, finale, verify. A driving flow starts the iterations
// and ends by count or duration. A serving flow answers its peer until the session ends it.
#pragma once

#include "krping/run/clock.hpp"
#include "krping/run/pace.hpp"
#include "krping/run/protocol.hpp"
#include "krping/run/run.hpp"

namespace krping {

// Nothing orders the bytes of a WRITE, among themselves or against another connection's messages.
inline constexpr u64 kPlacementTime = 500 * kMillisecond;

struct FlowContext {
  Run& run;
  const Config& config;  // as agreed, and fitted to the device
  Endpoint& endpoint;
  Connection& connection;
  Meter& meter;
  Counter& quickest;  // about the least latency on any connection: the link's own, with no queue
  u32 index;
  u64 quota;  // this connection's part of `count`
  u64 warmupOfAll;
  bool drives;
  bool olderPeer;  // rping or the older krping: no control connection, and no PeerBuffer
  u64 peerRevision;
  u64 clientId;
};

class Flow : Pinned {
 public:
  explicit Flow(const FlowContext& context);
  virtual ~Flow() = default;

  // On the run's thread, without the lock. The peer may send as soon as arm() has returned; an older one as
  // soon as the connection is up.
  virtual Status prepare() { return {}; }
  virtual PeerBuffer bufferForPeer() const { return {}; }
  virtual Status arm(const PeerBuffer& /*peer*/) { return {}; }
  // A test that reads best as a script runs here, waits through the endpoint, and calls finish().
  virtual Status perform() { return {}; }
  // A script for when both ends have finished, so that an error which it provokes cuts nothing short.
  virtual Status finale() { return {}; }
  // Without `validate`, once the timing is over: whether this memory holds what the driver's transfers
  // brought. The same bytes may still be landing, and nobody has the lock.
  virtual Status checkLanding(Role /*driver*/) const { return {}; }
  // The last checks, with the lock, however the run ended.
  virtual Status verify() { return {}; }
  // After the verdict, for a flow that has an endpoint of its own: as Endpoint::close().
  virtual bool close(u64 /*timeout*/) { return true; }

  // How many transfers a driving flow starts with, once it is armed.
  virtual u32 firstDepth() const { return 1; }
  // Whether an older client may leave now. With the lock.
  virtual bool atRest() const { return true; }
  // Whether served() must come to what the peer says that it completed.
  virtual bool observesPeer() const { return false; }
  u64 served() const { return served_; }
  // The answers that a driving flow has given up waiting for.
  virtual u64 unanswered() const { return 0; }
  bool hasWork() const { return config_.count == 0 || meter_.warmup() + quota_ != 0; }
  bool finished() const { return finished_.load(std::memory_order_acquire); }

  // For the thread that works for this flow.
  void start(const Waiter& worker, u64 began);
  bool service(u64 now, u64& wakeAt);
  // The part of service() that a spinning thread repeats.
  bool look() {
    const bool found = spins_ ? spin() : connection_.poll();
    return (pace_ && endPauseIfDue()) || found;
  }
  bool needsPolling() const { return spins_ || connection_.polled(); }
  Connection& connection() const { return connection_; }

 protected:
  // More than this is too much work for a softirq.
  static constexpr size_t kCallbackBytes = 4 * kKiB;

  // The rest runs with the lock, unless it says otherwise.

  // Starts the next iteration. When that is over, the flow records it in the meter and calls proceed().
  virtual Status iterate(u64 /*now*/) { return {}; }
  Status proceed(u64 now);
  bool exhausted(u64 now) const;
  // If the iteration under way ends before this time, the next need not wait for anything. A flow may then
  // post that first, and see to the meter while it is on its way.
  u64 hurriesUntil() const {
    if (!hurriesNext()) return 0;
    return config_.duration != 0 ? meter_.begin() + config_.duration : kNever;
  }
  // If so, what hurriesUntil() gave for the last iteration is safe for this one.
  bool hurriesNext() const { return meter_.completed() < lastToHurry_; }
  // How long the iteration that starts now has been due.
  u64 lateness(u64 now) const { return pace_ ? now - std::min(now, pace_.due(meter_.completed())) : 0; }
  // Has the thread call afterPause() then.
  void pauseUntil(u64 time);
  virtual Status afterPause(u64 now);
  void finish();

  // Calls processData() and then resume(): at once for little data, else from the thread. There processData()
  // has no lock, and may sleep.
  Status offload(size_t bytes);
  // For work that may sleep, whatever its size.
  Status offloadToThread();
  virtual Status processData() { return {}; }
  virtual Status resume() { return {}; }

  // With `spins_`, called over and over by the thread, without the lock, and in place of a poll: then only
  // service() polls of itself. True if something happened.
  virtual bool spin() { return false; }

  // Called by the thread at least once a tick, without the lock.
  virtual void patrol(u64 /*now*/) {}

  // The watchdog fails a watched flow after `timeout` without progress, and says what it was waiting for.
  virtual bool watched() const { return !finished() && resumeAt_ == kNever; }
  virtual const char* awaited() const { return "a completion"; }

  Run& run_;
  const Config& config_;
  Endpoint& endpoint_;
  Connection& connection_;
  Meter& meter_;
  const u32 index_;
  const u64 quota_;
  const bool drives_;
  const bool olderPeer_;
  bool spins_ = false;
  Counter served_;
  Pace pace_;
  Clock clock_;

 private:
  void runOffloaded();
  void pauseWithinDuration(u64 time);
  bool endPauseIfDue();
  void endPause();
  void watch(u64 now);

  const u64 lastToHurry_;
  const Waiter* worker_;
  std::atomic<bool> finished_;
  std::atomic<bool> offloaded_ = false;
  Counter resumeAt_ = kNever;
  u64 progress_ = 0;
  u64 progressAt_ = 0;
};

}  // namespace krping
