// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine's work requests in the kernel's form. */

#include "qp.h"

assert_same(KP_SEND_FENCE, IB_SEND_FENCE);
assert_same(KP_SEND_SIGNALED, IB_SEND_SIGNALED);
assert_same(KP_SEND_SOLICITED, IB_SEND_SOLICITED);
assert_same(KP_SEND_INLINE, IB_SEND_INLINE);
assert_same(sizeof(struct kp_sge), sizeof(struct ib_sge));
assert_same(offsetof(struct kp_sge, length), offsetof(struct ib_sge, length));
assert_same(offsetof(struct kp_sge, lkey), offsetof(struct ib_sge, lkey));

static const enum ib_wr_opcode opcodes[] = {
	[KP_OP_WRITE] = IB_WR_RDMA_WRITE,
	[KP_OP_WRITE_WITH_IMM] = IB_WR_RDMA_WRITE_WITH_IMM,
	[KP_OP_SEND] = IB_WR_SEND,
	[KP_OP_SEND_WITH_IMM] = IB_WR_SEND_WITH_IMM,
	[KP_OP_SEND_WITH_INV] = IB_WR_SEND_WITH_INV,
	[KP_OP_READ] = IB_WR_RDMA_READ,
	[KP_OP_READ_WITH_INV] = IB_WR_RDMA_READ_WITH_INV,
	[KP_OP_COMPARE_SWAP] = IB_WR_ATOMIC_CMP_AND_SWP,
	[KP_OP_FETCH_ADD] = IB_WR_ATOMIC_FETCH_AND_ADD,
	[KP_OP_LOCAL_INV] = IB_WR_LOCAL_INV,
	[KP_OP_REG_MR] = IB_WR_REG_MR,
};

int krping_translate(const struct kp_qp *qp, const struct kp_send_wr *from, union any_send_wr *to)
{
	const u8 opcode = from->opcode;

	if (unlikely(opcode >= ARRAY_SIZE(opcodes)))
		return -EOPNOTSUPP;
	to->base.next = &to[1].base;
	to->base.wr_cqe = krping_claim(from->cqe);
	to->base.sg_list = (struct ib_sge *)(from->sge_list ?: &from->sge);
	to->base.num_sge = from->num_sge;
	to->base.opcode = opcodes[opcode];
	to->base.send_flags = from->flags;

	if (opcode == KP_OP_WRITE_WITH_IMM || opcode == KP_OP_SEND_WITH_IMM)
		to->base.ex.imm_data = cpu_to_be32(from->immediate);
	else
		to->base.ex.invalidate_rkey =
			opcode == KP_OP_READ_WITH_INV ? from->sge.lkey : from->rkey;

	if (qp->datagrams) {
		/* Drivers look at the handle first, whatever the opcode and the QP's state. */
		if (!from->ud.ah || (opcode != KP_OP_SEND && opcode != KP_OP_SEND_WITH_IMM))
			return -EINVAL;
		to->ud = (struct ib_ud_wr){
			.wr = to->base,
			.ah = (struct ib_ah *)from->ud.ah,
			.remote_qpn = from->ud.qp_number,
			.remote_qkey = from->ud.qkey,
		};
	} else if (opcode == KP_OP_REG_MR) {
		to->reg.mr = from->mr->ib;
		to->reg.key = from->rkey;
		to->reg.access = from->access;
	} else if (opcode == KP_OP_COMPARE_SWAP || opcode == KP_OP_FETCH_ADD) {
		to->atomic.remote_addr = from->remote_addr;
		to->atomic.compare_add = from->compare_add;
		to->atomic.swap = from->swap;
		to->atomic.compare_add_mask = 0;
		to->atomic.swap_mask = 0;
		to->atomic.rkey = from->rkey;
	} else {
		to->rdma.remote_addr = from->remote_addr;
		to->rdma.rkey = from->rkey;
	}
	return 0;
}

struct kp_send_wr krping_describe_wr(const struct ib_send_wr *wr)
{
	struct kp_send_wr ours = { .flags = wr->send_flags };

	while (ours.opcode < ARRAY_SIZE(opcodes) - 1 && opcodes[ours.opcode] != wr->opcode)
		ours.opcode++;

	switch (ours.opcode) {
	case KP_OP_SEND:
	case KP_OP_SEND_WITH_IMM:
		break;
	case KP_OP_SEND_WITH_INV:
	case KP_OP_LOCAL_INV:
		ours.rkey = wr->ex.invalidate_rkey;
		break;
	case KP_OP_REG_MR:
		ours.rkey = reg_wr(wr)->key;
		break;
	case KP_OP_COMPARE_SWAP:
	case KP_OP_FETCH_ADD:
		ours.remote_addr = atomic_wr(wr)->remote_addr;
		ours.rkey = atomic_wr(wr)->rkey;
		break;
	default:
		ours.remote_addr = rdma_wr(wr)->remote_addr;
		ours.rkey = rdma_wr(wr)->rkey;
	}
	return ours;
}

/* Not every driver says which request it has refused. */
static u32 place_in_chain(const union any_send_wr *chain, const struct ib_send_wr *refused,
			  u32 length)
{
	while (--length && &chain[length].base != refused)
		;
	return length;
}

int kp_qp_post_send(struct kp_qp *qp, const struct kp_send_wr *wrs, uint32_t count)
{
	u32 done, length;

	qp->last_posted = &qp->chain[0].base;
	for (done = 0; done < count; done += length) {
		const struct ib_send_wr *refused = NULL;
		int err = 0;
		u32 i;

		length = min(count - done, qp->chain_length);
		for (i = 0; i < length && !err; i++)
			err = krping_translate(qp, &wrs[done + i], &qp->chain[i]);
		qp->chain[length - 1].base.next = NULL;
		err = err ?: krping_post_chain(qp, &qp->chain[0].base, &refused);
		if (unlikely(err)) {
			qp->taken = done + place_in_chain(qp->chain, refused, length);
			return -abs(err); /* some drivers return a positive errno */
		}
	}
	return 0;
}

int kp_qp_stage_send(struct kp_qp *qp, const struct kp_send_wr *wr)
{
	int err = 0;
	u32 i;

	for (i = 0; i < qp->repeats && !err; i++)
		err = krping_translate(qp, wr, qp->last_repeat - i);
	qp->last_repeat->base.next = NULL;
	qp->staged_cqe = qp->last_repeat->base.wr_cqe;
	qp->staged_flags = wr->flags;
	return err;
}

static noinline int repeat_refused(struct kp_qp *qp, int err)
{
	const union any_send_wr *first = (const union any_send_wr *)qp->last_posted;

	qp->taken = place_in_chain(first, qp->refused, qp->last_repeat - first + 1);
	qp->refused = NULL;
	return -abs(err);
}

int kp_qp_repeat_send(struct kp_qp *qp, uint32_t count, struct kp_cqe *signal)
{
	union any_send_wr *last = qp->last_repeat;
	int err;

	last->base.wr_cqe = signal ? krping_claim(signal) : qp->staged_cqe;
	last->base.send_flags = qp->staged_flags | (signal ? IB_SEND_SIGNALED : 0);
	qp->last_posted = &(last + 1 - count)->base;
	if (trace_krping_post_send_enabled())
		krping_trace_chain(qp, qp->last_posted);
	/* ib_post_send(), less the dummy for which it sets up a stack frame. */
	err = qp->ib->device->ops.post_send(qp->ib, qp->last_posted, &qp->refused);
	return unlikely(err) ? repeat_refused(qp, err) : 0;
}

uint32_t kp_qp_taken(const struct kp_qp *qp)
{
	return qp->taken;
}

bool kp_qp_recall(const struct kp_qp *qp, uint32_t place, struct kp_send_wr *wr)
{
	const struct ib_send_wr *found = qp->last_posted;

	while (found && place--)
		found = found->next;
	if (!found || !found->wr_cqe)
		return false;
	*wr = krping_describe_wr(found);
	return true;
}

static struct ib_recv_wr translate_recv(const struct kp_recv_wr *from)
{
	return (struct ib_recv_wr){
		.wr_cqe = krping_claim(from->cqe),
		.sg_list = (struct ib_sge *)from->sge_list,
		.num_sge = from->num_sge,
	};
}

int kp_qp_post_recv(struct kp_qp *qp, const struct kp_recv_wr *wr)
{
	const struct ib_recv_wr recv = translate_recv(wr);

	trace_krping_post_recv(qp->ib, &recv);
	return -abs(ib_post_recv(qp->ib, &recv, NULL));
}

int kp_srq_post(struct kp_srq *srq, const struct kp_recv_wr *wr)
{
	const struct ib_recv_wr recv = translate_recv(wr);

	trace_krping_post_recv(NULL, &recv);
	return -abs(ib_post_srq_recv(srq->ib, &recv, NULL));
}

/* To whichever of the two is given. */
static int post_recv_chain(struct ib_qp *qp, struct ib_srq *srq, const struct kp_recv_wr *wrs,
			   u32 count, u32 *taken)
{
	struct ib_recv_wr chain[KP_LONGEST_RECV_CHAIN];
	const struct ib_recv_wr *refused = NULL;
	int err;
	u32 i;

	if (!count || count > ARRAY_SIZE(chain))
		return -E2BIG;
	for (i = 0; i < count; i++) {
		chain[i] = translate_recv(&wrs[i]);
		chain[i].next = i + 1 < count ? &chain[i + 1] : NULL;
		trace_krping_post_recv(qp, &chain[i]);
	}
	err = krping_with_irqs_off(qp ? ib_post_recv(qp, chain, &refused) :
					ib_post_srq_recv(srq, chain, &refused));
	for (*taken = 0, i = 0; i < count; i++) {
		if (refused == &chain[i])
			*taken = i;
	}
	return -abs(err);
}

int kp_qp_post_recv_chain(struct kp_qp *qp, const struct kp_recv_wr *wrs, uint32_t count,
			  uint32_t *taken)
{
	return post_recv_chain(qp->ib, NULL, wrs, count, taken);
}

int kp_srq_post_chain(struct kp_srq *srq, const struct kp_recv_wr *wrs, uint32_t count,
		      uint32_t *taken)
{
	return post_recv_chain(NULL, srq->ib, wrs, count, taken);
}
