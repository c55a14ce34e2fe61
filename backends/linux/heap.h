/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The kernel's allocator, for the C++ run-time support. Valid C and C++. */
#ifndef KRPING_LINUX_HEAP_H
#define KRPING_LINUX_HEAP_H

#include <krping/host.h>

#ifdef __cplusplus
extern "C" {
#endif

void *krping_heap_allocate(size_t size);
void krping_heap_free(void *memory);

#ifdef __cplusplus
}
#endif

#endif
