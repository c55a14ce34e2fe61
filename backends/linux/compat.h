/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Today's names, on a kernel or an RDMA core that lacks them. kbuild/rdma.mk looks for each. */
#ifndef KRPING_LINUX_COMPAT_H
#define KRPING_LINUX_COMPAT_H

#include <linux/module.h>
#include <rdma/ib_verbs.h>

#ifndef KRPING_HAS_kthread_complete_and_exit
#define kthread_complete_and_exit complete_and_exit
#endif

#ifndef module_put_and_kthread_exit
#define module_put_and_kthread_exit module_put_and_exit
#endif

#ifndef KRPING_HAS_kvfree_rcu_barrier
#define kvfree_rcu_barrier() ((void)0)
#endif

#ifndef KRPING_HAS_ib_resize_cq
#define ib_resize_cq(cq, entries) (-EOPNOTSUPP)
#endif

#ifndef KRPING_HAS_kernel_cap_flags
#define kernel_cap_flags device_cap_flags
#define IBK_SG_GAPS_REG IB_DEVICE_SG_GAPS_REG
#endif

#ifndef KRPING_HAS_rdma_free_hw_stats_struct
#define rdma_free_hw_stats_struct kfree
#endif

/* NULL for a counter that has to be switched on. */
static inline const char *krping_counter_name(const struct rdma_hw_stats *stats, int index)
{
#ifdef KRPING_HAS_rdma_stat_desc
	return stats->descs[index].flags & IB_STAT_FLAG_OPTIONAL ? NULL : stats->descs[index].name;
#else
	return stats->names[index];
#endif
}

#endif
