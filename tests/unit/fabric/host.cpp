// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// port.h over the scheduler, with the rules that lockdep and the kernel's sleep checks would enforce.
#include <cstdio>
#include <cstring>
#include <new>

#include "krping/base/math.hpp"
#include "tests/unit/fabric/call.hpp"

namespace krping::fake {
namespace {

WaitQueue& spinners = *new WaitQueue;
u64 activity = 0;

u64 deadlineIn(u64 timeout) { return timeout < kNever - now() ? now() + timeout : kNever; }

}  // namespace

Fabric& fabric = *new Fabric;

void violation(const std::string& what) {
  constexpr size_t kEnough = 40;
  if (fabric.violations.size() < kEnough) fabric.violations.push_back(what);
}

void noteActivity() {
  ++activity;
  spinners.wakeAll();
}

Call::Call(Kind kind, const char* name) : name_(name) {
  if (kind == kMaySleep) {
    require(context().lockClassesHeld == 0, "may sleep, but a lock is held");
    require(context().deferrals == 0, "may sleep, but the device's work is deferred");
    require(!context().inCompletion, "may sleep, but was called from a completion");
  }
  tick();
}

bool Call::fails() const {
  const bool fails =
      ++fabric.calls == fabric.faults.failCall || (fabric.faults.onCall && fabric.faults.onCall(name_));
  if (fails) fabric.failedCall = name_;
  return fails;
}

void Call::require(bool rule, const char* otherwise) const {
  if (!rule) violation(std::string(name_) + ": " + otherwise);
}

}  // namespace krping::fake

using namespace krping;
using namespace krping::fake;

// Only the engine allocates this way. The sanitizers find what it leaks.
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  const Call call(Call::kMaySleep, "new");
  return call.fails() ? nullptr : operator new(size);
}

void* operator new[](size_t size, const std::nothrow_t&) noexcept {
  const Call call(Call::kMaySleep, "new[]");
  return call.fails() ? nullptr : operator new[](size);
}

uint32_t kp_features() { return fabric.features; }
size_t kp_page_size() { return 4 * kKiB; }
bool kp_errno_name(int code, char name[KP_ERRNO_NAME_SIZE]) {
  const char* known = code > 0 ? strerrorname_np(code) : nullptr;
  return known != nullptr && std::snprintf(name, KP_ERRNO_NAME_SIZE, "%s", known) > 0;
}

const char* kp_kernel_release() { return fabric.kernelRelease; }
uint32_t kp_cpu_count() { return 8; }
uint32_t kp_network_id() { return fabric.network; }
uint64_t kp_memory_limit() { return fabric.memoryLimit; }
uint64_t kp_memory_available() { return fabric.memoryAvailable; }
bool kp_debug_enabled() { return false; }

void kp_trace_verdict(uint64_t, const char*, int, const char*) {}

uint64_t kp_random() {
  const Call call(Call::kMaySleep);
  return Random(now()).next();
}

uint64_t kp_now_ns() {
  const Call call(Call::kAtomic);
  return now();
}

uint64_t kp_quick_ns() { return kp_now_ns() + 77 * kSecond; }

void kp_log(kp_log_level, const char* line) {
  const Call call(Call::kAtomic);
  fabric.log.append("krping: ").append(line).append("\n");
}

struct kp_lock {
  u32 classBit;
  bool held = false;
  WaitQueue contenders;
  Counted counted{"kp_lock"};
};

kp_lock* kp_lock_create(kp_lock_class lock_class) {
  const Call call(Call::kMaySleep);
  return call.fails() ? nullptr : new kp_lock{1U << lock_class};
}

void kp_lock_destroy(kp_lock* lock) {
  const Call call(Call::kMaySleep);
  call.require(!lock->held, "it is held");
  delete lock;
}

void kp_lock_acquire(kp_lock* lock) {
  const Call call(Call::kAtomic);
  call.require(context().lockClassesHeld < lock->classBit, "locks nest only in the order of their classes");
  while (lock->held) lock->contenders.wait();
  lock->held = true;
  context().lockClassesHeld |= lock->classBit;
  happensAfter(lock);
}

void kp_lock_release(kp_lock* lock) {
  const Call call(Call::kAtomic);
  call.require((context().lockClassesHeld & lock->classBit) != 0, "it is not held");
  happensBefore(lock);
  context().lockClassesHeld &= ~lock->classBit;
  lock->held = false;
  lock->contenders.wakeAll();
}

void kp_defer_device_work() {
  const Call call(Call::kAtomic);
  ++context().deferrals;
}

void kp_resume_device_work() {
  const Call call(Call::kAtomic);
  call.require(context().deferrals-- != 0, "it is not deferred");
}

struct kp_waiter {
  bool woken = false;
  bool occupied = false;
  WaitQueue sleeper;
  Counted counted{"kp_waiter"};
};

kp_waiter* kp_waiter_create() {
  const Call call(Call::kMaySleep);
  return call.fails() ? nullptr : new kp_waiter;
}

void kp_waiter_destroy(kp_waiter* waiter) {
  const Call call(Call::kMaySleep);
  delete waiter;
}

void kp_waiter_wake(kp_waiter* waiter) {
  const Call call(Call::kAtomic);
  happensBefore(waiter);
  waiter->woken = true;
  waiter->sleeper.wakeAll();
  noteActivity();
}

void kp_waiter_wait(kp_waiter* waiter, uint64_t timeout_ns) {
  const Call call(Call::kMaySleep);
  call.require(!std::exchange(waiter->occupied, true), "another thread sleeps here");
  const bool endsEarly = seededBelow(32) == 31;
  if (!waiter->woken && !endsEarly) waiter->sleeper.wait(deadlineIn(timeout_ns));
  if (std::exchange(waiter->woken, false)) happensAfter(waiter);
  waiter->occupied = false;
}

struct kp_thread {
  bool finished = false;
  bool detached = false;
  WaitQueue joiner;
  Counted counted{"kp_thread"};
};

int kp_thread_start(const char* name, void (*body)(void*), void* context, kp_thread** thread) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return -ENOMEM;
  auto* started = new kp_thread;
  happensBefore(started);
  spawn(name, [=, cpus = fake::context().cpus] {
    fake::context().cpus = cpus;
    {
      const Upcall upcall(started);
      body(context);
    }
    happensBefore(&fabric.violations);  // the end of a test, which is all that waits for a detached thread
    started->finished = true;
    started->joiner.wakeAll();
    if (started->detached) delete started;
  });
  tick();
  *thread = started;
  return 0;
}

void kp_thread_join(kp_thread* thread) {
  const Call call(Call::kMaySleep);
  while (!thread->finished) thread->joiner.wait();
  happensAfter(thread);
  delete thread;
}

void kp_thread_detach(kp_thread* thread) {
  const Call call(Call::kMaySleep);
  thread->detached = true;
  if (thread->finished) delete thread;
}

int kp_thread_pin(const kp_cpu_range* ranges, size_t count) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return -EINVAL;
  context().cpus = 0;
  for (const kp_cpu_range range : std::span(ranges, count))
    for (u32 cpu = range.first; cpu <= range.last && cpu < kp_cpu_count(); ++cpu) context().cpus |= 1U << cpu;
  return 0;
}

bool kp_thread_may_use(uint32_t cpu) {
  const Call call(Call::kMaySleep);
  return (context().cpus >> cpu & 1) != 0;
}

int kp_thread_prefer_node(uint32_t node) {
  const Call call(Call::kMaySleep);
  if (call.fails() || node > 1) return -EINVAL;
  if (const u32 near = context().cpus & 0xfU << 4 * node; near != 0) context().cpus = near;
  return 0;
}

// Threads cost nothing here, so that a test knows the sum.
uint64_t kp_thread_cpu_ns() { return 0; }

bool kp_may_spin() { return false; }

void kp_allow_preemption() {
  const Call call(Call::kMaySleep);
  spinners.wait(now());
}

// A thread that spins while nothing happens sleeps ever longer, so that its deadline comes soon.
void kp_yield() {
  const Call call(Call::kMaySleep);
  Context& self = context();
  self.idleYields = std::exchange(self.activitySeen, activity) == activity ? self.idleYields + 1 : 0;
  spinners.wait(now() + std::min(self.idleYields * self.idleYields * 100, 10 * kMillisecond));
}
