// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Transfers through rdma_rw. */

#include "qp.h"

#include <krping/rw.h>
#include <rdma/rw.h>

#define SINK_IOVA BIT_ULL(32)

struct rw_context {
	struct rdma_rw_ctx ctx;
	enum dma_data_direction direction;
	struct scatterlist *list;
	u32 entries; /* 0 unless it is prepared */
};

struct krping_rw_pool {
	u32 port;
	u32 max_pages;
	u32 count;
	struct rw_context contexts[];
};

bool kp_rw_available(void)
{
	return true;
}

int krping_rw_create(struct kp_qp *qp, const struct kp_qp_init_attr *attr,
		     struct ib_qp_init_attr *init)
{
	struct krping_rw_pool *pool;

	if (!attr->rw_contexts)
		return 0;
	pool = kvzalloc(struct_size(pool, contexts, attr->rw_contexts), KRPING_GFP);
	if (!pool)
		return -ENOMEM;
	qp->rw = pool;
	pool->port = qp->device->port;
	pool->max_pages = attr->rw_pages;

	for (; pool->count < attr->rw_contexts; pool->count++) {
		struct rw_context *context = &pool->contexts[pool->count];

		context->list = kvmalloc_array(pool->max_pages, sizeof(*context->list), KRPING_GFP);
		if (!context->list)
			return -ENOMEM;
	}
	init->port_num = pool->port;
	init->cap.max_rdma_ctxs =
		pool->count * rdma_rw_mr_factor(qp->device->ib, pool->port, pool->max_pages);
	return 0;
}

void krping_rw_destroy(struct kp_qp *qp)
{
	u32 i;

	for (i = 0; qp->rw && i < qp->rw->count; i++) {
		kp_rw_finish(qp, i);
		kvfree(qp->rw->contexts[i].list);
	}
	kvfree(qp->rw);
}

int kp_rw_prepare(struct kp_qp *qp, uint32_t index, const struct kp_rw_transfer *transfer)
{
	struct rw_context *context = &qp->rw->contexts[index];
	const int entries = krping_list_pages(context->list, qp->rw->max_pages, &transfer->local);
	int err;

	if (entries < 0)
		return entries;
	context->direction = transfer->read ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	err = rdma_rw_ctx_init(&context->ctx, qp->ib, qp->rw->port, context->list, entries,
			       transfer->skip, transfer->remote_addr, transfer->rkey,
			       context->direction);
	if (err < 0)
		return err;
	context->entries = entries;
	return 0;
}

/* An iWARP READ tells the peer its sink's address, which on a soft device is the kernel's. */
static void hide_address(struct ib_send_wr *registration)
{
	struct ib_mr *mr = reg_wr(registration)->mr;

	mr->iova = SINK_IOVA + offset_in_page(mr->iova);
	registration->next->sg_list->addr = mr->iova;
}

int kp_rw_post(struct kp_qp *qp, uint32_t index, struct kp_cqe *ours, const struct kp_send_wr *next)
{
	struct ib_send_wr *const last = next ? &qp->chain[0].base : NULL;
	struct ib_cqe *const cqe = krping_claim(ours);
	struct ib_send_wr *first, *wr;

	if (next) {
		const int err = krping_translate(qp, next, &qp->chain[0]);

		if (err)
			return err;
		last->next = NULL;
	}
	first = rdma_rw_ctx_wrs(&qp->rw->contexts[index].ctx, qp->ib, qp->rw->port, cqe, last);
	for (wr = first; wr != last; wr = wr->next) {
		/* rdma_rw leaves its unsignalled requests nameless, which would lose a failure. */
		wr->wr_cqe = cqe;
		if (wr->opcode == IB_WR_REG_MR && rdma_protocol_iwarp(qp->ib->device, qp->rw->port))
			hide_address(wr);
	}
	return -abs(krping_post_chain(qp, first, NULL));
}

void kp_rw_finish(struct kp_qp *qp, uint32_t index)
{
	struct rw_context *context = &qp->rw->contexts[index];

	if (!context->entries)
		return;
	rdma_rw_ctx_destroy(&context->ctx, qp->ib, qp->rw->port, context->list, context->entries,
			    context->direction);
	context->entries = 0;
}
