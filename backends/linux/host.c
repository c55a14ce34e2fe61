// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* host.h in the kernel: time, the log, locks and waiters. */

#include "internal.h"

#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/utsname.h>

#include "heap.h"

/* How soon a task that cannot be woken by a second signal looks for one. */
#define SIGNAL_POLL_NS (100 * NSEC_PER_MSEC)

uint32_t kp_features(void)
{
	return KP_FEATURE_FAST_REG;
}

const char *kp_kernel_release(void)
{
	return init_utsname()->release;
}

/* 6.1 does not export errname(). %pe prints "-EBUSY", or a number if it has no name. */
bool kp_errno_name(int code, char name[KP_ERRNO_NAME_SIZE])
{
	char text[KP_ERRNO_NAME_SIZE];

	if (code <= 0 || code > MAX_ERRNO)
		return false;
	snprintf(text, sizeof(text), "%pe", ERR_PTR(-code));
	return text[1] == 'E' && strscpy(name, text + 1, KP_ERRNO_NAME_SIZE) > 0;
}

size_t kp_page_size(void)
{
	return PAGE_SIZE;
}

uint32_t kp_cpu_count(void)
{
	return cpumask_last(cpu_online_mask) + 1;
}

uint64_t kp_random(void)
{
	return get_random_u64();
}

uint64_t kp_now_ns(void)
{
	return ktime_get_ns();
}

#ifdef CONFIG_X86_64
/* Nanoseconds in a tick, times 2^32; or 0 if the kernel does not trust the counter. */
static u64 tsc_scale __read_mostly;

void krping_clock_init(void)
{
	if (tsc_khz && !check_tsc_unstable())
		tsc_scale = div_u64((u64)NSEC_PER_MSEC << 32, tsc_khz);
}

uint64_t kp_quick_ns(void)
{
	const u64 scale = tsc_scale;

	if (unlikely(!scale))
		return ktime_get_ns();
	return mul_u64_u64_shr(rdtsc_ordered(), scale, 32);
}
#else
void krping_clock_init(void)
{
}

uint64_t kp_quick_ns(void)
{
	return ktime_get_ns();
}
#endif

void kp_log(enum kp_log_level level, const char *line)
{
	if (level == KP_LOG_WARNING)
		pr_warn("%s\n", line);
	else if (level == KP_LOG_INFO)
		pr_info("%s\n", line);
	else /* pr_debug() is off unless somebody asks for it */
		printk(KERN_DEBUG pr_fmt("%s\n"), line);
}

void *krping_heap_allocate(size_t size)
{
	return size <= INT_MAX ? kvmalloc(size, KRPING_GFP) : NULL;
}

void krping_heap_free(void *memory)
{
	kvfree(memory);
}

struct kp_lock {
	spinlock_t lock;
};

struct kp_lock *kp_lock_create(enum kp_lock_class lock_class)
{
	static const char *const names[] __maybe_unused = {
		[KP_LOCK_REGISTRY] = "krping_registry",
		[KP_LOCK_LISTENER] = "krping_listener",
		[KP_LOCK_CONNECTION] = "krping_connection",
		[KP_LOCK_LEAF] = "krping_leaf",
	};
	static struct lock_class_key keys[KP_LOCK_LEAF + 1] __maybe_unused;
	struct kp_lock *lock = kmalloc(sizeof(*lock), KRPING_GFP);

	if (lock) {
		spin_lock_init(&lock->lock);
		lockdep_set_class_and_name(&lock->lock, &keys[lock_class], names[lock_class]);
	}
	return lock;
}

void kp_lock_destroy(struct kp_lock *lock)
{
	kfree(lock);
}

void kp_lock_acquire(struct kp_lock *lock) __acquires(&lock->lock)
{
	spin_lock_bh(&lock->lock);
}

void kp_lock_release(struct kp_lock *lock) __releases(&lock->lock)
{
	spin_unlock_bh(&lock->lock);
}

void kp_defer_device_work(void)
{
	local_bh_disable();
}

void kp_resume_device_work(void)
{
	local_bh_enable();
}

struct kp_waiter {
	wait_queue_head_t queue;
	atomic_t woken;
};

struct kp_waiter *kp_waiter_create(void)
{
	struct kp_waiter *waiter = kzalloc(sizeof(*waiter), KRPING_GFP);

	if (waiter)
		init_waitqueue_head(&waiter->queue);
	return waiter;
}

void kp_waiter_destroy(struct kp_waiter *waiter)
{
	kfree(waiter);
}

void kp_waiter_wake(struct kp_waiter *waiter)
{
	if (!atomic_xchg(&waiter->woken, 1))
		wake_up(&waiter->queue);
}

void kp_waiter_wait(struct kp_waiter *waiter, uint64_t timeout_ns)
{
	/* A writer whose signal is already pending would never sleep interruptibly. */
	const bool signalled = signal_pending(current);
	ktime_t timeout = min_t(u64, timeout_ns, signalled ? SIGNAL_POLL_NS : KTIME_MAX);
	DEFINE_WAIT(wait);

	prepare_to_wait(&waiter->queue, &wait, signalled ? TASK_IDLE : TASK_INTERRUPTIBLE);
	if (!atomic_read(&waiter->woken))
		schedule_hrtimeout(&timeout, HRTIMER_MODE_REL);
	finish_wait(&waiter->queue, &wait);
	atomic_xchg(&waiter->woken, 0);
	cond_resched();
}
