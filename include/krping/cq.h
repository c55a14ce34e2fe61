/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues, and work completions. */
#ifndef KRPING_CQ_H
#define KRPING_CQ_H

#include <krping/wr.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The values are enum ib_wc_status's; it has more. */
enum kp_status {
	KP_WC_SUCCESS = 0,
	KP_WC_LOC_LEN_ERR = 1,
	KP_WC_LOC_QP_OP_ERR = 2,
	KP_WC_LOC_PROT_ERR = 4,
	KP_WC_WR_FLUSH_ERR = 5,
	KP_WC_MW_BIND_ERR = 6,
	KP_WC_LOC_ACCESS_ERR = 8,
	KP_WC_REM_INV_REQ_ERR = 9,
	KP_WC_REM_ACCESS_ERR = 10,
	KP_WC_REM_OP_ERR = 11,
	KP_WC_RETRY_EXC_ERR = 12,
	KP_WC_RNR_RETRY_EXC_ERR = 13,
};

const char *kp_status_name(uint32_t status); /* atomic */

enum kp_wc_flag {
	KP_WC_WITH_IMM = 1 << 0,
	KP_WC_WITH_INVALIDATE = 1 << 1,
	KP_WC_WRONG_FLAG = 1 << 2, /* the driver said KP_WC_WITH_INVALIDATE with another bit */
};

/* After a failure only the first four mean anything. */
struct kp_wc {
	struct kp_cqe *cqe;
	uintptr_t qp_id; /* kp_qp_id(), if the driver is right */
	uint32_t status; /* enum kp_status */
	uint32_t vendor_error;
	uint32_t byte_length;
	uint32_t immediate; /* host order; or the key that was invalidated */
	uint8_t opcode; /* enum kp_opcode: KP_OP_WRITE, _SEND and _READ stand for their variants */
	uint8_t flags; /* enum kp_wc_flag */
	bool has_grh; /* of a datagram, as is the next */
	uint32_t source_qp_number;
	uint64_t timestamp; /* ticks of the device's clock, if the CQ asked */
};

/* User space has a thread in place of the first two. */
enum kp_cq_mode {
	KP_CQ_SOFTIRQ,
	KP_CQ_WORKQUEUE,
	KP_CQ_DIRECT
};

struct kp_cq_attr {
	uint32_t entries;
	uint32_t vector;
	enum kp_cq_mode mode;
	bool timestamps; /* needs KP_CAP_TIMESTAMPS */
	/* Never sleeps, and never runs twice at once or from inside a post. */
	void (*on_completion)(void *context, const struct kp_wc *wc);
	void *context;
};

struct kp_cq;

int kp_cq_create(struct kp_device *device, const struct kp_cq_attr *attr, struct kp_cq **cq);
/* After its QPs. When it returns, on_completion is not running and never will. */
void kp_cq_destroy(struct kp_cq *cq);
uint32_t kp_cq_events(const struct kp_cq *cq); /* atomic */
/* KP_CQ_DIRECT, one caller at a time: runs on_completion for a bounded batch; returns its size. */
int kp_cq_poll(struct kp_cq *cq);

#ifdef __cplusplus
}
#endif

#endif
