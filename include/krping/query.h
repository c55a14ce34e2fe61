/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a driver says of its device and port, as it says it. device.h has what tests plan by. */
#ifndef KRPING_QUERY_H
#define KRPING_QUERY_H

#include <krping/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The values are enum ib_device_cap_flags's. */
enum kp_device_flag {
	KP_DEVICE_BAD_QKEY_CNTR = 1 << 2,
	KP_DEVICE_SYS_IMAGE_GUID = 1 << 11,
	KP_DEVICE_SRQ_RESIZE = 1 << 13,
};

/* The fields that struct ib_device_attr and struct ibv_device_attr share. */
#define KP_DEVICE_ATTRS(field)                 \
	field(uint64_t, sys_image_guid);       \
	field(uint64_t, max_mr_size);          \
	field(uint64_t, page_size_cap);        \
	field(uint64_t, device_cap_flags);     \
	field(int, max_qp);                    \
	field(int, max_cq);                    \
	field(int, max_mr);                    \
	field(int, max_pd);                    \
	field(int, max_ah);                    \
	field(int, max_srq);                   \
	field(int, max_srq_sge);               \
	field(int, max_res_rd_atom);           \
	field(int, max_mcast_qp_attach);       \
	field(int, max_total_mcast_qp_attach); \
	field(uint16_t, max_pkeys)

/* Likewise for a port. */
#define KP_PORT_ATTRS(field)             \
	field(uint32_t, state);          \
	field(uint32_t, port_cap_flags); \
	field(uint32_t, max_msg_sz);     \
	field(uint32_t, qkey_viol_cntr); \
	field(uint32_t, lid);            \
	field(int, gid_tbl_len);         \
	field(uint16_t, pkey_tbl_len);   \
	field(uint16_t, active_speed);   \
	field(uint8_t, active_width);    \
	field(uint8_t, phys_state)

#define KP_DECLARE_ATTR(type, name) type name
#define KP_COPY_ATTR(type, name) to->name = from->name

struct kp_device_attr {
	KP_DEVICE_ATTRS(KP_DECLARE_ATTR);
	uint64_t node_guid;
	char firmware[32];
};

enum {
	KP_PORT_ACTIVE = 4,
	KP_PORT_LINK_UP = 5
};

struct kp_port_attr {
	KP_PORT_ATTRS(KP_DECLARE_ATTR);
	uint32_t max_mtu; /* bytes, as is the next; 0 for a code that means nothing */
	uint32_t active_mtu;
	bool ethernet;
};

int kp_device_query(struct kp_device *device, struct kp_device_attr *to);
/* Its NUMA node, or that of a soft device's network card. Negative if it has none. */
int kp_device_node(struct kp_device *device);
int kp_port_query(struct kp_device *device, struct kp_port_attr *to);
int kp_port_query_pkey(struct kp_device *device, uint16_t index, uint16_t *pkey);

/* Both may sleep. Names are as sysfs has them. */
struct kp_counter_reader {
	bool (*wants)(void *context, const char *name);
	/* Not uint64_t, which is another type in the kernel's C than in C++: kCFI would trap. */
	void (*take)(void *context, const char *name, unsigned long long value);
	void *context;
};

/* The driver's own counters, of the port and then of its device. They may be 10 ms old. */
int kp_port_read_counters(struct kp_device *device, const struct kp_counter_reader *reader);

/*
 * With KP_FEATURE_FAST_REG: modify_device and modify_port, asked to change nothing, since the
 * device has other users. -EILSEQ: the node's description has changed all the same.
 */
int kp_device_modify_nothing(struct kp_device *device);
int kp_port_modify_nothing(struct kp_device *device);

#ifdef __cplusplus
}
#endif

#endif
