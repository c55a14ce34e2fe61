// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* GIDs, paths and AHs. */

#include "internal.h"

#include <net/if_inet6.h>
#include <net/ip.h>
#include <rdma/ib_cache.h>

assert_same(KP_GID_ROCE_V1, IB_GID_TYPE_ROCE);
assert_same(KP_GID_ROCE_V2, IB_GID_TYPE_ROCE_UDP_ENCAP);

static void describe_netdev(const struct ib_gid_attr *gid, struct kp_gid_entry *entry)
{
	const struct net_device *netdev;

	rcu_read_lock();
	netdev = rdma_read_gid_attr_ndev_rcu(gid);
	if (!IS_ERR(netdev)) {
		strscpy(entry->netdev, netdev->name, sizeof(entry->netdev));
		entry->netdev_mtu = READ_ONCE(netdev->mtu);
	}
	rcu_read_unlock();
}

int kp_device_query_gid(struct kp_device *device, uint32_t index, struct kp_gid_entry *entry)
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
	describe_netdev(gid, &found);
	rdma_put_gid_attr(gid);
	if (!err)
		*entry = found;
	return err;
}

/* The core finds it only for user space. */
static void find_mac(const struct kp_port_address *destination, u8 *mac)
{
	struct in6_addr ip;

	memcpy(&ip, destination->gid, sizeof(ip));
	if (!rdma_is_multicast_addr(&ip))
		memcpy(mac, destination->mac, ETH_ALEN);
	else if (ipv6_addr_v4mapped(&ip))
		ip_eth_mc_map(ip.s6_addr32[3], mac);
	else
		ipv6_eth_mc_map(&ip, mac);
}

void krping_translate_path(const struct kp_device *device, const struct kp_ah_attr *from,
			   struct rdma_ah_attr *to)
{
	*to = (struct rdma_ah_attr){ .type = rdma_ah_find_type(device->ib, device->port) };
	rdma_ah_set_port_num(to, device->port);
	rdma_ah_set_grh(to, NULL, from->flow_label, from->sgid_index, from->hop_limit,
			from->traffic_class);
	rdma_ah_set_sl(to, from->sl);
	rdma_ah_set_dgid_raw(to, (void *)from->destination.gid);
	rdma_ah_set_dlid(to, from->destination.lid);
	if (to->type == RDMA_AH_ATTR_TYPE_ROCE)
		find_mac(&from->destination, to->roce.dmac);
}

struct kp_ah_attr krping_describe_path(const struct rdma_ah_attr *from)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(from);
	struct kp_ah_attr path = {
		.destination.lid = rdma_ah_get_dlid(from),
		.sgid_index = grh->sgid_index,
		.hop_limit = grh->hop_limit,
		.traffic_class = grh->traffic_class,
		.sl = rdma_ah_get_sl(from),
		.flow_label = grh->flow_label,
	};

	memcpy(path.destination.gid, grh->dgid.raw, sizeof(path.destination.gid));
	return path;
}

struct kp_arrival krping_describe_arrival(const struct ib_wc *from)
{
	struct kp_arrival arrival = {
		.src_qp = from->src_qp,
		.slid = from->slid,
		.vlan_id = from->vlan_id,
		.sl = from->sl,
		.dlid_path_bits = from->dlid_path_bits,
		.has_grh = true,
		.has_vlan = from->wc_flags & IB_WC_WITH_VLAN,
	};

	if (from->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		arrival.network = from->network_hdr_type == RDMA_NETWORK_IPV4 ? KP_NETWORK_IPV4 :
				  from->network_hdr_type == RDMA_NETWORK_IPV6 ? KP_NETWORK_IPV6 :
										KP_NETWORK_GRH;
	return arrival;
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

static int create_and_destroy(struct ib_pd *pd, struct rdma_ah_attr *path)
{
	struct ib_ah *ah = rdma_create_ah(pd, path, 0);

	if (!IS_ERR(ah))
		rdma_destroy_ah(ah, 0);
	return PTR_ERR_OR_ZERO(ah);
}

int kp_ah_try_atomically(struct kp_device *device, const struct kp_ah_attr *attr)
{
	struct rdma_ah_attr path;

	krping_translate_path(device, attr, &path);
	return krping_with_irqs_off(create_and_destroy(device->pd, &path));
}

int kp_ah_create_reply(struct kp_device *device, const struct kp_arrival *arrival, const void *grh,
		       struct kp_ah **created)
{
	static const enum rdma_network_type networks[] = {
		[KP_NETWORK_GRH] = RDMA_NETWORK_ROCE_V1,
		[KP_NETWORK_IPV4] = RDMA_NETWORK_IPV4,
		[KP_NETWORK_IPV6] = RDMA_NETWORK_IPV6,
	};
	const struct ib_wc wc = {
		.src_qp = arrival->src_qp,
		.slid = arrival->slid,
		.wc_flags = IB_WC_GRH | (arrival->has_vlan ? IB_WC_WITH_VLAN : 0) |
			    (arrival->network ? IB_WC_WITH_NETWORK_HDR_TYPE : 0),
		.sl = arrival->sl,
		.dlid_path_bits = arrival->dlid_path_bits,
		.vlan_id = arrival->vlan_id,
		.network_hdr_type = networks[arrival->network],
	};
	struct ib_ah *ah = ib_create_ah_from_wc(device->pd, &wc, grh, device->port);

	if (IS_ERR(ah))
		return PTR_ERR(ah);
	*created = (struct kp_ah *)ah;
	return 0;
}

int kp_ah_query(struct kp_ah *ah, struct kp_ah_attr *attr)
{
	struct rdma_ah_attr path = {};
	const int err = rdma_query_ah((struct ib_ah *)ah, &path);

	if (!err)
		*attr = krping_describe_path(&path);
	return err;
}

int kp_ah_modify(struct kp_device *device, struct kp_ah *ah, const struct kp_ah_attr *attr)
{
	struct rdma_ah_attr path;

	krping_translate_path(device, attr, &path);
	return rdma_modify_ah((struct ib_ah *)ah, &path);
}

void kp_ah_destroy(struct kp_ah *ah)
{
	rdma_destroy_ah((struct ib_ah *)ah, RDMA_DESTROY_AH_SLEEPABLE);
}
