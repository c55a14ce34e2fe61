// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How much memory the kernel holds, to the page. */

#include "backend.h"
#include "compat.h"

#include <linux/vmalloc.h>

/* The totals lag by what each CPU has not yet added to them, which is more than a small leak. */
static long node_pages(const pg_data_t *node, enum node_stat_item item)
{
	long pages = atomic_long_read(&node->vm_stat[item]);
	int cpu;

	for_each_online_cpu(cpu)
		pages += per_cpu_ptr(node->per_cpu_nodestats, cpu)->vm_node_stat_diff[item];
	return pages;
}

static long free_pages_in(struct zone *zone)
{
	long pages = zone_page_state_snapshot(zone, NR_FREE_PAGES);
	int cpu;

	for_each_online_cpu(cpu)
		pages += READ_ONCE(per_cpu_ptr(zone->per_cpu_pageset, cpu)->count);
	return pages;
}

int kp_kernel_memory(int64_t *bytes)
{
	long others = 0;
	int id, i;

	/* KASAN keeps what is freed, for a while. */
	if (IS_ENABLED(CONFIG_KASAN_GENERIC))
		return -EOPNOTSUPP;
	vm_unmap_aliases();
	kvfree_rcu_barrier();
	rcu_barrier();

	for_each_online_node(id) {
		pg_data_t *node = NODE_DATA(id);

		others += node_pages(node, NR_FILE_PAGES) + node_pages(node, NR_ANON_MAPPED);
		for (i = 0; i < node->nr_zones; i++) {
			if (populated_zone(&node->node_zones[i]))
				others += free_pages_in(&node->node_zones[i]);
		}
	}
	*bytes = -others * (long)PAGE_SIZE;
	return 0;
}
