// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Asynchronous events, of which rxe raises few. */

#include "hooks.h"

void raise_device_event(struct ib_device *device, enum ib_event_type type)
{
	const struct ib_event event = { .device = device, .event = type };

	ib_dispatch_event(&event);
}

void raise_qp_event(struct ib_qp *qp, enum ib_event_type type)
{
	struct ib_event event = { .device = qp->device, .element.qp = qp, .event = type };

	if (qp->event_handler)
		qp->event_handler(&event, qp->qp_context);
}

void raise_srq_event(struct ib_srq *srq, enum ib_event_type type)
{
	struct ib_event event = { .device = srq->device, .element.srq = srq, .event = type };

	if (srq->event_handler)
		srq->event_handler(&event, srq->srq_context);
}
