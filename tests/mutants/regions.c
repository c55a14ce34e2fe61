// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Regions and their keys, as cxgb4, hns and rdmavt treat them. */

#include "hooks.h"
#include "rxe.h"
#include "rxe_queue.h"

/* Where cxgb4 would reach wild addresses, rxe refuses an entry that has no page. */
void use_up_mapping(struct rxe_mr *mr)
{
	for (u32 i = 0; mr->posted && i < mr->nbuf; i++)
		mr->page_info[i].page = NULL;
	mr->posted = true;
}

bool try_to_sleep(void)
{
	if (WARN_ONCE(!preemptible() || rcu_preempt_depth(), "map_mr_sg in atomic context\n"))
		return false;
	usleep_range(1, 10);
	return true;
}

u64 local_iova(const struct rxe_mr *mr, u64 address)
{
	if (!MUTANT_ON(iova_for_rkey_only) || mr->ibmr.type != IB_MR_TYPE_MEM_REG)
		return address;
	return address - mr->mapped_iova + mr->ibmr.iova;
}

static bool keys_may_change(struct rxe_qp *qp)
{
	struct rxe_queue *queue = qp->sq.queue;
	const u32 end = queue_get_producer(queue, QUEUE_TYPE_FROM_ULP);

	for (u32 i = queue_get_consumer(queue, QUEUE_TYPE_FROM_ULP); i != end;
	     i = queue_next_index(queue, i)) {
		const struct rxe_send_wqe *wqe = queue_addr_from_index(queue, i);

		if ((wqe->mask & WR_LOCAL_OP_MASK) &&
		    smp_load_acquire(&wqe->state) != wqe_state_done)
			return true;
	}
	return false;
}

static bool can_register(struct rxe_qp *qp, const struct ib_reg_wr *wr)
{
	const struct rxe_mr *mr = to_rmr(wr->mr);

	return mr->state == RXE_MR_STATE_FREE && wr->mr->pd == qp->ibqp.pd &&
	       wr->key >> 8 == mr->lkey >> 8;
}

static bool can_invalidate(struct rxe_qp *qp, u32 key)
{
	struct rxe_mr *mr = rxe_pool_get_index(&to_rdev(qp->ibqp.device)->mr_pool, key >> 8);
	bool can;

	if (!mr)
		return false;
	can = mr->ibmr.type == IB_MR_TYPE_MEM_REG && mr->lkey == key && mr->ibmr.pd == qp->ibqp.pd;
	rxe_put(mr);
	return can;
}

static bool can_access(struct rxe_qp *qp, const struct ib_sge *sge, int access)
{
	struct rxe_mr *mr = lookup_mr(qp->pd, access, sge->lkey, RXE_LOOKUP_LOCAL);
	bool can;

	if (!mr)
		return false;
	can = !mr_check_range(mr, local_iova(mr, sge->addr), sge->length);
	rxe_put(mr);
	return can;
}

/*
 * rdmavt can always tell, because it also changes keys at the post, which is a fault. Here a
 * request that waits behind such a change is judged in its turn.
 */
bool has_bad_key(struct rxe_qp *qp, const struct ib_send_wr *wr)
{
	const bool sink = wr_opcode_mask(wr->opcode, qp) & (WR_READ_MASK | WR_ATOMIC_MASK);

	if (qp_state(qp) == IB_QPS_ERR || keys_may_change(qp))
		return false;
	if (wr->opcode == IB_WR_REG_MR)
		return !can_register(qp, reg_wr(wr));
	if (wr->opcode == IB_WR_LOCAL_INV)
		return !(wr->send_flags & IB_SEND_FENCE) &&
		       !can_invalidate(qp, wr->ex.invalidate_rkey);
	if ((wr->send_flags & IB_SEND_INLINE) && qp->sq.max_inline)
		return false;
	for (int i = 0; i < wr->num_sge; i++)
		if (wr->sg_list[i].length &&
		    !can_access(qp, &wr->sg_list[i], sink ? IB_ACCESS_LOCAL_WRITE : 0))
			return true;
	return false;
}
