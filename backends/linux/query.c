// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* query.h. */

#include "internal.h"

#include <krping/query.h>

assert_same(KP_DEVICE_BAD_QKEY_CNTR, IB_DEVICE_BAD_QKEY_CNTR);
assert_same(KP_DEVICE_SYS_IMAGE_GUID, IB_DEVICE_SYS_IMAGE_GUID);
assert_same(KP_DEVICE_SRQ_RESIZE, IB_DEVICE_SRQ_RESIZE);
assert_same(KP_PORT_ACTIVE, IB_PORT_ACTIVE);
assert_same(KP_PORT_LINK_UP, IB_PORT_PHYS_STATE_LINK_UP);
assert_same(sizeof_field(struct kp_device_attr, firmware), IB_FW_VERSION_NAME_MAX);

/* A GUID is big-endian, and is only ever compared with 0. */
#define COPY_IN_ANY_ORDER(type, name) to->name = (__force type)from->name

int kp_device_query(struct kp_device *device, struct kp_device_attr *to)
{
	const struct ib_device_attr *from = &device->ib->attrs;

	KP_DEVICE_ATTRS(COPY_IN_ANY_ORDER);
	to->node_guid = be64_to_cpu(device->ib->node_guid);
	ib_get_device_fw_str(device->ib, to->firmware);
	return 0;
}

int kp_port_query(struct kp_device *device, struct kp_port_attr *to)
{
	struct ib_port_attr port, *from = &port;
	const int err = ib_query_port(device->ib, device->port, &port);

	if (err)
		return err;
	KP_PORT_ATTRS(KP_COPY_ATTR);
	to->max_mtu = krping_mtu_bytes(port.max_mtu);
	to->active_mtu = krping_mtu_bytes(port.active_mtu);
	to->ethernet = rdma_port_get_link_layer(device->ib, device->port) == IB_LINK_LAYER_ETHERNET;
	return 0;
}

int kp_port_query_pkey(struct kp_device *device, uint16_t index, uint16_t *pkey)
{
	return ib_query_pkey(device->ib, device->port, index, pkey);
}

/* The core reads them only for sysfs and netlink, into a table that it does not share. */
int kp_port_read_counter(struct kp_device *device, const char *name, uint64_t *value)
{
	const struct ib_device_ops *ops = &device->ib->ops;
	struct rdma_hw_stats *stats;
	int i, err = -ENOENT;

	if (!ops->alloc_hw_port_stats || !ops->get_hw_stats)
		return err;
	stats = ops->alloc_hw_port_stats(device->ib, device->port);
	if (!stats)
		return -ENOMEM;
	for (i = 0; i < stats->num_counters && err == -ENOENT; i++) {
		if (!stats->descs[i].name || strcmp(stats->descs[i].name, name))
			continue;
		err = min(ops->get_hw_stats(device->ib, stats, device->port, i), 0);
		if (!err)
			*value = stats->value[i];
	}
	rdma_free_hw_stats_struct(stats);
	return err;
}

int kp_device_modify_nothing(struct kp_device *device)
{
	struct ib_device_modify same = {};
	int err;

	memcpy(same.node_desc, device->ib->node_desc, sizeof(same.node_desc));
	err = ib_modify_device(device->ib, IB_DEVICE_MODIFY_NODE_DESC, &same);
	if (!err && memcmp(same.node_desc, device->ib->node_desc, sizeof(same.node_desc)))
		return -EILSEQ;
	return err;
}

int kp_port_modify_nothing(struct kp_device *device)
{
	struct ib_port_modify nothing = {};

	return ib_modify_port(device->ib, device->port, 0, &nothing);
}
