// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP that rdma_cm connects without knowing of it. It says what each state needs, and we make the
 * moves. That lets the path's MTU be lowered, and a UD QP learn the way to its peer.
 */

#include "qp.h"

static int learn_peer(struct kp_qp *qp, struct ib_qp_attr *path)
{
	struct ib_ah *ah = rdma_create_ah(qp->device->pd, &path->ah_attr, RDMA_CREATE_AH_SLEEPABLE);

	if (IS_ERR(ah))
		return PTR_ERR(ah);
	qp->peer.ah = (struct kp_ah *)ah;
	qp->peer.qp_number = path->dest_qp_num;
	return 0;
}

static int step(struct kp_cm *cm, enum ib_qp_state state, const struct rdma_conn_param *accepted)
{
	static const int datagram_masks[] = {
		[IB_QPS_INIT] = IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY,
		[IB_QPS_RTR] = IB_QP_STATE,
		[IB_QPS_RTS] = IB_QP_STATE | IB_QP_SQ_PSN,
	};
	struct ib_qp_attr attr = { .qp_state = state };
	struct kp_qp *qp = cm->moved;
	int mask, err;

	err = rdma_init_qp_attr(cm->id, &attr, &mask);
	if (err)
		return err;
	if (accepted) {
		attr.max_dest_rd_atomic = accepted->responder_resources;
		attr.max_rd_atomic = accepted->initiator_depth;
	}
	if (mask & IB_QP_PATH_MTU) {
		if (qp->path_mtu)
			attr.path_mtu = min(attr.path_mtu, krping_mtu_code(qp->path_mtu));
		qp->path_mtu = krping_mtu_bytes(attr.path_mtu);
	}
	if (qp->datagrams) {
		attr.qkey = qp->peer.qkey;
		mask = datagram_masks[state];
		err = state == IB_QPS_RTR ? learn_peer(qp, &attr) : 0;
	}
	return err ?: ib_modify_qp(qp->ib, &attr, mask);
}

/* INIT comes again each time: the rights that it grants depend on what the peer has offered. */
int krping_move_qp(struct kp_cm *cm, enum ib_qp_state state, const struct rdma_conn_param *accepted)
{
	enum ib_qp_state next;
	int err = 0;

	for (next = IB_QPS_INIT; cm->moved && next <= state && !err; next++)
		err = step(cm, next, accepted);
	return err;
}

void krping_name_qp(const struct kp_cm *cm, struct rdma_conn_param *conn)
{
	if (!cm->moved)
		return;
	conn->qp_num = cm->moved->ib->qp_num;
	conn->srq = !!cm->moved->ib->srq;
}

uint32_t kp_qp_peer(const struct kp_qp *qp, struct kp_ud_target *peer)
{
	*peer = qp->peer;
	return qp->path_mtu;
}
