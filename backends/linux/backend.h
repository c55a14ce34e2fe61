/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the rest of the module needs of the kernel's backend. */
#ifndef KRPING_LINUX_BACKEND_H
#define KRPING_LINUX_BACKEND_H

#undef pr_fmt /* an OFED's compat header comes before every file */
#define pr_fmt(fmt) "krping: " fmt

#include <krping/host.h>
#include <linux/mm.h>
#include <linux/slab.h>

/* A test must fail for want of memory, not wake the OOM killer or fill the log. */
#define KRPING_GFP (GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

void krping_clock_init(void);
int krping_devices_init(void);
void krping_devices_exit(void);
/* Once a second: names each network namespace that nothing but our threads keeps alive. */
void krping_networks_watch(void (*deleted)(uint32_t id));

#endif
