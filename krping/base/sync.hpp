// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Locks, waiters and threads over the backend's.
#pragma once

#include <krping/host.h>

#include <atomic>

#include "krping/base/owned.hpp"

namespace krping {

class Lock {
 public:
  Status init(kp_lock_class lockClass) {
    lock_.reset(kp_lock_create(lockClass));
    if (!lock_) return outOfMemory();
    return {};
  }
  bool usable() const { return lock_ != nullptr; }
  kp_lock* get() const { return lock_.get(); }

 private:
  Handle<kp_lock, kp_lock_destroy> lock_;
};

// Nothing sleeps or allocates while one of these lives.
class [[nodiscard]] Guard : Pinned {
 public:
  explicit Guard(kp_lock* lock) : lock_(lock) { kp_lock_acquire(lock_); }
  explicit Guard(const Lock& lock) : Guard(lock.get()) {}
  ~Guard() { kp_lock_release(lock_); }

 private:
  kp_lock* lock_;
};

// For a walk over busy connections. Without it, dropping each one's lock runs the pending work of them all.
// Nothing sleeps or allocates while one of these lives.
class [[nodiscard]] BhGuard : Pinned {
 public:
  BhGuard() { kp_defer_device_work(); }
  ~BhGuard() { kp_resume_device_work(); }
};

class Waiter {
 public:
  Status init() {
    waiter_.reset(kp_waiter_create());
    if (!waiter_) return outOfMemory();
    return {};
  }
  void wake() const { kp_waiter_wake(waiter_.get()); }
  void wait(u64 timeout) const { kp_waiter_wait(waiter_.get(), timeout); }

 private:
  Handle<kp_waiter, kp_waiter_destroy> waiter_;
};

// Joined when it is reset or destroyed.
using Thread = Handle<kp_thread, kp_thread_join>;

// A figure that has one writer at a time and any number of readers. It costs what a plain integer costs.
class Counter {
 public:
  constexpr Counter(u64 value = 0) : value_(value) {}
  operator u64() const { return value_.load(std::memory_order_relaxed); }
  Counter& operator=(u64 value) {
    value_.store(value, std::memory_order_relaxed);
    return *this;
  }
  void operator+=(u64 amount) { *this = *this + amount; }

 private:
  std::atomic<u64> value_;
};

}  // namespace krping
