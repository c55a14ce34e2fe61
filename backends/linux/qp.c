// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QPs: the backend's requests in the kernel's form, and its completions in the backend's. */

#include "qp.h"

/* Requests behind one doorbell; a longer post takes several. */
#define LONGEST_CHAIN 256
#define POLL_BUDGET 64

assert_same(KP_SEND_FENCE, IB_SEND_FENCE);
assert_same(KP_SEND_SIGNALED, IB_SEND_SIGNALED);
assert_same(KP_SEND_SOLICITED, IB_SEND_SOLICITED);
assert_same(KP_SEND_INLINE, IB_SEND_INLINE);
assert_same(KP_WC_LOC_LEN_ERR, IB_WC_LOC_LEN_ERR);
assert_same(KP_WC_WR_FLUSH_ERR, IB_WC_WR_FLUSH_ERR);
assert_same(KP_WC_REM_ACCESS_ERR, IB_WC_REM_ACCESS_ERR);
assert_same(KP_WC_RNR_RETRY_EXC_ERR, IB_WC_RNR_RETRY_EXC_ERR);
assert_same(sizeof(struct kp_cqe), sizeof(struct ib_cqe));
assert_same(sizeof(struct kp_sge), sizeof(struct ib_sge));
assert_same(offsetof(struct kp_sge, length), offsetof(struct ib_sge, length));
assert_same(offsetof(struct kp_sge, lkey), offsetof(struct ib_sge, lkey));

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

static void on_completion(struct ib_cq *cq, struct ib_wc *from)
{
	const struct kp_qp *qp = cq->cq_context;
	struct kp_wc wc = {
		.cqe = (struct kp_cqe *)from->wr_cqe,
		.status = from->status,
		.vendor_error = from->vendor_err,
		.byte_length = from->byte_len,
		.opcode = completed_opcode(from->opcode),
		.flags = from->qp != qp->ib ? KP_WC_WRONG_QP : 0,
	};

	if (from->wc_flags & IB_WC_WITH_IMM) {
		wc.flags |= KP_WC_WITH_IMM;
		wc.immediate = be32_to_cpu(from->ex.imm_data);
	}
	if (from->wc_flags & IB_WC_WITH_INVALIDATE) {
		wc.flags |= KP_WC_WITH_INVALIDATE;
		wc.immediate = from->ex.invalidate_rkey;
	}
	qp->on_completion(qp->context, &wc);
}

struct ib_cqe *krping_claim(struct kp_cqe *ours)
{
	struct ib_cqe *cqe = (struct ib_cqe *)ours;

	WRITE_ONCE(cqe->done, on_completion);
	return cqe;
}

static void on_queue_event(struct ib_event *event, void *context)
{
	struct kp_qp *qp = context;

	krping_note_event(&qp->events, event);
	krping_note_event(&qp->device->events, event);
}

static void on_srq_event(struct ib_event *event, void *context)
{
	struct kp_device *device = context;

	krping_note_event(&device->events, event);
}

/* The verbs promise at least what was asked for. Only inline data is no promise to the kernel. */
static bool falls_short(const struct ib_qp_cap *granted, const struct ib_qp_cap *asked)
{
	return granted->max_send_wr < asked->max_send_wr ||
	       granted->max_recv_wr < asked->max_recv_wr ||
	       granted->max_send_sge < asked->max_send_sge ||
	       granted->max_recv_sge < asked->max_recv_sge;
}

/* rdma_create_qp() then fails with the same EINVAL as for attributes that a driver refuses. */
static bool request_withdrawn(struct rdma_cm_id *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT };
	int mask;

	return rdma_init_qp_attr(id, &attr, &mask) == -EINVAL;
}

static int create_queues(struct kp_qp *qp, struct kp_device *device, struct kp_cm *cm,
			 const struct kp_qp_attr *attr)
{
	/* Not a raw handler: rxe 6.12 calls that with its queue locked, where polling deadlocks. */
	static const enum ib_poll_context contexts[] = {
		[KP_CQ_SOFTIRQ] = IB_POLL_SOFTIRQ,
		[KP_CQ_WORKQUEUE] = IB_POLL_WORKQUEUE,
		[KP_CQ_DIRECT] = IB_POLL_DIRECT,
	};
	struct ib_qp_init_attr init = {
		.event_handler = on_queue_event,
		.qp_context = qp,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = attr->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.srq = (struct ib_srq *)attr->srq,
		.cap.max_send_wr = attr->send_depth,
		.cap.max_send_sge = attr->max_send_sge,
		.cap.max_recv_wr = attr->srq ? 0 : attr->recv_depth,
		.cap.max_recv_sge = attr->srq ? 0 : attr->max_recv_sge,
		.cap.max_inline_data = attr->max_inline,
	};
	const struct ib_qp_cap asked = init.cap;
	int err = krping_rw_create(qp, cm->id, attr, &init);

	if (err)
		return err;
	qp->cq = ib_alloc_cq(device->ib, qp, attr->send_depth + attr->recv_depth,
			     attr->completion_vector, contexts[attr->cq_mode]);
	if (IS_ERR(qp->cq))
		return PTR_ERR(qp->cq);
	/* ib_alloc_cq() has no parameter for it. */
	WRITE_ONCE(qp->cq->event_handler, on_queue_event);

	init.send_cq = qp->cq;
	init.recv_cq = qp->cq;
	err = rdma_create_qp(cm->id, device->pd, &init);
	if (!err && falls_short(&init.cap, &asked)) {
		rdma_destroy_qp(cm->id);
		err = -ENOSPC;
	}
	if (err)
		ib_free_cq(qp->cq);
	qp->ib = cm->id->qp;
	qp->inline_limit = min(init.cap.max_inline_data, asked.max_inline_data);
	return err == -EINVAL && request_withdrawn(cm->id) ? -ENOTCONN : err;
}

int kp_qp_create(struct kp_device *device, struct kp_cm *cm, const struct kp_qp_attr *attr,
		 struct kp_qp **created)
{
	const u32 chain_length = min_t(u32, attr->send_depth, LONGEST_CHAIN);
	struct kp_qp *qp = kvzalloc(struct_size(qp, chain, chain_length), KRPING_GFP);
	int err;

	if (!qp)
		return -ENOMEM;
	qp->on_completion = attr->on_completion;
	qp->context = attr->context;
	qp->device = device;
	qp->chain_length = chain_length;

	err = create_queues(qp, device, cm, attr);
	if (err) {
		krping_rw_destroy(qp);
		kvfree(qp);
		return err;
	}
	*created = qp;
	return 0;
}

/* ib_free_cq() waits only for irq_poll_complete(), after which the softirq re-arms the queue. */
static void await_softirq(struct ib_cq *cq)
{
	irq_poll_disable(&cq->iop);
	synchronize_rcu_expedited();
	irq_poll_enable(&cq->iop);
}

void kp_qp_destroy(struct kp_qp *qp)
{
	krping_rw_destroy(qp);
	ib_destroy_qp(qp->ib);
	if (qp->cq->poll_ctx == IB_POLL_SOFTIRQ)
		await_softirq(qp->cq);
	ib_free_cq(qp->cq);
	kvfree(qp);
}

uint32_t kp_qp_inline_limit(const struct kp_qp *qp)
{
	return qp->inline_limit;
}

uint32_t kp_qp_events(const struct kp_qp *qp)
{
	return atomic_read(&qp->events);
}

int kp_qp_set_error(struct kp_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	return ib_modify_qp(qp->ib, &attr, IB_QP_STATE);
}

int kp_qp_query_error(struct kp_qp *qp, bool *in_error)
{
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr attr = {};
	const int err = ib_query_qp(qp->ib, &attr, IB_QP_STATE, &init);

	if (!err)
		*in_error = attr.qp_state == IB_QPS_ERR;
	return err;
}

int krping_translate(const struct kp_send_wr *from, union any_send_wr *to)
{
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

	if (opcode == KP_OP_REG_MR) {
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

/* Not every driver says which request it has refused. */
static u32 place_in_chain(const struct kp_qp *qp, const struct ib_send_wr *refused, u32 length)
{
	while (--length && &qp->chain[length].base != refused)
		;
	return length;
}

int kp_qp_post_send(struct kp_qp *qp, const struct kp_send_wr *wrs, uint32_t count)
{
	u32 done, length;

	for (done = 0; done < count; done += length) {
		const struct ib_send_wr *refused = NULL;
		int err = 0;
		u32 i;

		length = min(count - done, qp->chain_length);
		for (i = 0; i < length && !err; i++)
			err = krping_translate(&wrs[done + i], &qp->chain[i]);
		qp->chain[length - 1].base.next = NULL;
		err = err ?: ib_post_send(qp->ib, &qp->chain[0].base, &refused);
		if (unlikely(err)) {
			qp->taken = done + place_in_chain(qp, refused, length);
			return -abs(err); /* some drivers return a positive errno */
		}
	}
	return 0;
}

uint32_t kp_qp_taken(const struct kp_qp *qp)
{
	return qp->taken;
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

	return -abs(ib_post_recv(qp->ib, &recv, NULL));
}

int kp_qp_poll(struct kp_qp *qp)
{
	return ib_process_cq_direct(qp->cq, POLL_BUDGET);
}

int kp_srq_create(struct kp_device *device, uint32_t depth, struct kp_srq **created)
{
	struct ib_srq_init_attr init = {
		.event_handler = on_srq_event,
		.srq_context = device,
		.srq_type = IB_SRQT_BASIC,
		.attr.max_wr = depth,
		.attr.max_sge = 1,
	};
	struct ib_srq *srq = ib_create_srq(device->pd, &init);

	if (IS_ERR(srq))
		return PTR_ERR(srq);
	*created = (struct kp_srq *)srq;
	return 0;
}

void kp_srq_destroy(struct kp_srq *srq)
{
	ib_destroy_srq((struct ib_srq *)srq);
}

int kp_srq_post(struct kp_srq *srq, const struct kp_recv_wr *wr)
{
	const struct ib_recv_wr recv = translate_recv(wr);

	return -abs(ib_post_srq_recv((struct ib_srq *)srq, &recv, NULL));
}
