/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared receive queues. */
#ifndef KRPING_SRQ_H
#define KRPING_SRQ_H

#include <krping/wr.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kp_srq_attr {
	uint32_t max_wr;
	uint32_t max_sge;
	uint32_t srq_limit; /* one KP_EVENT_SRQ_LIMIT_REACHED comes when fewer receives are left */
};

/* The values are enum ib_srq_attr_mask's. */
enum kp_srq_attr_mask {
	KP_SRQ_MAX_WR = 1 << 0,
	KP_SRQ_LIMIT = 1 << 1
};

struct kp_srq;

/* Leaves what was granted in `attr`. -EOPNOTSUPP: the device has them for user space only. */
int kp_srq_create(struct kp_device *device, struct kp_srq_attr *attr, struct kp_srq **srq);
/* After its QPs. */
void kp_srq_destroy(struct kp_srq *srq);
int kp_srq_modify(struct kp_srq *srq, const struct kp_srq_attr *attr, uint32_t mask);
int kp_srq_query(struct kp_srq *srq, struct kp_srq_attr *attr);
/* These are atomic. */
uint32_t kp_srq_events(const struct kp_srq *srq);
uint32_t kp_srq_limits_reached(const struct kp_srq *srq);
int kp_srq_post(struct kp_srq *srq, const struct kp_recv_wr *wr);
/* As kp_qp_post_recv_chain(). */
int kp_srq_post_chain(struct kp_srq *srq, const struct kp_recv_wr *wrs, uint32_t count,
		      uint32_t *taken);

#ifdef __cplusplus
}
#endif

#endif
