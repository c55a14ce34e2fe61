/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Queue pairs of every type, which rdma_cm or their owner moves from state to state. */
#ifndef KRPING_QP_H
#define KRPING_QP_H

#include <krping/cm.h>
#include <krping/cq.h>
#include <krping/srq.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kp_qp_type {
	KP_QP_RC,
	KP_QP_UC,
	KP_QP_UD,
	KP_QP_DC_INITIATOR /* see dc.h */
};

struct kp_qp_init_attr {
	enum kp_qp_type type;
	struct kp_cm *cm; /* if set, it moves the QP, which starts in INIT and not in RESET */
	struct kp_cq *send_cq;
	struct kp_cq *recv_cq;
	struct kp_srq *srq; /* if set, the two sizes of the receive queue do not count */
	uint32_t send_depth;
	uint32_t recv_depth;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline;
	bool signal_all;
	bool checks_buffers; /* some will be bad, so no library may place data for the device */
	uint32_t rw_contexts; /* see rw.h */
	uint32_t rw_pages; /* the most that one of them covers */
	uint32_t repeats; /* the most for kp_qp_repeat_send(), up to KP_LONGEST_REPEAT */
	/* The rest is for a QP with `cm`. The last two, and a UD QP, imply the first. */
	bool backend_moves; /* rdma_cm only says how, as it does for rping -q */
	uint32_t path_mtu; /* bytes, if less than the path's; both ends must give the same */
	uint32_t qkey; /* of a UD QP and of its peer */
};

#define KP_LONGEST_REPEAT 256

struct kp_qp_cap {
	uint32_t max_send_wr;
	uint32_t max_recv_wr;
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t max_inline_data;
};

/* From struct ib_qp_cap or struct ibv_qp_cap. */
#define KP_QP_CAP_OF(from)                                                                  \
	{ (from).max_send_wr, (from).max_recv_wr, (from).max_send_sge, (from).max_recv_sge, \
	  (from).max_inline_data }

struct kp_qp;

/*
 * -EOPNOTSUPP: the device has none of that type. -ENOSPC: the queues came out too small.
 * -ENOTCONN: the peer has withdrawn its connect request.
 */
int kp_qp_create(struct kp_device *device, const struct kp_qp_init_attr *attr, struct kp_qp **qp);
/* After its identifier, and after it has left its groups. */
void kp_qp_destroy(struct kp_qp *qp);
uint32_t kp_qp_number(const struct kp_qp *qp);
/* How a completion names it. */
uintptr_t kp_qp_id(const struct kp_qp *qp);
/* What was granted of max_inline, which may be nothing. */
uint32_t kp_qp_inline_limit(const struct kp_qp *qp);
/* All that the driver said it had granted, which may be more than was asked for. */
const struct kp_qp_cap *kp_qp_granted(const struct kp_qp *qp);
/* Of a UD QP whose `cm` is connected: where its peer is. The AH is the QP's. Gives the path's MTU.
 */
uint32_t kp_qp_peer(const struct kp_qp *qp, struct kp_ud_target *peer);
uint32_t kp_qp_events(const struct kp_qp *qp); /* atomic */

/* The values are enum ib_qp_state's. */
enum kp_qp_state {
	KP_QPS_RESET,
	KP_QPS_INIT,
	KP_QPS_RTR,
	KP_QPS_RTS,
	KP_QPS_SQD,
	KP_QPS_SQE,
	KP_QPS_ERR
};

/* The values are enum ib_qp_attr_mask's. */
enum kp_qp_attr_mask {
	KP_QP_STATE = 1 << 0,
	KP_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
	KP_QP_ACCESS_FLAGS = 1 << 3,
	KP_QP_PKEY_INDEX = 1 << 4,
	KP_QP_PORT = 1 << 5,
	KP_QP_QKEY = 1 << 6,
	KP_QP_AV = 1 << 7,
	KP_QP_PATH_MTU = 1 << 8,
	KP_QP_TIMEOUT = 1 << 9,
	KP_QP_RETRY_CNT = 1 << 10,
	KP_QP_RNR_RETRY = 1 << 11,
	KP_QP_RQ_PSN = 1 << 12,
	KP_QP_MAX_QP_RD_ATOMIC = 1 << 13,
	KP_QP_MIN_RNR_TIMER = 1 << 15,
	KP_QP_SQ_PSN = 1 << 16,
	KP_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	KP_QP_CAP = 1 << 19,
	KP_QP_DEST_QPN = 1 << 20,
};

struct kp_qp_attr {
	enum kp_qp_state qp_state;
	uint32_t path_mtu; /* bytes */
	struct kp_ah_attr ah_attr; /* a query does not give the MAC address */
	uint32_t qp_access_flags;
	uint32_t qkey;
	uint32_t rq_psn;
	uint32_t sq_psn;
	uint32_t dest_qp_num;
	uint16_t pkey_index;
	uint8_t timeout;
	uint8_t retry_cnt;
	uint8_t rnr_retry;
	uint8_t min_rnr_timer;
	uint8_t max_rd_atomic;
	uint8_t max_dest_rd_atomic;
	uint8_t port_num;
	uint8_t en_sqd_async_notify;
	/* Only a query has these. */
	struct kp_qp_cap cap;
	struct kp_qp_cap init_cap;
	bool signal_all;
	bool sq_draining;
};

/* Between that and struct ib_qp_attr or struct ibv_qp_attr, either way: the plain numbers. */
#define KP_COPY_QP_ATTR(to, from)                                      \
	do {                                                           \
		(to).qp_access_flags = (from).qp_access_flags;         \
		(to).qkey = (from).qkey;                               \
		(to).rq_psn = (from).rq_psn;                           \
		(to).sq_psn = (from).sq_psn;                           \
		(to).dest_qp_num = (from).dest_qp_num;                 \
		(to).pkey_index = (from).pkey_index;                   \
		(to).timeout = (from).timeout;                         \
		(to).retry_cnt = (from).retry_cnt;                     \
		(to).rnr_retry = (from).rnr_retry;                     \
		(to).min_rnr_timer = (from).min_rnr_timer;             \
		(to).max_rd_atomic = (from).max_rd_atomic;             \
		(to).max_dest_rd_atomic = (from).max_dest_rd_atomic;   \
		(to).port_num = (from).port_num;                       \
		(to).en_sqd_async_notify = (from).en_sqd_async_notify; \
	} while (0)

int kp_qp_modify(struct kp_qp *qp, const struct kp_qp_attr *attr, uint32_t mask);
int kp_qp_query(struct kp_qp *qp, uint32_t mask, struct kp_qp_attr *attr);

/* Of a UD QP. Neither tells the network. */
int kp_qp_attach_multicast(struct kp_qp *qp, const struct kp_port_address *group);
int kp_qp_detach_multicast(struct kp_qp *qp, const struct kp_port_address *group);

/* Atomic; one caller at a time. The requests are copied. Some may be posted despite a failure. */
int kp_qp_post_send(struct kp_qp *qp, const struct kp_send_wr *wrs, uint32_t count);
/*
 * For a request that is posted over and over: it is translated once, unsignalled, and its SGEs stay
 * where they are. Atomic, and a caller as a post is.
 */
int kp_qp_stage_send(struct kp_qp *qp, const struct kp_send_wr *wr);
/* Posts a chain of `count` of it. With `signal`, the last is signalled under that. */
int kp_qp_repeat_send(struct kp_qp *qp, uint32_t count, struct kp_cqe *signal);
/* After either post has failed: how many were posted. Atomic. */
uint32_t kp_qp_taken(const struct kp_qp *qp);
/*
 * One of the requests that last went to the driver together, less its SGEs and its cqe. False
 * past their end. It costs a post nothing. Atomic, and a caller as a post is.
 */
bool kp_qp_recall(const struct kp_qp *qp, uint32_t place, struct kp_send_wr *wr);
int kp_qp_post_recv(struct kp_qp *qp, const struct kp_recv_wr *wr); /* atomic */
/* Atomic. Up to KP_LONGEST_RECV_CHAIN; `taken` is the place of the one that is refused. */
int kp_qp_post_recv_chain(struct kp_qp *qp, const struct kp_recv_wr *wrs, uint32_t count,
			  uint32_t *taken);

enum kp_queues {
	KP_SEND_QUEUE = 1 << 0,
	KP_RECV_QUEUE = 1 << 1
};

/*
 * With KP_FEATURE_FAST_REG: ib_drain_qp() or one of its halves, which a broken driver never
 * returns from. Not for a polled CQ, or an SRQ.
 */
void kp_qp_drain(struct kp_qp *qp, uint32_t queues);

#ifdef __cplusplus
}
#endif

#endif
