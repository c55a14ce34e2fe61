// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Threads and time, simulated. Every thread is a fiber of the test's own, the clock jumps ahead whenever all
// of them sleep, and a seed decides where they are preempted. So a ten-second timeout costs nothing, a loaded
// machine changes nothing, and a seed replays a race exactly.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "krping/base/types.hpp"

namespace krping::fake {

struct Fiber;

// What the strictness checks know about the running fiber.
struct Context {
  u32 lockClassesHeld = 0;
  u32 deferrals = 0;
  u32 cpus = 0xff;
  bool inCompletion = false;
  bool inCmHandler = false;
  u64 idleYields = 0;
  u64 activitySeen = 0;
};

class WaitQueue {
 public:
  // Returns after a wakeAll(), or at the deadline.
  void wait(u64 deadline = kNever);
  void wakeAll();

 private:
  std::vector<Fiber*> sleepers_;
};

// With seed 0, a fiber runs until it sleeps and every delay is the shortest.
void reseed(u64 seed);
u64 seededBelow(u64 bound);
// At least `least`, and now and then far more.
u64 jitter(u64 least);

u64 now();
void sleepFor(u64 time);
// A little time passes, and another fiber may run.
void tick();
// What hardware does by itself. The action must not sleep.
void after(u64 delay, std::function<void()> action);
void cancelActions();

void spawn(std::string name, std::function<void()> body);
Context& context();

// ThreadSanitizer sees the engine's accesses, and only the ordering that a real backend would promise.
void happensBefore(const void* object);
void happensAfter(const void* object);
void watchAccesses(bool watch);

struct Unwatched : Pinned {
  Unwatched() { watchAccesses(false); }
  ~Unwatched() { watchAccesses(true); }
};

}  // namespace krping::fake
