// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CQs, and the kernel's completions in the engine's form. */

#include "internal.h"

#include <linux/sched/clock.h>

#define POLL_BUDGET 64
/* Room for a driver that gives more than it is asked for. */
#define RAW_BATCH 256

assert_same(KP_WC_LOC_LEN_ERR, IB_WC_LOC_LEN_ERR);
assert_same(KP_WC_WR_FLUSH_ERR, IB_WC_WR_FLUSH_ERR);
assert_same(KP_WC_REM_ACCESS_ERR, IB_WC_REM_ACCESS_ERR);
assert_same(KP_WC_RNR_RETRY_EXC_ERR, IB_WC_RNR_RETRY_EXC_ERR);
assert_same(KP_CQ_SOLICITED, IB_CQ_SOLICITED);
assert_same(KP_CQ_NEXT_COMP, IB_CQ_NEXT_COMP);
assert_same(KP_CQ_REPORT_MISSED_EVENTS, IB_CQ_REPORT_MISSED_EVENTS);
assert_same(sizeof(struct kp_cqe), sizeof(struct ib_cqe));

/* Stands in for the context that a CQ of the pool does not have. */
static struct kp_cq pool;

const char *kp_status_name(uint32_t status)
{
	return ib_wc_status_msg(status);
}

static enum kp_opcode completed_opcode(unsigned int opcode)
{
	/* Each is XORed with KP_OP_UNKNOWN, which the gaps then are. */
	static const u8 opcodes[] = {
		[IB_WC_SEND] = KP_OP_UNKNOWN ^ KP_OP_SEND,
		[IB_WC_RDMA_WRITE] = KP_OP_UNKNOWN ^ KP_OP_WRITE,
		[IB_WC_RDMA_READ] = KP_OP_UNKNOWN ^ KP_OP_READ,
		[IB_WC_COMP_SWAP] = KP_OP_UNKNOWN ^ KP_OP_COMPARE_SWAP,
		[IB_WC_FETCH_ADD] = KP_OP_UNKNOWN ^ KP_OP_FETCH_ADD,
		[IB_WC_LOCAL_INV] = KP_OP_UNKNOWN ^ KP_OP_LOCAL_INV,
		[IB_WC_REG_MR] = KP_OP_UNKNOWN ^ KP_OP_REG_MR,
		[IB_WC_RECV] = KP_OP_UNKNOWN ^ KP_OP_RECV,
		[IB_WC_RECV_RDMA_WITH_IMM] = KP_OP_UNKNOWN ^ KP_OP_RECV_WRITE_IMM,
	};

	return likely(opcode < ARRAY_SIZE(opcodes)) ? KP_OP_UNKNOWN ^ opcodes[opcode] :
						      KP_OP_UNKNOWN;
}

static __always_inline void describe(const struct ib_wc *from, struct kp_wc *wc)
{
	wc->cqe = (struct kp_cqe *)from->wr_cqe;
	wc->qp_id = (uintptr_t)from->qp;
	wc->byte_length = from->byte_len;
	wc->opcode = completed_opcode(from->opcode);
}

static noinline void complete_in_full(const struct kp_cq *cq, const struct ib_wc *from)
{
	struct kp_wc wc = { .status = from->status, .vendor_error = from->vendor_err };

	trace_krping_completion(from);
	describe(from, &wc);
	if (from->wc_flags & IB_WC_GRH)
		wc.arrival = krping_describe_arrival(from);
	if (from->wc_flags & IB_WC_WITH_IMM) {
		wc.flags |= KP_WC_WITH_IMM;
		wc.immediate = be32_to_cpu(from->ex.imm_data);
	}
	if (from->wc_flags & IB_WC_WITH_INVALIDATE) {
		wc.flags |= KP_WC_WITH_INVALIDATE;
		wc.immediate = from->ex.invalidate_rkey;
	}
	cq->on_completion(cq->context, &wc);
}

void krping_complete(struct ib_cq *ib, struct ib_wc *from)
{
	struct kp_cq *cq = ib->cq_context;

	if (unlikely(!cq || ((from->wc_flags & cq->telling_flags) | from->status)) ||
	    trace_krping_completion_enabled()) {
		complete_in_full(cq ?: &pool, from);
		return;
	}
	describe(from, &cq->plain);
	cq->on_completion(cq->context, &cq->plain);
}

/* Two CPUs can be in here at once, since the core's handler re-arms the queue before it returns. */
static void add_cpu_time(struct kp_cq *cq, u64 began)
{
	atomic64_add(max_t(s64, local_clock() - began, 0), &cq->cpu_ns);
}

static int timed_softirq(struct irq_poll *iop, int budget)
{
	struct kp_cq *cq = container_of(iop, struct ib_cq, iop)->cq_context;
	const u64 began = local_clock();
	const int reaped = cq->cores_softirq(iop, budget);

	/* Else it is in the time of the thread that it has interrupted. */
	if (IS_ENABLED(CONFIG_IRQ_TIME_ACCOUNTING) || !krping_owns_current())
		add_cpu_time(cq, began);
	return reaped;
}

static void timed_work(struct work_struct *work)
{
	struct kp_cq *cq = container_of(work, struct ib_cq, work)->cq_context;
	const u64 began = local_clock();

	cq->cores_work(work);
	add_cpu_time(cq, began);
}

/* The scheduler cannot say whom a softirq or a worker has served. No QP is on the queue yet. */
static void time_reaping(struct kp_cq *cq, struct ib_cq *ib)
{
	if (ib->poll_ctx == IB_POLL_SOFTIRQ) {
		cq->cores_softirq = ib->iop.poll;
		ib->iop.poll = timed_softirq;
	} else if (ib->poll_ctx == IB_POLL_WORKQUEUE) {
		cq->cores_work = ib->work.func;
		ib->work.func = timed_work;
	}
}

uint64_t kp_cq_cpu_ns(const struct kp_cq *cq)
{
	return atomic64_read(&cq->cpu_ns);
}

static void on_event(struct ib_event *event, void *context)
{
	struct kp_cq *cq = context;

	krping_note_event_of(cq->device, &cq->events, cq->ib, event->element.cq, event);
}

/* It must not poll or arm: rxe 6.12 calls it with its queue locked. */
static void on_notification(struct ib_cq *ib, void *context)
{
	struct kp_cq *cq = context;

	atomic_inc(&cq->notifications);
}

static struct ib_cq *create_raw(struct kp_cq *cq, const struct kp_cq_attr *attr)
{
	const struct ib_cq_init_attr init = { .cqe = attr->entries, .comp_vector = attr->vector };

	cq->batch = kvmalloc_array(RAW_BATCH, sizeof(*cq->batch), KRPING_GFP);
	if (!cq->batch)
		return ERR_PTR(-ENOMEM);
	return ib_create_cq(cq->device->ib, on_notification, on_event, cq, &init);
}

static struct ib_cq *create_verb(struct kp_cq *cq, const struct kp_cq_attr *attr)
{
	static const enum ib_poll_context contexts[] = {
		[KP_CQ_SOFTIRQ] = IB_POLL_SOFTIRQ,
		[KP_CQ_WORKQUEUE] = IB_POLL_WORKQUEUE,
		[KP_CQ_DIRECT] = IB_POLL_DIRECT,
	};
	struct ib_device *device = cq->device->ib;
	struct ib_cq *ib;

	if (attr->mode == KP_CQ_RAW)
		return create_raw(cq, attr);
	if (attr->pooled) {
		WRITE_ONCE(pool.on_completion, attr->on_completion);
		cq->pooled_entries = attr->entries;
		return ib_cq_pool_get(device, attr->entries, attr->vector, contexts[attr->mode]);
	}
	ib = ib_alloc_cq(device, cq, attr->entries, attr->vector, contexts[attr->mode]);
	if (IS_ERR(ib))
		return ib;
	WRITE_ONCE(ib->event_handler, on_event); /* it has no parameter for this */
	time_reaping(cq, ib);
	return ib;
}

int kp_cq_create(struct kp_device *device, const struct kp_cq_attr *attr, struct kp_cq **created)
{
	struct kp_cq *cq = kzalloc(sizeof(*cq), KRPING_GFP);
	int err;

	if (!cq)
		return -ENOMEM;
	cq->on_completion = attr->on_completion;
	cq->context = attr->context;
	cq->device = device;
	cq->telling_flags = IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE;
	cq->ib = create_verb(cq, attr);
	err = PTR_ERR_OR_ZERO(cq->ib);
	if (err) {
		kvfree(cq->batch);
		kfree(cq);
		return err;
	}
	*created = cq;
	return 0;
}

/* ib_free_cq() waits only for irq_poll_complete(), after which the softirq re-arms the queue. */
static void await_softirq(struct ib_cq *cq)
{
	irq_poll_disable(&cq->iop);
	synchronize_rcu_expedited();
	irq_poll_enable(&cq->iop);
}

void kp_cq_destroy(struct kp_cq *cq)
{
	if (cq->batch) {
		ib_destroy_cq(cq->ib);
	} else if (cq->pooled_entries) {
		/* The softirq may be on its way out of our last callback. */
		synchronize_rcu_expedited();
		ib_cq_pool_put(cq->ib, cq->pooled_entries);
	} else {
		if (cq->ib->poll_ctx == IB_POLL_SOFTIRQ)
			await_softirq(cq->ib);
		ib_free_cq(cq->ib);
	}
	kvfree(cq->batch);
	kfree(cq);
}

uint32_t kp_cq_events(const struct kp_cq *cq)
{
	return atomic_read(&cq->events);
}

int kp_cq_poll(struct kp_cq *cq)
{
	if (cq->batch)
		return max(kp_cq_poll_some(cq, KP_CQ_LONGEST_POLL), 0);
	return ib_process_cq_direct(cq->ib, POLL_BUDGET);
}

uint32_t kp_cq_capacity(const struct kp_cq *cq)
{
	return max(cq->ib->cqe, 0);
}

int kp_cq_resize(struct kp_cq *cq, uint32_t entries)
{
	return ib_resize_cq(cq->ib, entries);
}

int kp_cq_moderate(struct kp_cq *cq, uint16_t count, uint16_t microseconds)
{
	return rdma_set_cq_moderation(cq->ib, count, microseconds);
}

int kp_cq_arm(struct kp_cq *cq, uint32_t how)
{
	return krping_with_irqs_off(ib_req_notify_cq(cq->ib, how));
}

uint32_t kp_cq_notifications(struct kp_cq *cq)
{
	return atomic_read(&cq->notifications);
}

int kp_cq_poll_some(struct kp_cq *cq, uint32_t most)
{
	struct ib_wc *const guard = &cq->batch[most];
	int i, count;

	memset(cq->batch, 0, (most + 1) * sizeof(*guard));
	count = krping_with_irqs_off(ib_poll_cq(cq->ib, most, cq->batch));
	if (count > (int)most || memchr_inv(guard, 0, sizeof(*guard)))
		return -EOVERFLOW;
	for (i = 0; i < count; i++) {
		if (!cq->batch[i].wr_cqe)
			return -EIO;
		krping_complete(cq->ib, &cq->batch[i]);
	}
	return count;
}
