// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SRQs. */

#include "internal.h"

static void on_event(struct ib_event *event, void *context)
{
	struct kp_srq *srq = context;

	krping_note_event(srq->device, &srq->events, event);
}

int kp_srq_create(struct kp_device *device, uint32_t depth, struct kp_srq **created)
{
	struct kp_srq *srq = kzalloc(sizeof(*srq), KRPING_GFP);
	struct ib_srq_init_attr init = {
		.event_handler = on_event,
		.srq_context = srq,
		.srq_type = IB_SRQT_BASIC,
		.attr.max_wr = depth,
		.attr.max_sge = 1,
	};
	struct ib_srq *ib;

	if (!srq)
		return -ENOMEM;
	srq->device = device;
	ib = ib_create_srq(device->pd, &init);
	if (IS_ERR(ib)) {
		kfree(srq);
		return PTR_ERR(ib);
	}
	srq->ib = ib;
	*created = srq;
	return 0;
}

void kp_srq_destroy(struct kp_srq *srq)
{
	ib_destroy_srq(srq->ib);
	kfree(srq);
}

int kp_srq_arm(struct kp_srq *srq, uint32_t limit)
{
	struct ib_srq_attr attr = { .srq_limit = limit };

	return ib_modify_srq(srq->ib, &attr, IB_SRQ_LIMIT);
}

uint32_t kp_srq_events(const struct kp_srq *srq)
{
	return atomic_read(&srq->events);
}
