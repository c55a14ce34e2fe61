/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the C files of the module share. */
#ifndef KRPING_LINUX_INTERNAL_H
#define KRPING_LINUX_INTERNAL_H

#define pr_fmt(fmt) "krping: " fmt

#include <krping/port_queue.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

/* A test must fail for want of memory, not wake the OOM killer or fill the log. */
#define KRPING_GFP (GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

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

int krping_devices_init(void);
void krping_devices_exit(void);
int krping_procfs_init(void);
void krping_procfs_exit(void);
int krping_configfs_init(void);
void krping_configfs_exit(void);

/* The enum krping_caller flags of the current task. */
u32 krping_caller(void);

#endif
