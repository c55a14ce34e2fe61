// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <krping/host.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <string>
#include <system_error>
#include <thread>

#include "backends/rdma-core/host/clock.hpp"

// Each completion takes one, and a std::mutex would be a quarter of the way from there to the next post.
struct kp_lock {
  enum State : uint32_t { kFree, kHeld, kWanted };
  std::atomic<State> state = kFree;
};

kp_lock* kp_lock_create(kp_lock_class) { return new (std::nothrow) kp_lock; }
void kp_lock_destroy(kp_lock* lock) { delete lock; }

namespace {

[[gnu::noinline]] void awaitLock(kp_lock& lock) {
  while (lock.state.exchange(kp_lock::kWanted, std::memory_order_acquire) != kp_lock::kFree)
    syscall(SYS_futex, &lock.state, FUTEX_WAIT_PRIVATE, kp_lock::kWanted, nullptr);
}

}  // namespace

void kp_lock_acquire(kp_lock* lock) {
  if (lock->state.exchange(kp_lock::kHeld, std::memory_order_acquire) != kp_lock::kFree) awaitLock(*lock);
}

void kp_lock_release(kp_lock* lock) {
  if (lock->state.exchange(kp_lock::kFree, std::memory_order_release) == kp_lock::kWanted)
    syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}

// Nothing borrows a thread here.
void kp_defer_device_work() {}
void kp_resume_device_work() {}

// A futex, because completions wake it: that costs no system call unless somebody sleeps.
struct kp_waiter {
  enum State : uint32_t { kIdle, kWoken, kSleeping };
  std::atomic<State> state = kIdle;
};

kp_waiter* kp_waiter_create() { return new (std::nothrow) kp_waiter; }
void kp_waiter_destroy(kp_waiter* waiter) { delete waiter; }

void kp_waiter_wake(kp_waiter* waiter) {
  if (waiter->state.exchange(kp_waiter::kWoken) == kp_waiter::kSleeping)
    syscall(SYS_futex, &waiter->state, FUTEX_WAKE_PRIVATE, 1);
}

void kp_waiter_wait(kp_waiter* waiter, uint64_t timeout_ns) {
  constexpr uint64_t kSecond = 1'000'000'000;
  const timespec timeout{.tv_sec = static_cast<time_t>(timeout_ns / kSecond),
                         .tv_nsec = static_cast<long>(timeout_ns % kSecond)};
  auto expected = kp_waiter::kIdle;
  if (waiter->state.compare_exchange_strong(expected, kp_waiter::kSleeping))
    syscall(SYS_futex, &waiter->state, FUTEX_WAIT_PRIVATE, kp_waiter::kSleeping, &timeout);
  waiter->state.exchange(kp_waiter::kIdle);  // reads too, so that a late waker's writes are seen
}

struct kp_thread : std::thread {
  using std::thread::thread;
};

namespace {

// A thread inherits its mask, so signals stay with the program's own threads from the first instruction.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_;
};

}  // namespace

int kp_thread_start(const char* name, void (*body)(void*), void* context, kp_thread** thread) try {
  constexpr size_t kLongestName = 15;
  const SignalsBlocked blocked;
  *thread = new kp_thread([=, name = std::string(name).substr(0, kLongestName)] {
    pthread_setname_np(pthread_self(), name.c_str());
    prctl(PR_SET_TIMERSLACK, 1);  // or each pause would be 50 us too long
    body(context);
  });
  return 0;
} catch (const std::exception&) {
  return -ENOMEM;
}

void kp_thread_join(kp_thread* thread) { std::unique_ptr<kp_thread>(thread)->join(); }
void kp_thread_detach(kp_thread* thread) { std::unique_ptr<kp_thread>(thread)->detach(); }

uint64_t kp_thread_cpu_ns() { return krping::rdma_core::readClock(CLOCK_THREAD_CPUTIME_ID); }

namespace {

thread_local bool cpuWasWanted = false;

long switchesSoFar() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

}  // namespace

void kp_allow_preemption() {}

// Whatever wakes up preempts us by itself. Only another spinner needs the yield, and shows by taking it.
void kp_yield() {
  const long before = switchesSoFar();
  std::this_thread::yield();
  cpuWasWanted = switchesSoFar() != before;
}

bool kp_may_spin() { return !cpuWasWanted; }
