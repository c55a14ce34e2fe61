// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The threads that share a session's flows. The run's own thread is the first of them.
#pragma once

#include "krping/run/flow.hpp"
#include "krping/verbs/idler.hpp"

namespace krping {

class Crew : Pinned {
 public:
  ~Crew() { halt(); }

  // `alsoPolled`, if any, is a connection that the run's thread must look after besides its flows.
  Status start(Run& run, const Config& config, std::span<Owned<Flow>> flows, Connection* alsoPolled,
               u64 tick);
  // For the run's thread: does a short turn of the work that there is, without waiting.
  void work(u64 now) { workers_[0].work(now); }
  // Then waits for more, at the latest until then.
  void rest(u64 now, u64 until) { workers_[0].rest(now, until); }
  // Returns when no other thread touches a flow any more. Callbacks go on.
  void halt();

 private:
  struct Worker {
    static void main(void* context);
    void begin();
    void work(u64 now);
    void rest(u64 now, u64 until);
    // False if the turn ended first.
    bool startFlows(u64 now);
    bool serveFlows(u64 now);
    void spin();
    Flow& nextFlow();

    Crew* crew = nullptr;
    std::span<Owned<Flow>> flows;
    size_t started = 0;
    size_t cursor = 0;
    Connection* alsoPolled = nullptr;
    std::optional<u32> cpu;
    Waiter ownWaiter;
    const Waiter* waiter = nullptr;
    Idler idler;
    bool polling = false;
    bool busy = false;
    u64 wakeAt = kNever;
    Thread thread;
  };

  u64 tick_ = 0;
  std::atomic<bool> halting_ = false;
  Array<Worker> workers_;
};

}  // namespace krping
