// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The host's IP addresses, and the port of each. */

#include "internal.h"

#include <krping/port.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

struct address_list {
	struct kp_ip_address *entries;
	u32 room;
	u32 count;
};

static void add_address(struct address_list *list, const struct net_device *netdev,
			enum kp_family family, const void *bytes, size_t length, u8 prefix_length)
{
	struct kp_ip_address *entry;

	if (list->count++ >= list->room)
		return;
	entry = &list->entries[list->count - 1];
	*entry = (struct kp_ip_address){
		.address.family = family,
		.prefix_length = prefix_length,
		.ifindex = netdev->ifindex,
		.switched_off = !netif_running(netdev),
	};
	memcpy(entry->address.bytes, bytes, length);
	strscpy(entry->netdev, netdev->name, sizeof(entry->netdev));
}

static void add_ipv4_addresses(struct address_list *list, const struct net_device *netdev)
{
	const struct in_device *ipv4 = __in_dev_get_rcu(netdev);
	const struct in_ifaddr *ifa;

	if (!ipv4)
		return;
	in_dev_for_each_ifa_rcu(ifa, ipv4)
		add_address(list, netdev, KP_FAMILY_IPV4, &ifa->ifa_local, sizeof(ifa->ifa_local),
			    ifa->ifa_prefixlen);
}

static void add_ipv6_addresses(struct address_list *list, const struct net_device *netdev)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *ipv6 = __in6_dev_get(netdev);
	const struct inet6_ifaddr *ifa;

	if (!ipv6)
		return;
	read_lock_bh(&ipv6->lock);
	list_for_each_entry(ifa, &ipv6->addr_list, if_list)
		add_address(list, netdev, KP_FAMILY_IPV6, &ifa->addr, sizeof(ifa->addr),
			    ifa->prefix_len);
	read_unlock_bh(&ipv6->lock);
#endif
}

uint32_t kp_list_addresses(struct kp_ip_address *addresses, uint32_t room)
{
	struct address_list list = { addresses, room };
	struct net_device *netdev;

	rcu_read_lock();
	for_each_netdev_rcu(krping_net(), netdev) {
		const u32 before = list.count;

		add_ipv4_addresses(&list, netdev);
		add_ipv6_addresses(&list, netdev);
		if (list.count == before)
			add_address(&list, netdev, KP_FAMILY_NONE, "", 0, 0);
	}
	rcu_read_unlock();
	return list.count;
}

static int ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

static int bind_to(struct rdma_cm_id *id, const struct kp_ip_address *local)
{
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_scope_id = local->ifindex };
	struct sockaddr_in v4 = { .sin_family = AF_INET };

	memcpy(&v4.sin_addr, local->address.bytes, sizeof(v4.sin_addr));
	memcpy(&v6.sin6_addr, local->address.bytes, sizeof(v6.sin6_addr));
	return rdma_bind_addr(id, local->address.family == KP_FAMILY_IPV4 ? (struct sockaddr *)&v4 :
									    (struct sockaddr *)&v6);
}

/* Each transport has its own rules for VLANs, bonds and partitions, and they change: so ask. */
int kp_address_find_port(const struct kp_ip_address *address, struct kp_port_id *port)
{
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(krping_net(), ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = bind_to(id, address);
	/* A loopback address binds, and to no device; one that is still tentative does not. */
	if (err == -EADDRNOTAVAIL || (!err && !id->device))
		err = -ENODEV;
	if (!err) {
		strscpy(port->device, dev_name(&id->device->dev), sizeof(port->device));
		port->number = id->port_num;
	}
	rdma_destroy_id(id);
	return err;
}
