/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kernel's rdma_rw API, with which storage targets move their data.
 *
 * A QP has kp_qp_init_attr.rw_contexts contexts, numbered from 0. Each takes
 * one transfer at a time: prepare, post, and finish once it has completed. The
 * QP's send_depth must cover the requests that they expand to, and
 * destroying it finishes whatever is left.
 */
#ifndef KRPING_RW_H
#define KRPING_RW_H

#include <krping/qp.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most pages that rdma_rw puts in one MR. */
#define KP_RW_MR_PAGES 256U

struct kp_rw_transfer {
	struct kp_extent
		local; /* KP_BUFFER_UNMAPPED, and the device's until the transfer is finished */
	uint64_t remote_addr;
	uint32_t rkey;
	bool read;
	uint32_t skip; /* bytes at the start of `local`, which rdma_rw is to pass over */
};

/* If not, the other functions are never called. */
bool kp_rw_available(void); /* atomic */

int kp_rw_prepare(struct kp_qp *qp, uint32_t context, const struct kp_rw_transfer *transfer);
/*
 * Atomic, and a post as kp_qp_post_send() is. Every request names `cqe`. `next` follows
 * them in the same chain; without it, the last of them is signalled.
 */
int kp_rw_post(struct kp_qp *qp, uint32_t context, struct kp_cqe *cqe,
	       const struct kp_send_wr *next);
void kp_rw_finish(struct kp_qp *qp, uint32_t context); /* atomic */

#ifdef __cplusplus
}
#endif

#endif
