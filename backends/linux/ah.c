// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* GIDs, paths and AHs. */

#include "internal.h"

#include <rdma/ib_cache.h>

assert_same(KP_GID_ROCE_V1, IB_GID_TYPE_ROCE);
assert_same(KP_GID_ROCE_V2, IB_GID_TYPE_ROCE_UDP_ENCAP);

int kp_device_query_gid(struct kp_device *device, uint8_t index, struct kp_gid_entry *entry)
{
	struct kp_gid_entry found = {};
	const struct ib_gid_attr *gid;
	struct ib_port_attr port = {};
	int err;

	gid = rdma_get_gid_attr(device->ib, device->port, index);
	if (IS_ERR(gid))
		return PTR_ERR(gid);
	memcpy(found.address.gid, gid->gid.raw, sizeof(found.address.gid));
	found.type = (enum kp_gid_type)gid->gid_type;
	if (rdma_protocol_roce(device->ib, device->port))
		err = rdma_read_gid_l2_fields(gid, NULL, found.address.mac);
	else
		err = ib_query_port(device->ib, device->port, &port);
	found.address.lid = port.lid;
	rdma_put_gid_attr(gid);
	if (!err)
		*entry = found;
	return err;
}

/* The core finds the MAC address only for user space. */
void krping_translate_path(const struct kp_device *device, const struct kp_ah_attr *from,
			   struct rdma_ah_attr *to)
{
	*to = (struct rdma_ah_attr){ .type = rdma_ah_find_type(device->ib, device->port) };
	rdma_ah_set_port_num(to, device->port);
	rdma_ah_set_grh(to, NULL, 0, from->sgid_index, from->hop_limit, 0);
	rdma_ah_set_dgid_raw(to, (void *)from->destination.gid);
	rdma_ah_set_dlid(to, from->destination.lid);
	if (to->type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(to->roce.dmac, from->destination.mac, sizeof(to->roce.dmac));
}

int kp_ah_create(struct kp_device *device, const struct kp_ah_attr *attr, struct kp_ah **created)
{
	struct rdma_ah_attr path;
	struct ib_ah *ah;

	krping_translate_path(device, attr, &path);
	ah = rdma_create_ah(device->pd, &path, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	*created = (struct kp_ah *)ah;
	return 0;
}

void kp_ah_destroy(struct kp_ah *ah)
{
	rdma_destroy_ah((struct ib_ah *)ah, RDMA_DESTROY_AH_SLEEPABLE);
}
