/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the engine needs of its host besides RDMA: time, threads, locks, a log.
 *
 * These headers, less engine.h and options.h, are the interface of a backend, which
 * is chosen at link time. They are valid C and C++. Functions that return int give 0
 * or a negative errno, and leave their output alone on failure. Only those marked
 * "atomic" may be called from a completion callback or under a kp_lock.
 */
#ifndef KRPING_HOST_H
#define KRPING_HOST_H

#if defined(__KERNEL__) && !defined(__cplusplus)
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* What this backend can express, whatever the device. */
enum kp_feature {
	KP_FEATURE_FAST_REG = 1 << 0, /* posted registrations and the DMA keys */
	KP_FEATURE_MW = 1 << 1,
	KP_FEATURE_NO_DRAIN = 1 << 2, /* kp_qp_destroy() takes every request from the device */
	KP_FEATURE_DC = 1 << 3,
};

uint32_t kp_features(void); /* atomic */
size_t kp_page_size(void); /* atomic */
const char *kp_kernel_release(void); /* as uname has it */
uint32_t kp_cpu_count(void);
uint32_t kp_network_id(void); /* of the caller's network namespace */
uint64_t kp_memory_limit(void); /* bytes that all runs may hold together; atomic */
uint64_t kp_memory_available(void); /* bytes more that the host can spare just now; atomic */
/*
 * The bytes that the whole kernel holds for itself, give or take a constant, once the frees that it
 * had put off are done. -EOPNOTSUPP where that cannot be told. Slow.
 */
int kp_kernel_memory(int64_t *bytes);
uint64_t kp_random(void);
uint64_t kp_now_ns(void); /* monotonic; atomic */
/* For timing a request: far cheaper where it can be, but from another origin, and no NTP steers it.
 */
uint64_t kp_quick_ns(void); /* atomic */

#define KP_ERRNO_NAME_SIZE 24

/* "EBUSY" for EBUSY. False if the host has no name for it. Atomic. */
bool kp_errno_name(int code, char name[KP_ERRNO_NAME_SIZE]);

enum kp_log_level {
	KP_LOG_WARNING,
	KP_LOG_INFO,
	KP_LOG_DEBUG /* kept in the log, but not worth a console */
};

/* Atomic. The backend adds "krping: " and the newline. */
void kp_log(enum kp_log_level level, const char *line);
bool kp_debug_enabled(void); /* atomic */
/* For the tracepoint, where there is one. `code` is a positive errno, or 0. */
void kp_trace_verdict(uint64_t run, const char *result, int code, const char *reason);

/* Excludes threads and completion callbacks alike. Locks of one class never nest. */
struct kp_lock;
enum kp_lock_class {
	KP_LOCK_REGISTRY,
	KP_LOCK_LISTENER,
	KP_LOCK_CONNECTION,
	KP_LOCK_LEAF
};

struct kp_lock *kp_lock_create(enum kp_lock_class lock_class);
void kp_lock_destroy(struct kp_lock *lock);
void kp_lock_acquire(struct kp_lock *lock); /* atomic */
void kp_lock_release(struct kp_lock *lock); /* atomic */

/* In between, this CPU does no work for a device. All that a kp_lock forbids is forbidden. */
void kp_defer_device_work(void); /* atomic */
void kp_resume_device_work(void); /* atomic */

/* Where one thread sleeps. A wake is remembered until the next wait; a wait may end early. */
struct kp_waiter;

struct kp_waiter *kp_waiter_create(void);
void kp_waiter_destroy(struct kp_waiter *waiter);
void kp_waiter_wake(struct kp_waiter *waiter); /* atomic */
void kp_waiter_wait(struct kp_waiter *waiter, uint64_t timeout_ns);

/* Every thread is joined or detached, once. It inherits its starter's CPUs, node and network. */
struct kp_thread;

int kp_thread_start(const char *name, void (*body)(void *), void *context,
		    struct kp_thread **thread);
void kp_thread_join(struct kp_thread *thread);
void kp_thread_detach(struct kp_thread *thread);

struct kp_cpu_range {
	uint16_t first;
	uint16_t last;
};

/* These four are about the calling thread. It may get fewer CPUs than it asks for. */
int kp_thread_pin(const struct kp_cpu_range *ranges, size_t count);
bool kp_thread_may_use(uint32_t cpu);
/* For its buffers; and it keeps to those of its CPUs that the node has, if there are any. */
int kp_thread_prefer_node(uint32_t node);
/* Less what kp_cq_cpu_ns() counts. */
uint64_t kp_thread_cpu_ns(void);

void kp_allow_preemption(void); /* gives way only if the scheduler asks */
void kp_yield(void); /* lets whatever waits for this CPU run */
bool kp_may_spin(void); /* nothing does, as far as the backend can tell without a system call */

enum kp_family {
	KP_FAMILY_NONE,
	KP_FAMILY_IPV4,
	KP_FAMILY_IPV6
};

struct kp_address {
	uint8_t family; /* enum kp_family */
	uint8_t bytes[16]; /* network order; IPv4 takes the first four */
	char scope[16]; /* a link-local address's interface, or "" */
};

#define KP_ADDRESS_TEXT_SIZE 48

/* Both leave the scope aside. */
int kp_address_parse(const char *text, size_t length, struct kp_address *address);
void kp_address_format(const struct kp_address *address,
		       char text[KP_ADDRESS_TEXT_SIZE]); /* atomic */

#ifdef __cplusplus
}
#endif

#endif
