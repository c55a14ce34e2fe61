// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SRQs. */

#include "internal.h"

assert_same(KP_SRQ_MAX_WR, IB_SRQ_MAX_WR);
assert_same(KP_SRQ_LIMIT, IB_SRQ_LIMIT);

static void on_event(struct ib_event *event, void *context)
{
	struct kp_srq *srq = context;

	if (event->event == IB_EVENT_SRQ_LIMIT_REACHED)
		atomic_inc(&srq->limits_reached);
	krping_note_event_of(srq->device, &srq->events, srq->ib, event->element.srq, event);
}

int kp_srq_create(struct kp_device *device, struct kp_srq_attr *attr, struct kp_srq **created)
{
	struct kp_srq *srq = kzalloc(sizeof(*srq), KRPING_GFP);
	struct ib_srq_init_attr init = {
		.event_handler = on_event,
		.srq_context = srq,
		.srq_type = IB_SRQT_BASIC,
		.attr.max_wr = attr->max_wr,
		.attr.max_sge = attr->max_sge,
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
	*attr = (struct kp_srq_attr){ init.attr.max_wr, init.attr.max_sge };
	*created = srq;
	return 0;
}

void kp_srq_destroy(struct kp_srq *srq)
{
	ib_destroy_srq(srq->ib);
	kfree(srq);
}

int kp_srq_modify(struct kp_srq *srq, const struct kp_srq_attr *attr, uint32_t mask)
{
	struct ib_srq_attr wanted = { .max_wr = attr->max_wr, .srq_limit = attr->srq_limit };

	return ib_modify_srq(srq->ib, &wanted, mask);
}

int kp_srq_query(struct kp_srq *srq, struct kp_srq_attr *attr)
{
	struct ib_srq_attr found = {};
	const int err = ib_query_srq(srq->ib, &found);

	if (!err)
		*attr = (struct kp_srq_attr){ found.max_wr, found.max_sge, found.srq_limit };
	return err;
}

uint32_t kp_srq_events(const struct kp_srq *srq)
{
	return atomic_read(&srq->events);
}

uint32_t kp_srq_limits_reached(const struct kp_srq *srq)
{
	return atomic_read(&srq->limits_reached);
}
