/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The limit on the memory that a process may have pinned for a device. */
#ifndef KRPING_MEMLOCK_H
#define KRPING_MEMLOCK_H

#include <krping/host.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In bytes. */
struct kp_memlock {
	uint64_t limit;
	uint64_t pinned;
	uint64_t refused; /* what a registration wanted on top; 0 after any other call */
};

/* For the thread whose call has just failed. False if no limit applied to it. Atomic. */
bool kp_memlock_query(struct kp_memlock *memlock);

#ifdef __cplusplus
}
#endif

#endif
