// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "internal.h"

#include <krping/engine.h>
#include <linux/mm.h>
#include <linux/module.h>

MODULE_DESCRIPTION("Tests RDMA drivers and adapters through the kernel's verbs");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_VERSION(KRPING_VERSION);
MODULE_ALIAS("krping");

static int debug;
module_param(debug, int, 0644);
MODULE_PARM_DESC(debug, "Log each step of every run (default: 0)");

static uint max_memory_mb;
module_param(max_memory_mb, uint, 0644);
MODULE_PARM_DESC(max_memory_mb, "MiB of memory for all runs together (default: a quarter of RAM)");

bool kp_debug_enabled(void)
{
	return READ_ONCE(debug);
}

uint64_t kp_memory_limit(void)
{
	return (u64)READ_ONCE(max_memory_mb) << 20;
}

uint64_t kp_memory_available(void)
{
	const long reserve = totalram_pages() / 32;

	return (u64)max(si_mem_available() - reserve, 0L) << PAGE_SHIFT;
}

u32 krping_caller(void)
{
	u32 caller = 0;

	if (capable(CAP_NET_ADMIN))
		caller |= KRPING_CALLER_NET_ADMIN;
	if (ns_capable_noaudit(&init_user_ns, CAP_SYS_RAWIO))
		caller |= KRPING_CALLER_RAW_IO;
	return caller;
}

static void watch_runs(struct work_struct *work)
{
	krping_engine_watch();
	krping_networks_watch(krping_engine_network_deleted);
	schedule_delayed_work(to_delayed_work(work), round_jiffies_relative(HZ));
}

static DECLARE_DELAYED_WORK(watchdog, watch_runs);

static int __init krping_init(void)
{
	int err;

	if (!max_memory_mb)
		max_memory_mb = totalram_pages() / 4 >> (20 - PAGE_SHIFT);

	krping_clock_init();
	err = krping_engine_init();
	if (err)
		return err;
	err = krping_devices_init();
	if (err)
		goto exit_engine;
	err = krping_procfs_init();
	if (err)
		goto exit_devices;
	err = krping_configfs_init();
	if (err)
		goto exit_procfs;
	schedule_delayed_work(&watchdog, HZ);
	return 0;

exit_procfs:
	krping_procfs_exit();
exit_devices:
	krping_devices_exit();
exit_engine:
	krping_engine_exit();
	return err;
}
module_init(krping_init);

/* Every thread holds a reference to the module, so no run is live here. */
static void __exit krping_exit(void)
{
	cancel_delayed_work_sync(&watchdog);
	krping_configfs_exit();
	krping_procfs_exit();
	krping_devices_exit();
	krping_engine_exit();
}
module_exit(krping_exit);
