/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP, as the files that make it and post to it share it. */
#ifndef KRPING_LINUX_QP_H
#define KRPING_LINUX_QP_H

#include "internal.h"

union any_send_wr {
	struct ib_send_wr base;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
	struct ib_ud_wr ud;
};

struct kp_qp {
	struct ib_qp *ib;
	struct krping_rw_pool *rw;
	struct kp_device *device;
	atomic_t events;
	bool datagrams;
	struct kp_qp_cap granted;
	u32 inline_limit;
	u32 taken;
	const struct ib_send_wr *last_posted;

	/* For moves.c. */
	u32 path_mtu;
	struct kp_ud_target peer;

	/* The staged request's copies follow the chain's room. A repeat posts the last so many. */
	struct ib_cqe *staged_cqe;
	int staged_flags;
	const struct ib_send_wr *refused; /* here, since on the stack it would need a canary */
	u32 repeats;
	union any_send_wr *last_repeat;
	u32 chain_length;
	union any_send_wr chain[];
};

/* Routes the request's completion to its CQ's on_completion. */
static inline struct ib_cqe *krping_claim(struct kp_cqe *ours)
{
	struct ib_cqe *cqe = (struct ib_cqe *)ours;

	WRITE_ONCE(cqe->done, krping_complete);
	return cqe;
}

int krping_translate(const struct kp_qp *qp, const struct kp_send_wr *from, union any_send_wr *to);
/* The way back, for the opcode, the flags and the remote side. */
struct kp_send_wr krping_describe_wr(const struct ib_send_wr *wr);

void krping_trace_chain(const struct kp_qp *qp, const struct ib_send_wr *wr);

static inline int krping_post_chain(const struct kp_qp *qp, const struct ib_send_wr *first,
				    const struct ib_send_wr **refused)
{
	if (trace_krping_post_send_enabled())
		krping_trace_chain(qp, first);
	return ib_post_send(qp->ib, first, refused);
}

/* Before the QP is made: it adds rdma_rw's needs to `init`. */
int krping_rw_create(struct kp_qp *qp, const struct kp_qp_init_attr *attr,
		     struct ib_qp_init_attr *init);
/* Before the QP is destroyed, and after its last completion. */
void krping_rw_destroy(struct kp_qp *qp);

#endif
