// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QPs: making, moving and destroying them. */

#include "qp.h"

/* Requests behind one doorbell; a longer post takes several. */
#define LONGEST_CHAIN 256

assert_same(KP_QPS_ERR, IB_QPS_ERR);
assert_same(KP_QP_ACCESS_FLAGS, IB_QP_ACCESS_FLAGS);
assert_same(KP_QP_MAX_QP_RD_ATOMIC, IB_QP_MAX_QP_RD_ATOMIC);
assert_same(KP_QP_MAX_DEST_RD_ATOMIC, IB_QP_MAX_DEST_RD_ATOMIC);
assert_same(KP_QP_EN_SQD_ASYNC_NOTIFY, IB_QP_EN_SQD_ASYNC_NOTIFY);
assert_same(KP_QP_CAP, IB_QP_CAP);
assert_same(KP_QP_DEST_QPN, IB_QP_DEST_QPN);

static void on_event(struct ib_event *event, void *context)
{
	struct kp_qp *qp = context;

	krping_note_event(qp->device, &qp->events, event);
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

/* The identifier, if rdma_cm is to make and move the QP. */
static struct kp_cm *mover_of(const struct kp_qp_init_attr *attr)
{
	return attr->backend_moves || attr->path_mtu || attr->type == KP_QP_UD ? NULL : attr->cm;
}

static int hand_over(struct kp_qp *qp, struct kp_cm *cm)
{
	int err;

	cm->moved = qp;
	err = krping_move_qp(cm, IB_QPS_INIT, NULL);
	if (err)
		cm->moved = NULL;
	return err == -EINVAL && request_withdrawn(cm->id) ? -ENOTCONN : err;
}

static struct ib_qp *create_verb(struct ib_pd *pd, struct kp_cm *cm, struct ib_qp_init_attr *init)
{
	int err;

	if (!cm)
		return ib_create_qp(pd, init);
	err = rdma_create_qp(cm->id, pd, init);
	if (err == -EINVAL && request_withdrawn(cm->id))
		err = -ENOTCONN;
	return err ? ERR_PTR(err) : cm->id->qp;
}

static int create_queues(struct kp_qp *qp, const struct kp_qp_init_attr *attr)
{
	static const enum ib_qp_type types[] = {
		[KP_QP_RC] = IB_QPT_RC,
		[KP_QP_UC] = IB_QPT_UC,
		[KP_QP_UD] = IB_QPT_UD,
	};
	struct ib_qp_init_attr init = {
		.event_handler = on_event,
		.qp_context = qp,
		.send_cq = attr->send_cq->ib,
		.recv_cq = attr->recv_cq->ib,
		.srq = attr->srq ? attr->srq->ib : NULL,
		.sq_sig_type = attr->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = attr->send_depth,
		.cap.max_send_sge = attr->max_send_sge,
		.cap.max_recv_wr = attr->srq ? 0 : attr->recv_depth,
		.cap.max_recv_sge = attr->srq ? 0 : attr->max_recv_sge,
		.cap.max_inline_data = attr->max_inline,
	};
	const struct ib_qp_cap asked = init.cap;
	struct kp_cm *mover = mover_of(attr);
	int err;

	if (attr->type >= ARRAY_SIZE(types))
		return -EOPNOTSUPP;
	init.qp_type = types[attr->type];
	err = krping_rw_create(qp, attr, &init);
	if (err)
		return err;
	qp->ib = create_verb(qp->device->pd, mover, &init);
	if (IS_ERR(qp->ib))
		return PTR_ERR(qp->ib);
	qp->granted = (struct kp_qp_cap)KP_QP_CAP_OF(init.cap);
	qp->inline_limit = min(init.cap.max_inline_data, asked.max_inline_data);
	if (falls_short(&init.cap, &asked))
		err = -ENOSPC;
	else if (attr->cm && !mover)
		err = hand_over(qp, attr->cm);
	if (!err)
		return 0;

	if (mover)
		rdma_destroy_qp(mover->id);
	else
		ib_destroy_qp(qp->ib);
	return err;
}

int kp_qp_create(struct kp_device *device, const struct kp_qp_init_attr *attr,
		 struct kp_qp **created)
{
	const u32 chain_length = clamp_t(u32, attr->send_depth, 1, LONGEST_CHAIN);
	struct kp_qp *qp =
		kvzalloc(struct_size(qp, chain, chain_length + attr->repeats), KRPING_GFP);
	int err;

	if (!qp)
		return -ENOMEM;
	qp->datagrams = attr->type == KP_QP_UD;
	if (qp->datagrams && !attr->cm)
		attr->recv_cq->telling_flags |= IB_WC_GRH;
	qp->device = device;
	qp->path_mtu = attr->path_mtu;
	qp->peer.qkey = attr->qkey;
	qp->chain_length = chain_length;
	qp->repeats = attr->repeats;
	qp->last_repeat = &qp->chain[chain_length + attr->repeats - 1];

	err = create_queues(qp, attr);
	if (err) {
		krping_rw_destroy(qp);
		kvfree(qp);
		return err;
	}
	*created = qp;
	return 0;
}

void kp_qp_destroy(struct kp_qp *qp)
{
	krping_rw_destroy(qp);
	ib_destroy_qp(qp->ib);
	if (qp->peer.ah)
		kp_ah_destroy(qp->peer.ah);
	kvfree(qp);
}

uint32_t kp_qp_number(const struct kp_qp *qp)
{
	return qp->ib->qp_num;
}

/* Not the number: a broken driver's wc->qp is no pointer to follow. */
uintptr_t kp_qp_id(const struct kp_qp *qp)
{
	return (uintptr_t)qp->ib;
}

uint32_t kp_qp_inline_limit(const struct kp_qp *qp)
{
	return qp->inline_limit;
}

const struct kp_qp_cap *kp_qp_granted(const struct kp_qp *qp)
{
	return &qp->granted;
}

uint32_t kp_qp_events(const struct kp_qp *qp)
{
	return atomic_read(&qp->events);
}

int kp_qp_modify(struct kp_qp *qp, const struct kp_qp_attr *attr, uint32_t mask)
{
	struct ib_qp_attr wanted = {
		.qp_state = (enum ib_qp_state)attr->qp_state,
		.path_mtu = krping_mtu_code(attr->path_mtu),
	};

	KP_COPY_QP_ATTR(wanted, *attr);
	if (mask & KP_QP_AV)
		krping_translate_path(qp->device, &attr->ah_attr, &wanted.ah_attr);
	return ib_modify_qp(qp->ib, &wanted, mask);
}

int kp_qp_query(struct kp_qp *qp, uint32_t mask, struct kp_qp_attr *attr)
{
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr found = {};
	const int err = ib_query_qp(qp->ib, &found, mask, &init);

	if (err)
		return err;
	*attr = (struct kp_qp_attr){
		.qp_state = (enum kp_qp_state)found.qp_state,
		.path_mtu = krping_mtu_bytes(found.path_mtu),
		.ah_attr = krping_describe_path(&found.ah_attr),
		.cap = KP_QP_CAP_OF(found.cap),
		.init_cap = KP_QP_CAP_OF(init.cap),
		.signal_all = init.sq_sig_type == IB_SIGNAL_ALL_WR,
		.sq_draining = found.sq_draining,
	};
	KP_COPY_QP_ATTR(*attr, found);
	return 0;
}

void kp_qp_drain(struct kp_qp *qp, uint32_t queues)
{
	if (queues == KP_SEND_QUEUE)
		ib_drain_sq(qp->ib);
	else if (queues == KP_RECV_QUEUE)
		ib_drain_rq(qp->ib);
	else
		ib_drain_qp(qp->ib);
}

static union ib_gid gid_of(const struct kp_port_address *address)
{
	union ib_gid gid;

	memcpy(gid.raw, address->gid, sizeof(gid.raw));
	return gid;
}

int kp_qp_attach_multicast(struct kp_qp *qp, const struct kp_port_address *group)
{
	union ib_gid gid = gid_of(group);

	return ib_attach_mcast(qp->ib, &gid, group->lid);
}

int kp_qp_detach_multicast(struct kp_qp *qp, const struct kp_port_address *group)
{
	union ib_gid gid = gid_of(group);

	return ib_detach_mcast(qp->ib, &gid, group->lid);
}
