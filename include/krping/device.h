/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Devices, their ports, and their asynchronous events. */
#ifndef KRPING_DEVICE_H
#define KRPING_DEVICE_H

#include <krping/host.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open port of a device, with a PD of its own. Its removal waits for the close. */
struct kp_device;

enum kp_capability {
	KP_CAP_IWARP = 1 << 0,
	KP_CAP_FAST_REG = 1 << 1,
	KP_CAP_READ_WITH_INV = 1 << 2,
	KP_CAP_ATOMICS = 1 << 3,
	KP_CAP_MW_TYPE_1 = 1 << 4,
	KP_CAP_MW_TYPE_2 = 1 << 5,
	KP_CAP_TIMESTAMPS = 1 << 6,
	KP_CAP_DC = 1 << 7,
	KP_CAP_SOFTWARE = 1 << 8, /* its packets count against kp_memory_limit() */
	KP_CAP_SG_GAPS = 1 << 9,
};

struct kp_device_info {
	char name[64];
	uint32_t port;
	uint32_t driver_id; /* enum rdma_driver_id */
	uint32_t capabilities;
	uint32_t max_qp_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_read_sge;
	uint32_t max_cqe;
	uint32_t max_srq_wr; /* 0 without shared receive queues */
	uint32_t max_multicast_groups;
	uint32_t max_responder_resources;
	uint32_t max_initiator_depth;
	uint32_t max_mr_pages;
	uint32_t mtu; /* bytes */
	uint32_t gids; /* entries in the port's table */
	uint32_t completion_vectors;
	uint64_t max_contiguous; /* bytes in one contiguous buffer */
	uint32_t local_dma_lkey; /* with KP_FEATURE_FAST_REG */
	uint32_t global_rkey; /* if it was asked for */
	uint64_t clock_khz; /* with KP_CAP_TIMESTAMPS */
	uint64_t timestamp_mask; /* the bits of the clock that a completion carries */
};

uint32_t kp_device_count(void);
/* Those that have verbs only for user space, and so are not among the others. */
uint32_t kp_user_only_device_count(void);
/* Ports count from 1. See also kp_cm_open_device(). */
int kp_device_open(const char *name, uint32_t port, bool global_rkey, struct kp_device_info *info,
		   struct kp_device **device);
void kp_device_close(struct kp_device *device);
bool kp_device_removed(const struct kp_device *device); /* atomic */

/* The values are enum ib_event_type's. */
enum kp_event {
	KP_EVENT_CQ_ERR,
	KP_EVENT_QP_FATAL,
	KP_EVENT_QP_REQ_ERR,
	KP_EVENT_QP_ACCESS_ERR,
	KP_EVENT_COMM_EST,
	KP_EVENT_SQ_DRAINED,
	KP_EVENT_PATH_MIG,
	KP_EVENT_PATH_MIG_ERR,
	KP_EVENT_DEVICE_FATAL,
	KP_EVENT_PORT_ACTIVE,
	KP_EVENT_PORT_ERR,
	KP_EVENT_LID_CHANGE,
	KP_EVENT_PKEY_CHANGE,
	KP_EVENT_SM_CHANGE,
	KP_EVENT_SRQ_ERR,
	KP_EVENT_SRQ_LIMIT_REACHED,
	KP_EVENT_QP_LAST_WQE_REACHED,
	KP_EVENT_CLIENT_REREGISTER,
	KP_EVENT_GID_CHANGE,
	KP_EVENT_MISADDRESSED = 31, /* ours: one that named a wrong device or object */
};

const char *kp_event_name(enum kp_event event); /* atomic */
/*
 * A bit for each kind of event since the open: of the device, of its port, and of our CQs,
 * QPs and SRQs, each of which also keeps its own. Atomic.
 */
uint32_t kp_device_events(const struct kp_device *device);

#ifdef __cplusplus
}
#endif

#endif
