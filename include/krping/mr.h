/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The backend's devices, and the memory that they can reach. */
#ifndef KRPING_MR_H
#define KRPING_MR_H

#include <krping/cm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open device with a PD of its own. Its removal waits for the close. */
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
	KP_CAP_SOFTWARE =
		1 << 8, /* its packets are in the memory that kp_memory_limit() is about */
};

struct kp_device_info {
	char name[64];
	uint32_t driver_id; /* enum rdma_driver_id */
	uint32_t capabilities;
	uint32_t max_qp_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_read_sge;
	uint32_t max_cqe;
	uint32_t max_srq_wr; /* 0 without shared receive queues */
	uint32_t max_responder_resources;
	uint32_t max_initiator_depth;
	uint32_t max_mr_pages;
	uint32_t mtu; /* bytes */
	uint32_t completion_vectors;
	uint64_t max_contiguous; /* bytes in one contiguous buffer */
	uint32_t local_dma_lkey; /* with KP_FEATURE_FAST_REG */
	uint32_t global_rkey; /* if it was asked for */
	uint64_t clock_khz; /* with KP_CAP_TIMESTAMPS */
	uint64_t timestamp_mask; /* the bits of the clock that a completion carries */
};

/* The values are enum ib_event_type's; it has more. */
enum kp_event {
	KP_EVENT_CQ_ERR = 0,
	KP_EVENT_QP_FATAL = 1,
	KP_EVENT_QP_REQ_ERR = 2,
	KP_EVENT_QP_ACCESS_ERR = 3,
	KP_EVENT_PATH_MIG_ERR = 7,
	KP_EVENT_DEVICE_FATAL = 8,
	KP_EVENT_PORT_ERR = 10,
	KP_EVENT_LID_CHANGE = 11,
	KP_EVENT_PKEY_CHANGE = 12,
	KP_EVENT_SRQ_ERR = 14,
	KP_EVENT_GID_CHANGE = 18,
};

uint32_t kp_device_count(void);
/* Those that have verbs only for user space, and so are not among the others. */
uint32_t kp_user_only_device_count(void);
/* Opens the device that an identifier is bound to. */
int kp_device_open(struct kp_cm *cm, bool global_rkey, struct kp_device_info *info,
		   struct kp_device **device);
void kp_device_close(struct kp_device *device);
bool kp_device_removed(const struct kp_device *device); /* atomic */
/* A bit for each kind of event since the open: of the device, its port or our queues. Atomic. */
uint32_t kp_device_events(const struct kp_device *device);
bool kp_device_owns(const struct kp_device *device, const struct kp_cm *cm);

/*
 * Zeroed whole pages, mapped for the device in both directions and linear to the
 * CPU. The CPU touches them only between a sync for it and a sync for the device.
 */
struct kp_buffer;

enum kp_buffer_kind {
	KP_BUFFER_SCATTERED,
	KP_BUFFER_CONTIGUOUS,
	KP_BUFFER_UNMAPPED /* for rw.h, which maps it for each transfer */
};

int kp_buffer_create(struct kp_device *device, size_t pages, enum kp_buffer_kind kind,
		     struct kp_buffer **buffer);
void kp_buffer_destroy(struct kp_buffer *buffer);
/* These four are atomic. A DMA address holds to its page's end, or a contiguous buffer's. */
void *kp_buffer_data(const struct kp_buffer *buffer);
uint64_t kp_buffer_dma_address(const struct kp_buffer *buffer, size_t offset);
void kp_buffer_sync_for_cpu(struct kp_buffer *buffer, size_t offset, size_t length);
void kp_buffer_sync_for_device(struct kp_buffer *buffer, size_t offset, size_t length);

/* The values are enum ib_access_flags's. */
enum kp_access {
	KP_ACCESS_LOCAL_WRITE = 1 << 0,
	KP_ACCESS_REMOTE_WRITE = 1 << 1,
	KP_ACCESS_REMOTE_READ = 1 << 2,
	KP_ACCESS_REMOTE_ATOMIC = 1 << 3,
	KP_ACCESS_MW_BIND = 1 << 4,
};

/* Part of a buffer under an address of our choosing, which has the offset's place in its page. */
struct kp_extent {
	struct kp_buffer *buffer;
	size_t offset;
	size_t length;
	uint64_t iova;
};

struct kp_keys {
	uint32_t lkey;
	uint32_t rkey;
};

struct kp_mr;

/*
 * With KP_FEATURE_FAST_REG: allocate once; then map, and post KP_OP_REG_MR. A mapping serves one
 * registration, and is made while no request uses the MR. It chooses the MR's address,
 * which may be the kernel's own, and does not look at the extent's.
 */
int kp_mr_allocate(struct kp_device *device, uint32_t max_pages, struct kp_keys *keys,
		   struct kp_mr **mr);
int kp_mr_map(struct kp_mr *mr, const struct kp_extent *extent, uint64_t *iova);
/*
 * Hands the driver a scatterlist as it is, even one that the MR cannot hold: an entry for
 * each piece, which lies in one page or one contiguous buffer. The MR starts `skip` bytes
 * into the first piece. Gives the entries and bytes that the driver took.
 */
int kp_mr_map_list(struct kp_mr *mr, const struct kp_extent *pieces, uint32_t count, uint32_t skip,
		   uint32_t *entries, uint64_t *length, uint64_t *iova);
/* Once mapped, for the rkey. Unless the device is iWARP, the lkey may keep the mapped address. */
void kp_mr_set_iova(struct kp_mr *mr, uint64_t iova);
/* The keys' low byte, for the next registration. Atomic. */
void kp_mr_set_tag(struct kp_mr *mr, uint8_t tag);
/* Without it: one call, and the MR is valid until it is destroyed. */
int kp_mr_register(struct kp_device *device, const struct kp_extent *extent, uint32_t access,
		   struct kp_keys *keys, struct kp_mr **mr);
void kp_mr_destroy(struct kp_mr *mr);

/*
 * With KP_FEATURE_MW. KP_OP_BIND_MW opens part of an MR through a
 * window of type 1 or 2, under its last key with the low byte one higher.
 */
struct kp_mw;

int kp_mw_allocate(struct kp_device *device, uint8_t type, uint32_t *rkey, struct kp_mw **mw);
/* Before the MR and the QP that it is bound to. */
void kp_mw_destroy(struct kp_mw *mw);

#ifdef __cplusplus
}
#endif

#endif
