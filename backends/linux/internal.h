/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the files of the kernel's backend share. */
#ifndef KRPING_LINUX_INTERNAL_H
#define KRPING_LINUX_INTERNAL_H

#include "backend.h"

#include <krping/qp.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#define assert_same(ours, theirs) static_assert((int)(ours) == (int)(theirs))

struct kp_cm {
	struct rdma_cm_id *id;
	kp_cm_handler handler;
	void *context;
};

struct kp_device {
	struct ib_device *ib;
	struct ib_pd *pd;
	struct krping_adapter *adapter;
	u32 port;
	u32 mr_page_size;
	struct ib_event_handler handler;
	atomic_t events;
};

/* From any context: a driver may report an event in a hard interrupt, with its own locks held. */
static inline void krping_note_event(atomic_t *events, const struct ib_event *event)
{
	atomic_or(BIT(event->event), events);
}

struct kp_mr {
	struct ib_mr *ib;
	u32 page_size;
	u32 max_pages;
	struct scatterlist pages[];
};

/* Fills the list with an entry for each of the extent's pages, and returns how many. */
int krping_list_pages(struct scatterlist *list, u32 room, const struct kp_extent *extent);

#endif
