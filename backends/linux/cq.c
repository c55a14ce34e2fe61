// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CQs, and the kernel's completions in the engine's form. */

#include "internal.h"

#define POLL_BUDGET 64

assert_same(KP_WC_LOC_LEN_ERR, IB_WC_LOC_LEN_ERR);
assert_same(KP_WC_WR_FLUSH_ERR, IB_WC_WR_FLUSH_ERR);
assert_same(KP_WC_REM_ACCESS_ERR, IB_WC_REM_ACCESS_ERR);
assert_same(KP_WC_RNR_RETRY_EXC_ERR, IB_WC_RNR_RETRY_EXC_ERR);
assert_same(sizeof(struct kp_cqe), sizeof(struct ib_cqe));

const char *kp_status_name(uint32_t status)
{
	return ib_wc_status_msg(status);
}

static enum kp_opcode completed_opcode(enum ib_wc_opcode opcode)
{
	switch (opcode) {
	case IB_WC_SEND:
		return KP_OP_SEND;
	case IB_WC_RDMA_WRITE:
		return KP_OP_WRITE;
	case IB_WC_RDMA_READ:
		return KP_OP_READ;
	case IB_WC_COMP_SWAP:
		return KP_OP_COMPARE_SWAP;
	case IB_WC_FETCH_ADD:
		return KP_OP_FETCH_ADD;
	case IB_WC_LOCAL_INV:
		return KP_OP_LOCAL_INV;
	case IB_WC_REG_MR:
		return KP_OP_REG_MR;
	case IB_WC_RECV:
		return KP_OP_RECV;
	case IB_WC_RECV_RDMA_WITH_IMM:
		return KP_OP_RECV_WRITE_IMM;
	default:
		return KP_OP_UNKNOWN;
	}
}

void krping_complete(struct ib_cq *ib, struct ib_wc *from)
{
	const struct kp_cq *cq = ib->cq_context;
	struct kp_wc wc = {
		.cqe = (struct kp_cqe *)from->wr_cqe,
		.qp_id = (uintptr_t)from->qp,
		.status = from->status,
		.vendor_error = from->vendor_err,
		.byte_length = from->byte_len,
		.opcode = completed_opcode(from->opcode),
		.has_grh = from->wc_flags & IB_WC_GRH,
		.source_qp_number = from->src_qp,
	};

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

static void on_event(struct ib_event *event, void *context)
{
	struct kp_cq *cq = context;

	krping_note_event(cq->device, &cq->events, event);
}

int kp_cq_create(struct kp_device *device, const struct kp_cq_attr *attr, struct kp_cq **created)
{
	/* Not a raw handler: rxe 6.12 calls that with its queue locked, where polling deadlocks. */
	static const enum ib_poll_context contexts[] = {
		[KP_CQ_SOFTIRQ] = IB_POLL_SOFTIRQ,
		[KP_CQ_WORKQUEUE] = IB_POLL_WORKQUEUE,
		[KP_CQ_DIRECT] = IB_POLL_DIRECT,
	};
	struct kp_cq *cq = kzalloc(sizeof(*cq), KRPING_GFP);
	struct ib_cq *ib;

	if (!cq)
		return -ENOMEM;
	cq->on_completion = attr->on_completion;
	cq->context = attr->context;
	cq->device = device;
	ib = ib_alloc_cq(device->ib, cq, attr->entries, attr->vector, contexts[attr->mode]);
	if (IS_ERR(ib)) {
		kfree(cq);
		return PTR_ERR(ib);
	}
	/* ib_alloc_cq() has no parameter for it. */
	WRITE_ONCE(ib->event_handler, on_event);
	cq->ib = ib;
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
	if (cq->ib->poll_ctx == IB_POLL_SOFTIRQ)
		await_softirq(cq->ib);
	ib_free_cq(cq->ib);
	kfree(cq);
}

uint32_t kp_cq_events(const struct kp_cq *cq)
{
	return atomic_read(&cq->events);
}

int kp_cq_poll(struct kp_cq *cq)
{
	return ib_process_cq_direct(cq->ib, POLL_BUDGET);
}
