// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's own memory is under no such limit. */

#include <krping/memlock.h>

bool kp_memlock_query(struct kp_memlock *memlock)
{
	return false;
}
