// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// QPs, and their states.
#include <algorithm>

#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

// What a step takes besides the state, no more and no less: for RC, UC and UD.
struct Transition {
  kp_qp_state from;
  kp_qp_state to;
  u32 masks[3];
};

constexpr u32 kToInit = KP_QP_PKEY_INDEX | KP_QP_PORT;
constexpr u32 kToRtr = KP_QP_AV | KP_QP_PATH_MTU | KP_QP_DEST_QPN | KP_QP_RQ_PSN;
constexpr Transition kTransitions[] = {
    {KP_QPS_RESET,
     KP_QPS_INIT,
     {kToInit | KP_QP_ACCESS_FLAGS, kToInit | KP_QP_ACCESS_FLAGS, kToInit | KP_QP_QKEY}},
    {KP_QPS_INIT, KP_QPS_RTR, {kToRtr | KP_QP_MAX_DEST_RD_ATOMIC | KP_QP_MIN_RNR_TIMER, kToRtr, 0}},
    {KP_QPS_RTR,
     KP_QPS_RTS,
     {KP_QP_SQ_PSN | KP_QP_TIMEOUT | KP_QP_RETRY_CNT | KP_QP_RNR_RETRY | KP_QP_MAX_QP_RD_ATOMIC, KP_QP_SQ_PSN,
      KP_QP_SQ_PSN}},
};

void takeAttributes(kp_qp_attr& set, const kp_qp_attr& given, u32 mask) {
  const auto take = [&](kp_qp_attr_mask bit, auto field) {
    if ((mask & bit) != 0) set.*field = given.*field;
  };
  take(KP_QP_ACCESS_FLAGS, &kp_qp_attr::qp_access_flags);
  take(KP_QP_PKEY_INDEX, &kp_qp_attr::pkey_index);
  take(KP_QP_QKEY, &kp_qp_attr::qkey);
  take(KP_QP_AV, &kp_qp_attr::ah_attr);
  take(KP_QP_PATH_MTU, &kp_qp_attr::path_mtu);
  take(KP_QP_TIMEOUT, &kp_qp_attr::timeout);
  take(KP_QP_RETRY_CNT, &kp_qp_attr::retry_cnt);
  take(KP_QP_RNR_RETRY, &kp_qp_attr::rnr_retry);
  take(KP_QP_RQ_PSN, &kp_qp_attr::rq_psn);
  take(KP_QP_MAX_QP_RD_ATOMIC, &kp_qp_attr::max_rd_atomic);
  take(KP_QP_MIN_RNR_TIMER, &kp_qp_attr::min_rnr_timer);
  take(KP_QP_SQ_PSN, &kp_qp_attr::sq_psn);
  take(KP_QP_MAX_DEST_RD_ATOMIC, &kp_qp_attr::max_dest_rd_atomic);
  take(KP_QP_DEST_QPN, &kp_qp_attr::dest_qp_num);
}

bool hasTransport(kp_qp_type type) {
  if (type == KP_QP_RC) return true;
  return !fabric.iwarp() &&
         (type == KP_QP_UC ? !fabric.habits.lacksUc : type == KP_QP_UD && !fabric.habits.lacksUd);
}

}  // namespace

namespace krping::fake {

void flush(kp_qp& qp) {
  if (fabric.faults.neverFlush) return;
  for (const Request& request : std::exchange(qp.requests, {}))
    complete(qp, {.cqe = request.wr.cqe, .status = KP_WC_WR_FLUSH_ERR},
             1 + std::exchange(qp.unreportedSlots, 0));
  for (const Receive& receive : std::exchange(qp.receives, {}))
    complete(qp, {.cqe = receive.cqe, .status = KP_WC_WR_FLUSH_ERR}, 0);
}

void raiseEvent(kp_qp& qp, kp_event event) {
  qp.events |= 1U << event;
  qp.device->events |= 1U << event;
}

void enterError(kp_qp& qp) {
  if (std::exchange(qp.state, KP_QPS_ERR) == KP_QPS_RTS && fabric.iwarp()) closeStream(qp.cm);
  flush(qp);
}

}  // namespace krping::fake

int kp_qp_create(kp_device* device, const kp_qp_init_attr* attr, kp_qp** qp) {
  const Call call(Call::kMaySleep);
  const kp_device_info& limits = fabric.device;
  kp_cm* cm = attr->cm;
  call.require(cm == nullptr || (cm->hasDevice && cm->qp == 0),
               "the identifier has no device, or a QP already");
  call.require(attr->srq == nullptr || attr->srq->device == device, "the SRQ is another PD's");
  call.require(attr->send_cq->device == device && attr->recv_cq->device == device,
               "a CQ is another device's");
  if (call.fails()) return call.error(ENOMEM);
  if (!hasTransport(attr->type)) return -EOPNOTSUPP;
  if (cm != nullptr && !fabric.iwarp() && cm->state == kp_cm::kRequested && kp_cm::find(cm->peer) == nullptr)
    return -ENOTCONN;
  if (attr->send_depth > limits.max_qp_wr || attr->recv_depth > limits.max_qp_wr ||
      attr->max_send_sge > limits.max_send_sge || attr->max_recv_sge > limits.max_recv_sge)
    return -EINVAL;
  if (attr->max_inline > fabric.maxInline && !fabric.habits.grantsLessInline) return -EINVAL;
  auto* created = *qp = new kp_qp;
  created->device = device;
  created->attr = *attr;
  created->attr.max_inline = std::min(attr->max_inline, fabric.maxInline);
  if (cm != nullptr) {
    created->state = KP_QPS_INIT;
    created->cm = cm->number;
    cm->qp = created->number;
  }
  for (long* dependants : {&device->dependants, &attr->send_cq->dependants, &attr->recv_cq->dependants})
    ++*dependants;
  if (attr->srq != nullptr) ++attr->srq->dependants;
  ringDoorbell(*created);
  return 0;
}

void kp_qp_destroy(kp_qp* qp) {
  const Call call(Call::kMaySleep);
  call.require(kp_cm::find(qp->cm) == nullptr, "its identifier is still there");
  call.require(qp->groups == 0, "it is still attached to a group");
  for (long* dependants :
       {&qp->device->dependants, &qp->attr.send_cq->dependants, &qp->attr.recv_cq->dependants})
    --*dependants;
  if (qp->attr.srq != nullptr) --qp->attr.srq->dependants;
  delete qp;
}

uint32_t kp_qp_number(const kp_qp* qp) { return qp->number; }
uintptr_t kp_qp_id(const kp_qp* qp) { return qp->number; }
uint32_t kp_qp_inline_limit(const kp_qp* qp) { return qp->attr.max_inline; }

uint32_t kp_qp_events(const kp_qp* qp) {
  const Call call(Call::kAtomic);
  return qp->events;
}

int kp_qp_modify(kp_qp* qp, const kp_qp_attr* attr, uint32_t mask) {
  const Call call(Call::kMaySleep);
  ringDoorbell(*qp);
  if (mask == KP_QP_STATE && attr->qp_state == KP_QPS_ERR) return enterError(*qp), 0;
  call.require(qp->cm == 0 && !fabric.iwarp(), "it is rdma_cm's to move");
  if (call.fails()) return call.error(ENOMEM);
  const auto matches = [&](const Transition& step) {
    return step.from == qp->state && step.to == attr->qp_state &&
           mask == (KP_QP_STATE | step.masks[qp->attr.type]);
  };
  if (std::ranges::none_of(kTransitions, matches) || attr->path_mtu > fabric.device.mtu ||
      attr->max_rd_atomic > fabric.device.max_initiator_depth ||
      attr->max_dest_rd_atomic > fabric.device.max_responder_resources)
    return -EINVAL;
  takeAttributes(qp->set, *attr, mask);
  qp->state = attr->qp_state;
  return 0;
}

int kp_qp_query(kp_qp* qp, uint32_t mask, kp_qp_attr* attr) {
  const Call call(Call::kMaySleep);
  *attr = {.qp_state = qp->state};
  takeAttributes(*attr, qp->set, mask & ~KP_QP_AV);
  return 0;
}

int kp_qp_attach_multicast(kp_qp* qp, const kp_port_address* group) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  if (fabric.device.max_multicast_groups == 0) return -EOPNOTSUPP;
  if (qp->attr.type != KP_QP_UD || group->gid[0] != 0xff) return -EINVAL;
  ++qp->groups;
  return 0;
}

int kp_qp_detach_multicast(kp_qp* qp, const kp_port_address*) {
  const Call call(Call::kMaySleep);
  if (qp->groups == 0) return -EINVAL;
  --qp->groups;
  return 0;
}
