// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/fabric/scheduler.hpp"

#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>

#include "krping/base/math.hpp"

// Each of these is null unless its sanitizer is linked in.
extern "C" {
void AnnotateIgnoreWritesBegin(const char* file, int line);
void AnnotateIgnoreWritesEnd(const char* file, int line);
}
#pragma weak AnnotateIgnoreWritesBegin
#pragma weak AnnotateIgnoreWritesEnd
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __tsan_acquire
#pragma weak __tsan_create_fiber
#pragma weak __tsan_get_current_fiber
#pragma weak __tsan_release
#pragma weak __tsan_set_fiber_name
#pragma weak __tsan_switch_to_fiber

namespace krping::fake {

using Timers = std::multimap<u64, std::function<void()>>;

// Once its body has returned, a fiber waits to be given another.
struct Fiber {
  std::string name = "test";
  std::function<void()> body;
  Context context;
  bool asleep = false;
  Timers::iterator alarm;
  ucontext_t registers{};
  const void* stack = nullptr;
  size_t stackSize = 0;
  void* asanState = nullptr;
  void* tsanState = nullptr;
};

namespace {

constexpr size_t kStackSize = 256 * kKiB;
constexpr u64 kTick = 20;

struct Scheduler {
  Scheduler() { test.tsanState = __tsan_get_current_fiber ? __tsan_get_current_fiber() : nullptr; }

  Fiber test;
  std::deque<Fiber> others;
  Fiber* current = &test;
  Fiber* previous = nullptr;
  std::deque<Fiber*> runnable;
  std::vector<Fiber*> unemployed;
  Timers alarms;
  Timers actions;
  u64 clock = kSecond;
  bool seeded = false;
  Random random{0};
};

// Never destroyed: fibers outlive main().
Scheduler& scheduler = *new Scheduler;

void finishSwitch() {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(scheduler.current->asanState, &scheduler.previous->stack,
                                    &scheduler.previous->stackSize);
}

// Not swapcontext(), whose interceptor makes AddressSanitizer forget the stack's red zones.
[[gnu::noinline]] void switchTo(Fiber* next) {
  Fiber* self = scheduler.current;
  if (next == self) return;
  scheduler.previous = self;
  scheduler.current = next;
  getcontext(&self->registers);
  if (scheduler.current == self) return finishSwitch();
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(&self->asanState, next->stack, next->stackSize);
  if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(next->tsanState, __tsan_switch_to_fiber_no_sync);
  setcontext(&next->registers);
}

u64 earliest(const Timers& timers) { return timers.empty() ? kNever : timers.begin()->first; }

void fireTimers() {
  while (earliest(scheduler.actions) <= scheduler.clock)
    scheduler.actions.extract(scheduler.actions.begin()).mapped()();
  while (earliest(scheduler.alarms) <= scheduler.clock) {
    const auto wakeAndEraseAlarm = scheduler.alarms.begin()->second;
    wakeAndEraseAlarm();
  }
}

[[noreturn]] void reportDeadlock() {
  std::fputs("deadlock: every thread sleeps without a deadline:", stderr);
  for (const Fiber& fiber : scheduler.others)
    if (fiber.body) std::fprintf(stderr, " %s", fiber.name.c_str());
  std::abort();
}

void runAnother() {
  while (scheduler.runnable.empty()) {
    const u64 next = std::min(earliest(scheduler.actions), earliest(scheduler.alarms));
    if (next == kNever) reportDeadlock();
    scheduler.clock = std::max(scheduler.clock, next);
    fireTimers();
  }
  const auto chosen = scheduler.runnable.begin() + seededBelow(scheduler.runnable.size());
  Fiber* next = *chosen;
  scheduler.runnable.erase(chosen);
  switchTo(next);
}

void wake(Fiber* fiber) {
  if (!std::exchange(fiber->asleep, false)) return;
  scheduler.alarms.erase(fiber->alarm);
  scheduler.runnable.push_back(fiber);
}

void sleepUntil(u64 deadline) {
  Fiber* self = scheduler.current;
  self->asleep = true;
  self->alarm = scheduler.alarms.emplace(deadline, [self] { wake(self); });
  runAnother();
}

void serve() {
  watchAccesses(false);
  finishSwitch();
  for (Fiber* self = scheduler.current;; runAnother()) {
    self->body();
    self->body = nullptr;
    scheduler.unemployed.push_back(self);
  }
}

Fiber* createFiber() {
  Fiber& fiber = scheduler.others.emplace_back();
  void* stack = mmap(nullptr, kStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, 1, PROT_NONE);
  fiber.stack = stack;
  fiber.stackSize = kStackSize;
  fiber.tsanState = __tsan_create_fiber ? __tsan_create_fiber(0) : nullptr;
  getcontext(&fiber.registers);
  fiber.registers.uc_stack = {.ss_sp = stack, .ss_size = kStackSize};
  makecontext(&fiber.registers, serve, 0);
  return &fiber;
}

}  // namespace

void WaitQueue::wait(u64 deadline) {
  Fiber* self = scheduler.current;
  sleepers_.push_back(self);
  sleepUntil(deadline);
  std::erase(sleepers_, self);
}

void WaitQueue::wakeAll() { std::ranges::for_each(sleepers_, wake); }

void reseed(u64 seed) {
  scheduler.seeded = seed != 0;
  scheduler.random = Random(seed);
}

u64 seededBelow(u64 bound) { return scheduler.seeded ? scheduler.random.below(bound) : 0; }

u64 jitter(u64 least) { return least + seededBelow(seededBelow(8) == 7 ? 50 * least : 2 * least); }

u64 now() { return scheduler.clock; }

void sleepFor(u64 time) {
  const Unwatched unwatched;
  sleepUntil(now() + time);
}

void tick() {
  scheduler.clock += kTick;
  fireTimers();
  // Without a seed, only a fiber that hogs the CPU is preempted.
  const bool sliceEnded = scheduler.clock % (64 * kTick) < kTick;
  if (seededBelow(64) == 63) return sleepUntil(now() + jitter(5 * kMicrosecond));
  if (scheduler.runnable.empty() || !(sliceEnded || seededBelow(8) == 7)) return;
  scheduler.runnable.push_back(scheduler.current);
  runAnother();
}

void after(u64 delay, std::function<void()> action) {
  scheduler.actions.emplace(now() + delay, std::move(action));
}

void cancelActions() { scheduler.actions.clear(); }

void spawn(std::string name, std::function<void()> body) {
  if (scheduler.unemployed.empty()) scheduler.unemployed.push_back(createFiber());
  Fiber* fiber = scheduler.unemployed.back();
  scheduler.unemployed.pop_back();
  fiber->name = std::move(name);
  fiber->body = std::move(body);
  fiber->context = {};
  if (__tsan_set_fiber_name) __tsan_set_fiber_name(fiber->tsanState, fiber->name.c_str());
  scheduler.runnable.push_back(fiber);
}

Context& context() { return scheduler.current->context; }

void happensBefore(const void* object) {
  if (__tsan_release) __tsan_release(const_cast<void*>(object));
}

void happensAfter(const void* object) {
  if (__tsan_acquire) __tsan_acquire(const_cast<void*>(object));
}

void watchAccesses(bool watch) {
  if (AnnotateIgnoreWritesBegin) (watch ? AnnotateIgnoreWritesEnd : AnnotateIgnoreWritesBegin)(__FILE__, 0);
}

}  // namespace krping::fake
