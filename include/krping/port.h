/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The host's RDMA ports and its IP addresses, as they are found without opening a device. */
#ifndef KRPING_PORT_H
#define KRPING_PORT_H

#include <krping/host.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kp_port_id {
	char device[64];
	uint32_t number;
};

/* What keeps this backend from a device that the kernel has. */
enum kp_obstacle {
	KP_OBSTACLE_NONE,
	KP_OBSTACLE_NO_KERNEL_VERBS,
	KP_OBSTACLE_NO_DEVICE_FILE,
	KP_OBSTACLE_NO_PROVIDER
};

struct kp_port_status {
	struct kp_port_id id;
	uint32_t state; /* enum ib_port_state */
	enum kp_obstacle obstacle;
	bool iwarp;
};

/* An interface that has no address is listed once, with KP_FAMILY_NONE. */
struct kp_ip_address {
	struct kp_address address;
	uint8_t prefix_length;
	char netdev[16];
	uint32_t ifindex;
	bool switched_off; /* the interface, as by "ip link set down" */
};

/* Both give how many there are, and fill in as many as there is room for. */
uint32_t kp_list_ports(struct kp_port_status *ports, uint32_t room);
uint32_t kp_list_addresses(struct kp_ip_address *addresses, uint32_t room);

/* The port to which rdma_cm binds the address. -ENODEV if there is none. */
int kp_address_find_port(const struct kp_ip_address *address, struct kp_port_id *port);

#ifdef __cplusplus
}
#endif

#endif
