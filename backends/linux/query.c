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

/* Frees the table. Port 0 is the device. */
static int read_counters(struct ib_device *ib, u32 port, struct rdma_hw_stats *stats,
			 const struct kp_counter_reader *reader)
{
	int i, fresh = 0; /* as a rule, one call fills in all of them */

	if (!stats)
		return 0;
	for (i = 0; i < stats->num_counters && fresh >= 0; i++) {
		const char *name = krping_counter_name(stats, i);

		if (!name || !reader->wants(reader->context, name))
			continue;
		if (i >= fresh)
			fresh = ib->ops.get_hw_stats(ib, stats, port, i);
		if (fresh >= 0)
			reader->take(reader->context, name, stats->value[i]);
	}
	rdma_free_hw_stats_struct(stats);
	return min(fresh, 0);
}

/* The core reads them only for sysfs and netlink, into a table that it does not share. */
int kp_port_read_counters(struct kp_device *device, const struct kp_counter_reader *reader)
{
	struct ib_device *ib = device->ib;
	int err = 0;

	if (ib->ops.get_hw_stats && ib->ops.alloc_hw_port_stats)
		err = read_counters(ib, device->port, ib->ops.alloc_hw_port_stats(ib, device->port),
				    reader);
	if (!err && ib->ops.get_hw_stats && ib->ops.alloc_hw_device_stats)
		err = read_counters(ib, 0, ib->ops.alloc_hw_device_stats(ib), reader);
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
