/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The backend's queues: work requests in, completions out. */
#ifndef KRPING_QP_H
#define KRPING_QP_H

#include <krping/mr.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kp_opcode {
	KP_OP_WRITE,
	KP_OP_WRITE_WITH_IMM,
	KP_OP_SEND,
	KP_OP_SEND_WITH_IMM,
	KP_OP_SEND_WITH_INV,
	KP_OP_READ,
	KP_OP_READ_WITH_INV,
	KP_OP_COMPARE_SWAP,
	KP_OP_FETCH_ADD,
	KP_OP_LOCAL_INV,
	KP_OP_REG_MR,
	KP_OP_BIND_MW,
	KP_OP_RECV,
	KP_OP_RECV_WRITE_IMM, /* in completions only */
	KP_OP_UNKNOWN, /* in completions only */
};

/* The values are enum ib_send_flags's. */
enum kp_send_flag {
	KP_SEND_FENCE = 1 << 0,
	KP_SEND_SIGNALED = 1 << 1,
	KP_SEND_SOLICITED = 1 << 2,
	KP_SEND_INLINE = 1 << 3, /* the SGEs hold CPU addresses */
};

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

/* Names a request in its completion. It is the backend's to write, and outlives the request. */
struct kp_cqe {
	void *backend_private;
};

/* Laid out as struct ib_sge and struct ibv_sge are. */
struct kp_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

struct kp_send_wr {
	struct kp_cqe *cqe; /* unsignalled requests need one too: they fail and flush */
	uint8_t opcode; /* enum kp_opcode */
	uint8_t flags; /* enum kp_send_flag */
	uint16_t num_sge;
	uint32_t rkey; /* the remote key; the key to invalidate; the key to register */
	uint64_t remote_addr;
	struct kp_sge sge;
	const struct kp_sge *sge_list; /* if set, it replaces sge */
	uint32_t immediate; /* host order */
	uint32_t access; /* KP_OP_REG_MR and KP_OP_BIND_MW */
	struct kp_mr *mr; /* the same two */
	struct kp_mw *mw; /* KP_OP_BIND_MW: it opens sge.length bytes at remote_addr */
	uint64_t compare_add;
	uint64_t swap;
};

struct kp_recv_wr {
	struct kp_cqe *cqe;
	const struct kp_sge *sge_list;
	uint32_t num_sge;
};

enum kp_wc_flag {
	KP_WC_WITH_IMM = 1 << 0,
	KP_WC_WITH_INVALIDATE = 1 << 1,
	KP_WC_WRONG_QP = 1 << 2, /* the driver named another QP than the one it is for */
	KP_WC_WRONG_FLAG = 1 << 3, /* the driver said KP_WC_WITH_INVALIDATE with another bit */
};

/* After a failure only cqe, status, vendor_error and KP_WC_WRONG_QP mean anything. */
struct kp_wc {
	struct kp_cqe *cqe;
	uint32_t status; /* enum kp_status */
	uint32_t vendor_error;
	uint32_t byte_length;
	uint32_t immediate; /* host order; or the key that was invalidated */
	uint8_t opcode; /* enum kp_opcode: KP_OP_WRITE, _SEND and _READ stand for their variants */
	uint8_t flags; /* enum kp_wc_flag */
	uint64_t timestamp; /* ticks of the device's clock, if the QP asked */
};

const char *kp_status_name(uint32_t status); /* atomic */

/* User space has a thread in place of the first two. */
enum kp_cq_mode {
	KP_CQ_SOFTIRQ,
	KP_CQ_WORKQUEUE,
	KP_CQ_DIRECT
};

struct kp_srq;

/* -EOPNOTSUPP: the device has them for user space only. */
int kp_srq_create(struct kp_device *device, uint32_t depth, struct kp_srq **srq);
void kp_srq_destroy(struct kp_srq *srq);
int kp_srq_post(struct kp_srq *srq, const struct kp_recv_wr *wr); /* atomic */

/* A reliable-connected QP, with one CQ for both of its queues. */
struct kp_qp;

struct kp_qp_attr {
	uint32_t send_depth;
	uint32_t recv_depth; /* with an SRQ it only sizes the CQ */
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline;
	uint32_t completion_vector;
	enum kp_cq_mode cq_mode;
	bool signal_all;
	bool timestamps; /* needs KP_CAP_TIMESTAMPS */
	bool checks_buffers; /* some will be bad, so no library may place data for the device */
	bool dc_initiator; /* see dc.h */
	struct kp_srq *srq;
	uint32_t rw_contexts; /* see rw.h */
	uint32_t rw_pages; /* the most that one of them covers */
	/* Never sleeps, and never runs twice at once or from inside a post. */
	void (*on_completion)(void *context, const struct kp_wc *wc);
	void *context;
};

/* -ENOTCONN: the peer has withdrawn its connect request. -ENOSPC: the queues came out too small. */
int kp_qp_create(struct kp_device *device, struct kp_cm *cm, const struct kp_qp_attr *attr,
		 struct kp_qp **qp);
/* After its identifier. When it returns, on_completion is not running and never will. */
void kp_qp_destroy(struct kp_qp *qp);
/* What was granted of max_inline, which may be nothing. */
uint32_t kp_qp_inline_limit(const struct kp_qp *qp);
/* As kp_device_events(), of this QP and its CQ. Atomic. */
uint32_t kp_qp_events(const struct kp_qp *qp);
int kp_qp_set_error(struct kp_qp *qp);
int kp_qp_query_error(struct kp_qp *qp, bool *in_error);
/* Atomic; one caller at a time. The requests are copied. Some may be posted despite a failure. */
int kp_qp_post_send(struct kp_qp *qp, const struct kp_send_wr *wrs, uint32_t count);
/* After that has failed: how many. Atomic. */
uint32_t kp_qp_taken(const struct kp_qp *qp);
int kp_qp_post_recv(struct kp_qp *qp, const struct kp_recv_wr *wr); /* atomic */
/* KP_CQ_DIRECT: runs on_completion for a bounded batch, and returns how many. */
int kp_qp_poll(struct kp_qp *qp);

#ifdef __cplusplus
}
#endif

#endif
