/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared receive queues, whose receives have one SGE each. */
#ifndef KRPING_SRQ_H
#define KRPING_SRQ_H

#include <krping/wr.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kp_srq;

/* -EOPNOTSUPP: the device has them for user space only. */
int kp_srq_create(struct kp_device *device, uint32_t depth, struct kp_srq **srq);
/* After its QPs. */
void kp_srq_destroy(struct kp_srq *srq);
/* Asks for one KP_EVENT_SRQ_LIMIT_REACHED, when fewer receives than that are left. */
int kp_srq_arm(struct kp_srq *srq, uint32_t limit);
uint32_t kp_srq_events(const struct kp_srq *srq); /* atomic */
int kp_srq_post(struct kp_srq *srq, const struct kp_recv_wr *wr); /* atomic */

#ifdef __cplusplus
}
#endif

#endif
