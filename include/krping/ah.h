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
};

/* -ENODATA: that entry is empty. */
int kp_device_query_gid(struct kp_device *device, uint8_t index, struct kp_gid_entry *entry);

/* A path from the device's port. Its packets always have a routing header. */
struct kp_ah_attr {
	struct kp_port_address destination;
	uint8_t sgid_index;
	uint8_t hop_limit;
};

struct kp_ah;

int kp_ah_create(struct kp_device *device, const struct kp_ah_attr *attr, struct kp_ah **ah);
/* After the completion of every WR that names it. */
void kp_ah_destroy(struct kp_ah *ah);

#ifdef __cplusplus
}
#endif

#endif
