/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP, as qp.c and rw.c share it. */
#ifndef KRPING_LINUX_QP_H
#define KRPING_LINUX_QP_H

#include "internal.h"

union any_send_wr {
	struct ib_send_wr base;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
};

struct kp_qp {
	struct ib_qp *ib;
	struct ib_cq *cq;
	void (*on_completion)(void *context, const struct kp_wc *wc);
	void *context;
	struct krping_rw_pool *rw;
	struct kp_device *device;
	atomic_t events;
	u32 inline_limit;
	u32 taken;
	u32 chain_length;
	union any_send_wr chain[];
};

/* Routes the request's completion to its QP's on_completion. */
struct ib_cqe *krping_claim(struct kp_cqe *ours);
int krping_translate(const struct kp_send_wr *from, union any_send_wr *to);

/* Before the QP is made: it adds rdma_rw's needs to `init`. */
int krping_rw_create(struct kp_qp *qp, struct rdma_cm_id *id, const struct kp_qp_attr *attr,
		     struct ib_qp_init_attr *init);
/* Before the QP is destroyed, and after its last completion. */
void krping_rw_destroy(struct kp_qp *qp);

#endif
