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
	struct kp_arrival arrival; /* of a datagram, unless rdma_cm gave the QP its peer */
	uint64_t timestamp; /* ticks of the device's clock, if the CQ asked */
};

/* User space has a thread in place of the first two. */
enum kp_cq_mode {
	KP_CQ_SOFTIRQ,
	KP_CQ_WORKQUEUE,
	KP_CQ_DIRECT,
	KP_CQ_RAW /* polled too; its owner may arm it */
};

struct kp_cq_attr {
	uint32_t entries;
	uint32_t vector;
	enum kp_cq_mode mode;
	bool timestamps; /* needs KP_CAP_TIMESTAMPS */
	bool pooled; /* the kernel's, and others' too: all have one on_completion, and no context */
	/* Never sleeps, and never runs twice at once or from inside a post. */
	void (*on_completion)(void *context, const struct kp_wc *wc);
	void *context;
};

struct kp_cq;

int kp_cq_create(struct kp_device *device, const struct kp_cq_attr *attr, struct kp_cq **cq);
/* After its QPs. When it returns, on_completion is not running and never will. */
void kp_cq_destroy(struct kp_cq *cq);
uint32_t kp_cq_events(const struct kp_cq *cq); /* atomic */
/* One caller at a time: runs on_completion for a bounded batch; returns its size. */
int kp_cq_poll(struct kp_cq *cq);
/* The CPU time that reaping it has taken, but for kp_cq_poll()'s, which is its caller's. */
uint64_t kp_cq_cpu_ns(const struct kp_cq *cq);
/* The entries that the driver says it has. */
uint32_t kp_cq_capacity(const struct kp_cq *cq);
/* Both may be -EOPNOTSUPP. */
int kp_cq_resize(struct kp_cq *cq, uint32_t entries);
int kp_cq_moderate(struct kp_cq *cq, uint16_t count, uint16_t microseconds);

/* The rest is for KP_CQ_RAW. The values are enum ib_cq_notify_flags's. */
enum kp_cq_notify {
	KP_CQ_SOLICITED = 1 << 0,
	KP_CQ_NEXT_COMP = 1 << 1,
	KP_CQ_REPORT_MISSED_EVENTS = 1 << 2, /* with KP_FEATURE_FAST_REG */
};

#define KP_CQ_LONGEST_POLL 16

/* Positive: an event may have been missed. */
int kp_cq_arm(struct kp_cq *cq, uint32_t how);
/* How often the driver has called the handler, which does nothing but count. */
uint32_t kp_cq_notifications(struct kp_cq *cq);
/* One poll, whose result it returns. -EOVERFLOW: the driver wrote past what it was given. */
int kp_cq_poll_some(struct kp_cq *cq, uint32_t most);

#ifdef __cplusplus
}
#endif

#endif
