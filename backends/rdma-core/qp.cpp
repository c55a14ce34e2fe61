// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// QPs: making, moving and destroying them.
#include <bit>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_QPS_ERR} == IBV_QPS_ERR && int{KP_QP_ACCESS_FLAGS} == IBV_QP_ACCESS_FLAGS &&
              int{KP_QP_MAX_DEST_RD_ATOMIC} == IBV_QP_MAX_DEST_RD_ATOMIC &&
              int{KP_QP_DEST_QPN} == IBV_QP_DEST_QPN);

namespace {

int createVerb(kp_qp& qp, ibv_qp_init_attr& wanted) {
  if (qp.attr.type == KP_QP_DC_INITIATOR) return createInitiator(qp, wanted);
  ibv_pd* pd = qp.device->pd.get();
  const bool wouldScatter = qp.attr.type != KP_QP_UD && hasMlx5dv(pd->context->device);
  return createWith(qp.qp, [&] {
    return qp.attr.checks_buffers && wouldScatter ? createWithoutScatter(pd, wanted)
                                                  : ibv_create_qp(pd, &wanted);
  });
}

int createQueues(kp_qp& qp) {
  constexpr ibv_qp_type kTypes[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_DRIVER};
  const kp_qp_init_attr& attr = qp.attr;
  const bool receives = attr.srq == nullptr && attr.type != KP_QP_DC_INITIATOR;
  const ibv_qp_cap asked{.max_send_wr = attr.send_depth,
                         .max_recv_wr = receives ? attr.recv_depth : 0,
                         .max_send_sge = attr.max_send_sge,
                         .max_recv_sge = receives ? attr.max_recv_sge : 0,
                         .max_inline_data = attr.max_inline};
  ibv_qp_init_attr wanted{.qp_context = static_cast<Events*>(&qp),
                          .send_cq = attr.send_cq->cq.get(),
                          .recv_cq = attr.recv_cq->cq.get(),
                          .srq = attr.srq != nullptr ? attr.srq->srq.get() : nullptr,
                          .cap = asked,
                          .qp_type = kTypes[attr.type],
                          .sq_sig_all = attr.signal_all};
  if (const int result = createVerb(qp, wanted)) return result;
  const ibv_qp_cap& granted = wanted.cap;
  qp.granted = KP_QP_CAP_OF(granted);
  qp.inlineLimit = std::min(granted.max_inline_data, asked.max_inline_data);
  const bool fallsShort =
      granted.max_send_wr < asked.max_send_wr || granted.max_recv_wr < asked.max_recv_wr ||
      granted.max_send_sge < asked.max_send_sge || granted.max_recv_sge < asked.max_recv_sge;
  return fallsShort ? -ENOSPC : 0;
}

int handOver(kp_qp& qp, kp_cm& cm) {
  cm.qp = &qp;
  cm.qpNumber = qp.initiator ? qp.initiator->number() : qp.qp->qp_num;
  const int result = moveQp(cm, IBV_QPS_INIT);
  if (result != 0) cm.qp = nullptr;
  return result;
}

int changeMembership(decltype(ibv_attach_mcast) verb, kp_qp& qp, const kp_port_address& group) {
  const auto gid = std::bit_cast<ibv_gid>(group.gid);
  return verbResult(verb(qp.qp.get(), &gid, group.lid));
}

}  // namespace

int kp_qp_create(kp_device* device, const kp_qp_init_attr* attr, kp_qp** qp) {
  auto created = std::make_unique<kp_qp>();
  created->device = device;
  created->attr = *attr;
  if (attr->type == KP_QP_UD && attr->cm == nullptr) attr->recv_cq->tellingFlags |= IBV_WC_GRH;
  created->repeats.resize(attr->repeats);
  if (const int result = createQueues(*created)) return result;
  if (attr->cm != nullptr)
    if (const int result = handOver(*created, *attr->cm)) return result;
  *qp = created.release();
  return 0;
}

void kp_qp_destroy(kp_qp* qp) { delete qp; }

uint32_t kp_qp_number(const kp_qp* qp) { return qp->qp->qp_num; }
uintptr_t kp_qp_id(const kp_qp* qp) { return qp->qp->qp_num; }
uint32_t kp_qp_inline_limit(const kp_qp* qp) { return qp->inlineLimit; }
const kp_qp_cap* kp_qp_granted(const kp_qp* qp) { return &qp->granted; }

uint32_t kp_qp_peer(const kp_qp* qp, kp_ud_target* peer) {
  *peer = qp->peer;
  return qp->pathMtu;
}

int kp_qp_modify(kp_qp* qp, const kp_qp_attr* attr, uint32_t mask) {
  ibv_qp_attr wanted{.qp_state = static_cast<ibv_qp_state>(attr->qp_state),
                     .path_mtu = mtuOf(attr->path_mtu),
                     .ah_attr = translatePath(*qp->device, attr->ah_attr)};
  KP_COPY_QP_ATTR(wanted, *attr);
  return verbResult(ibv_modify_qp(qp->qp.get(), &wanted, static_cast<int>(mask)));
}

int kp_qp_query(kp_qp* qp, uint32_t mask, kp_qp_attr* attr) {
  ibv_qp_attr found{};
  ibv_qp_init_attr initial{};
  if (const int result = ibv_query_qp(qp->qp.get(), &found, static_cast<int>(mask), &initial))
    return verbResult(result);
  *attr = {static_cast<kp_qp_state>(found.qp_state), bytesOf(found.path_mtu), describePath(found.ah_attr)};
  attr->cap = KP_QP_CAP_OF(found.cap);
  attr->init_cap = KP_QP_CAP_OF(initial.cap);
  attr->signal_all = initial.sq_sig_all != 0;
  attr->sq_draining = found.sq_draining != 0;
  KP_COPY_QP_ATTR(*attr, found);
  return 0;
}

void kp_qp_drain(kp_qp*, uint32_t) {}

int kp_qp_attach_multicast(kp_qp* qp, const kp_port_address* group) {
  return changeMembership(ibv_attach_mcast, *qp, *group);
}

int kp_qp_detach_multicast(kp_qp* qp, const kp_port_address* group) {
  return changeMembership(ibv_detach_mcast, *qp, *group);
}
