// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which NUMA node a device is on. */

#include "internal.h"

#include <krping/query.h>
#include <linux/rtnetlink.h>

/* A soft device has no parent. Older kernels export the way from an interface to it, but none back.
 */
static int node_of_interface(struct ib_device *ib)
{
	struct net_device *interface;
	int node = NUMA_NO_NODE;

	rcu_read_lock();
	for_each_netdev_rcu(krping_net(), interface) {
		struct ib_device *found = ib_device_get_by_netdev(interface, ib->ops.driver_id);

		if (found == ib)
			node = dev_to_node(&interface->dev);
		if (found)
			ib_device_put(found);
	}
	rcu_read_unlock();
	return node;
}

int kp_device_node(struct kp_device *device)
{
	return ib_uses_virt_dma(device->ib) ? node_of_interface(device->ib) :
					      ibdev_to_node(device->ib);
}
