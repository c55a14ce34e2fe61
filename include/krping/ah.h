/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Addresses on InfiniBand and RoCE, and the handles that datagrams are sent through. */
#ifndef KRPING_AH_H
#define KRPING_AH_H

#include <krping/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of a port, or of a multicast group. */
struct kp_port_address {
	uint8_t gid[16];
	uint8_t mac[6]; /* RoCE; user space leaves it to the kernel */
	uint16_t lid; /* InfiniBand */
};

/* The values are enum ib_gid_type's. */
enum kp_gid_type {
	KP_GID_IB,
	KP_GID_ROCE_V1,
	KP_GID_ROCE_V2
};

struct kp_gid_entry {
	struct kp_port_address address;
	enum kp_gid_type type;
	char netdev[16]; /* "" without one */
	uint32_t netdev_mtu;
};

/* -ENODATA: that entry is empty. */
int kp_device_query_gid(struct kp_device *device, uint32_t index, struct kp_gid_entry *entry);

/* A path from the device's port. Its packets always have a routing header. */
struct kp_ah_attr {
	struct kp_port_address destination;
	uint8_t sgid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint8_t sl;
	uint32_t flow_label;
};

enum kp_network {
	KP_NETWORK_UNSAID,
	KP_NETWORK_GRH, /* InfiniBand's own header, which RoCE v1 has too */
	KP_NETWORK_IPV4,
	KP_NETWORK_IPV6
};

/* What a datagram's completion says of its way here. */
struct kp_arrival {
	uint32_t src_qp;
	uint16_t slid;
	uint16_t vlan_id; /* with has_vlan */
	uint8_t sl;
	uint8_t dlid_path_bits;
	uint8_t network; /* enum kp_network */
	bool has_grh;
	bool has_vlan;
};

#define KP_GRH_BYTES 40

struct kp_ah;

int kp_ah_create(struct kp_device *device, const struct kp_ah_attr *attr, struct kp_ah **ah);
/* Back to where a datagram came from, as the MAD layer answers. `grh` is how its receive starts. */
int kp_ah_create_reply(struct kp_device *device, const struct kp_arrival *arrival, const void *grh,
		       struct kp_ah **ah);
/* With KP_FEATURE_FAST_REG: makes one and destroys it, with interrupts off. May be -EOPNOTSUPP. */
int kp_ah_try_atomically(struct kp_device *device, const struct kp_ah_attr *attr);
/* Both may be -EOPNOTSUPP. A query does not give the MAC address. */
int kp_ah_query(struct kp_ah *ah, struct kp_ah_attr *attr);
int kp_ah_modify(struct kp_device *device, struct kp_ah *ah, const struct kp_ah_attr *attr);
/* After the completion of every WR that names it. */
void kp_ah_destroy(struct kp_ah *ah);

#ifdef __cplusplus
}
#endif

#endif
