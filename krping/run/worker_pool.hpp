// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The threads that share a session's flows. The run's own thread is the first of them.
#pragma once

#include "krping/run/flow.hpp"
#include "krping/run/grip.hpp"
#include "krping/verbs/idler.hpp"

namespace krping {

class WorkerPool : Pinned {
 public:
  ~WorkerPool() { halt(); }

  // Starts the threads, which takes long on a host that the traffic keeps busy. So they wait for start().
  Status spawn(Supervisor& supervisor, u64 runId, const Config& config, std::span<Owned<Flow>> flows,
               u64 tick);
  // `alsoPolled`, if any, is a connection that the run's thread must look after besides its flows.
  void start(Connection* alsoPolled);
  // For the run's thread: does a short turn of the work that there is, without waiting.
  void work(u64 now) { workers_[0].work(now); }
  // Then waits for more, at the latest until then.
  void rest(u64 now, u64 until) { workers_[0].rest(now, until); }
  // Returns when no other thread touches a flow any more. Callbacks go on.
  void halt();
  // Then: that of the threads besides the run's own, since start().
  u64 cpuTime() const;

 private:
  struct Worker {
    static void main(void* context);
    void pin() const;
    void work(u64 now);
    void rest(u64 now, u64 until);
    // False if the turn ended first.
    bool startFlows(u64 now);
    bool serveFlows(u64 now);
    void spin(u64 began);
    Flow& nextFlow();

    WorkerPool* pool = nullptr;
    std::span<Owned<Flow>> flows;
    size_t started = 0;
    size_t cursor = 0;
    Connection* alsoPolled = nullptr;
    std::optional<u16> cpu;
    u64 cpuTime = 0;
    Waiter ownWaiter;
    const Waiter* waiter = nullptr;
    Idler idler;
    Grip grip;
    bool polling = false;
    bool busy = false;
    u64 wakeAt = kNever;
    Charge charge;
    Thread thread;
  };

  void wakeAll();

  u64 tick_ = 0;
  u64 began_ = 0;  // a `duration` counts from here, however late a thread gets the CPU
  std::atomic<bool> started_ = false;
  std::atomic<bool> halting_ = false;
  Array<Worker> workers_;
};

}  // namespace krping
