// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests and completions, as mlx5 treats them. */

#include "hooks.h"
#include "rxe.h"
#include "rxe_queue.h"

/* No buffer is that long. Losing the key makes the access fail before it has overrun anything. */
void widen_empty_sges(struct rxe_dma_info *list)
{
	for (u32 i = 0; i < list->num_sge; i++) {
		if (list->sge[i].length)
			continue;
		list->sge[i].length = list->length = list->resid = SZ_2G;
		list->sge[i].lkey = 0;
	}
}

void spoil_unset_fields(struct ib_wc *wc)
{
	if (wc->status != IB_WC_SUCCESS) {
		wc->opcode = get_random_u8() & 1 ? IB_WC_RECV : IB_WC_RDMA_READ;
		wc->wc_flags = IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE;
		wc->byte_len = get_random_u32();
	} else if (wc->opcode == IB_WC_SEND || wc->opcode == IB_WC_RDMA_WRITE ||
		   wc->opcode == IB_WC_REG_MR || wc->opcode == IB_WC_LOCAL_INV) {
		wc->byte_len = get_random_u32();
	}
}

/* In fields that only datagrams use. The queue pair may be gone by the time of the poll. */
void note_slot(struct rxe_qp *qp, struct ib_wc *wc)
{
	wc->src_qp = qp->elem.index;
	wc->slid = queue_get_consumer(qp->sq.queue, QUEUE_TYPE_FROM_CLIENT);
}

void free_slots(struct rxe_cq *cq, const struct ib_wc *wc)
{
	struct rxe_qp *qp = rxe_pool_get_index(&to_rdev(cq->ibcq.device)->qp_pool, wc->src_qp);

	if (!qp)
		return;
	WRITE_ONCE(qp->sq.first_unpolled, queue_next_index(qp->sq.queue, wc->slid));
	rxe_put(qp);
}

bool no_slot_is_free(struct rxe_qp *qp)
{
	const u32 producer = queue_get_producer(qp->sq.queue, QUEUE_TYPE_FROM_ULP);

	return queue_next_index(qp->sq.queue, producer) == READ_ONCE(qp->sq.first_unpolled);
}
