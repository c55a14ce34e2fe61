/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the files of the kernel's backend share. */
#ifndef KRPING_LINUX_INTERNAL_H
#define KRPING_LINUX_INTERNAL_H

#include "backend.h"
#include "compat.h"
#include "trace.h"

#include <krping/qp.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#define assert_same(ours, theirs) static_assert((int)(ours) == (int)(theirs))

struct kp_cm {
	struct rdma_cm_id *id;
	kp_cm_handler handler;
	void *context;
	struct kp_qp *moved; /* its QP, if rdma_cm does not know of it */
};

/* Takes that QP to where connect, accept or the answer to a connect needs it. */
int krping_move_qp(struct kp_cm *cm, enum ib_qp_state state,
		   const struct rdma_conn_param *accepted);
void krping_name_qp(const struct kp_cm *cm, struct rdma_conn_param *conn);

/* The calling thread's choice, or NUMA_NO_NODE. */
int krping_preferred_node(void);
/* From any context: whether the running task is one of our threads. */
bool krping_owns_current(void);

/* The network namespace of a process; or for one of our threads, that of its starter. */
struct net *krping_net(void);
int krping_network_hold(struct net *net);
void krping_network_release(struct net *net);
/* siw makes its sockets in the calling task's namespace, whatever its identifier's is. */
int krping_call_in_network(int (*call)(void *context), void *context);

struct kp_device {
	struct ib_device *ib;
	struct ib_pd *pd;
	struct krping_adapter *adapter;
	u32 port;
	u32 mr_page_size;
	struct ib_event_handler handler;
	atomic_t events;
};

/*
 * For the device, and for whichever of its objects the event is about. From any context:
 * a driver may report one in a hard interrupt, with its own locks held.
 */
static inline void krping_note_event(struct kp_device *device, atomic_t *own,
				     const struct ib_event *event)
{
	trace_krping_async_event(device->ib, event);
	if (event->event > IB_EVENT_GID_CHANGE)
		return;
	atomic_or(BIT(event->event), own);
	atomic_or(BIT(event->event), &device->events);
	if (event->device != device->ib)
		atomic_or(BIT(KP_EVENT_MISADDRESSED), &device->events);
}

/* An event that names another object would lead its consumer to that one. */
static inline void krping_note_event_of(struct kp_device *device, atomic_t *own, const void *object,
					const void *named, const struct ib_event *event)
{
	krping_note_event(device, own, event);
	if (named != object)
		atomic_or(BIT(KP_EVENT_MISADDRESSED), &device->events);
}

/*
 * For a verb that may be called from any context, on a path that no measurement takes. -EDEADLK:
 * the driver has switched interrupts on. On PREEMPT_RT its spinlocks sleep, so they stay on.
 */
#define krping_with_irqs_off(call)                                    \
	({                                                            \
		unsigned long flags = 0;                              \
		int result;                                           \
                                                                      \
		if (!IS_ENABLED(CONFIG_PREEMPT_RT))                   \
			local_irq_save(flags);                        \
		result = (call);                                      \
		if (!IS_ENABLED(CONFIG_PREEMPT_RT)) {                 \
			result = irqs_disabled() ? result : -EDEADLK; \
			local_irq_restore(flags);                     \
		}                                                     \
		result;                                               \
	})

static inline u32 krping_mtu_bytes(enum ib_mtu mtu)
{
	return max(ib_mtu_enum_to_int(mtu), 0);
}

/* Of a bad size too. */
static inline enum ib_mtu krping_mtu_code(u32 bytes)
{
	return fls(bytes / 256);
}

struct kp_cq {
	struct ib_cq *ib;
	void (*on_completion)(void *context, const struct kp_wc *wc);
	void *context;
	struct kp_device *device;
	atomic_t events;
	/* A success with none of these needs no more than some fields of this filled in. */
	int telling_flags;
	struct kp_wc plain;
	u32 pooled_entries;
	atomic_t notifications;
	struct ib_wc *batch; /* of a raw one */
	irq_poll_fn *cores_softirq;
	work_func_t cores_work;
	atomic64_t cpu_ns;
};

void krping_complete(struct ib_cq *ib, struct ib_wc *from);

struct kp_srq {
	struct ib_srq *ib;
	struct kp_device *device;
	atomic_t events;
	atomic_t limits_reached;
};

void krping_translate_path(const struct kp_device *device, const struct kp_ah_attr *from,
			   struct rdma_ah_attr *to);
struct kp_ah_attr krping_describe_path(const struct rdma_ah_attr *from);
struct kp_arrival krping_describe_arrival(const struct ib_wc *from);

struct kp_mr {
	struct ib_mr *ib;
	struct ib_device *device;
	u32 page_size;
	u32 max_pages;
	struct scatterlist *mapped_list; /* by ib_dma_map_sg() */
	u32 mapped_entries;
	struct scatterlist pages[];
};

/* Fills the list with an entry for each of the extent's pages, and returns how many. */
int krping_list_pages(struct scatterlist *list, u32 room, const struct kp_extent *extent);

#endif
