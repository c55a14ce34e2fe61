/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The memory that a device can reach: buffers, MRs and MWs. */
#ifndef KRPING_MR_H
#define KRPING_MR_H

#include <krping/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Zeroed whole pages, mapped for the device in both directions and linear to the
 * CPU. The CPU touches them only between a sync for it and a sync for the device.
 */
struct kp_buffer;

enum kp_buffer_kind {
	KP_BUFFER_SCATTERED,
	KP_BUFFER_CONTIGUOUS,
	KP_BUFFER_UNMAPPED /* mapped for each transfer: by rw.h, or as a list */
};

int kp_buffer_create(struct kp_device *device, size_t pages, enum kp_buffer_kind kind,
		     struct kp_buffer **buffer);
/* With KP_FEATURE_FAST_REG: scattered in pieces of `page_size`, which are aligned to that. */
int kp_buffer_create_large(struct kp_device *device, size_t pages, size_t page_size,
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
/* As kp_mr_allocate(), for a list of so many pieces, wherever they lie. KP_CAP_SG_GAPS promises it.
 */
int kp_mr_allocate_for_gaps(struct kp_device *device, uint32_t max_pieces, struct kp_keys *keys,
			    struct kp_mr **mr);

struct kp_sg_list {
	const struct kp_extent
		*pieces; /* each lies in one page, large or not, or one contiguous buffer */
	uint32_t count;
	uint32_t skip; /* the MR starts so many bytes into the first */
	uint32_t page_size; /* 0 for the usual one */
};

struct kp_mapping {
	uint32_t entries;
	uint64_t length;
	uint64_t iova;
};

/*
 * Hands the driver a scatterlist as it is, even one that the MR cannot hold, and gives what the
 * driver took. A list in a KP_BUFFER_UNMAPPED goes through ib_dma_map_sg(), and is the device's
 * until kp_mr_unmap_list() or the MR's end.
 */
int kp_mr_map_list(struct kp_mr *mr, const struct kp_sg_list *list, struct kp_mapping *mapping);
void kp_mr_unmap_list(struct kp_mr *mr);
/* Once mapped, for the rkey. Unless the device is iWARP, the lkey may keep the mapped address. */
void kp_mr_set_iova(struct kp_mr *mr, uint64_t iova);
/* The keys' low byte, for the next registration. Atomic. */
void kp_mr_set_tag(struct kp_mr *mr, uint8_t tag);
/* Without it: one call, and the MR is valid until it is destroyed. */
int kp_mr_register(struct kp_device *device, const struct kp_extent *extent, uint32_t access,
		   struct kp_keys *keys, struct kp_mr **mr);
void kp_mr_destroy(struct kp_mr *mr);

/*
 * With KP_FEATURE_MW. KP_OP_BIND_MW opens part of an MR through an
 * MW of type 1 or 2, under its last key with the low byte one higher.
 */
struct kp_mw;

int kp_mw_allocate(struct kp_device *device, uint8_t type, uint32_t *rkey, struct kp_mw **mw);
/* Before the MR and the QP that it is bound to. */
void kp_mw_destroy(struct kp_mw *mw);

#ifdef __cplusplus
}
#endif

#endif
