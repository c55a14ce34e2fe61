// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// QPs, and their states.
#include <algorithm>

#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

namespace {

// What a step needs besides the state, and what else it may have: for RC, UC and UD.
struct Transition {
  kp_qp_state from;
  kp_qp_state to;
  u32 masks[3];
  u32 options[3];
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
    {KP_QPS_INIT, KP_QPS_INIT},
    {KP_QPS_RTS, KP_QPS_RTS, {}, {KP_QP_ACCESS_FLAGS | KP_QP_MIN_RNR_TIMER, KP_QP_ACCESS_FLAGS, KP_QP_QKEY}},
    {KP_QPS_RTS, KP_QPS_SQD, {}, {KP_QP_EN_SQD_ASYNC_NOTIFY}},
    {KP_QPS_SQD, KP_QPS_SQD, {}, {KP_QP_MAX_QP_RD_ATOMIC | KP_QP_MAX_DEST_RD_ATOMIC | KP_QP_TIMEOUT}},
    {KP_QPS_SQD, KP_QPS_RTS},
    {KP_QPS_SQE, KP_QPS_RTS},
};

void takeAttributes(kp_qp_attr& set, const kp_qp_attr& given, u32 mask) {
  const auto take = [&](kp_qp_attr_mask bit, auto field) {
    if ((mask & bit) != 0) set.*field = given.*field;
  };
  take(KP_QP_ACCESS_FLAGS, &kp_qp_attr::qp_access_flags);
  take(KP_QP_PKEY_INDEX, &kp_qp_attr::pkey_index);
  take(KP_QP_PORT, &kp_qp_attr::port_num);
  take(KP_QP_EN_SQD_ASYNC_NOTIFY, &kp_qp_attr::en_sqd_async_notify);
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

bool withinLimits(const kp_device_info& limits, const kp_qp_attr& set, u32 mask) {
  return ((mask & KP_QP_PORT) == 0 || set.port_num == limits.port) &&
         ((mask & KP_QP_PATH_MTU) == 0 || (set.path_mtu >= 256 && set.path_mtu <= limits.mtu)) &&
         set.pkey_index < fabric.port.pkey_tbl_len && set.timeout < 32 &&
         set.max_rd_atomic <= limits.max_initiator_depth &&
         set.max_dest_rd_atomic <= limits.max_responder_resources;
}

// As on hardware, its completions are taken out of the CQs.
void reset(kp_qp& qp) {
  for (kp_cq* cq : {qp.attr.send_cq, qp.attr.recv_cq})
    std::erase_if(cq->completions, [&](const Completion& completion) { return completion.qp == qp.number; });
  qp.requests.clear();
  qp.receives.clear();
  qp.atomicResults.clear();
  qp.set = {};
  qp.state = KP_QPS_RESET;
  qp.started = qp.posted;
  qp.readsInFlight = qp.sendSlotsHeld = qp.receiveSlotsHeld = qp.unreportedSlots = 0;
  qp.halted = qp.working = qp.draining = false;
  ++qp.life;
}

bool hasTransport(kp_qp_type type) {
  if (type == KP_QP_RC) return true;
  return !fabric.iwarp() &&
         (type == KP_QP_UC ? !fabric.habits.lacksUc : type == KP_QP_UD && !fabric.habits.lacksUd);
}

}  // namespace

namespace krping::fake {

void flushSends(kp_qp& qp) {
  qp.started = qp.posted;
  for (const Request& request : std::exchange(qp.requests, {}))
    complete(qp, {.cqe = request.wr.cqe, .status = KP_WC_WR_FLUSH_ERR},
             1 + std::exchange(qp.unreportedSlots, 0));
}

void flush(kp_qp& qp) {
  if (fabric.faults.neverFlush) return;
  flushSends(qp);
  for (const Receive& receive : std::exchange(qp.receives, {}))
    complete(qp, {.cqe = receive.cqe, .status = KP_WC_WR_FLUSH_ERR}, 0);
}

void raiseEvent(kp_qp& qp, kp_event event) {
  qp.events |= 1U << event;
  qp.device->events |= 1U << event;
}

// A message that has been refused for want of a receive has begun.
void noteIfDrained(kp_qp& qp) {
  const bool busy = !qp.requests.empty() &&
                    (qp.requests.front().sequence < qp.started || qp.requests.front().rnrRetries != 0);
  if (!busy && std::exchange(qp.draining, false) && qp.set.en_sqd_async_notify != 0)
    raiseEvent(qp, KP_EVENT_SQ_DRAINED);
}

void enterError(kp_qp& qp) {
  if (qp.state != KP_QPS_ERR && qp.attr.srq != nullptr) raiseEvent(qp, KP_EVENT_QP_LAST_WQE_REACHED);
  if (std::exchange(qp.state, KP_QPS_ERR) == KP_QPS_RTS && fabric.iwarp()) closeStream(qp.cm);
  flush(qp);
}

}  // namespace krping::fake

int kp_qp_create(kp_device* device, const kp_qp_init_attr* attr, kp_qp** qp) {
  const Call call(Call::kMaySleep);
  const kp_device_info& limits = device->info();
  kp_cm* cm = attr->cm;
  call.require(cm == nullptr || (cm->hasDevice && cm->qp == 0),
               "the identifier has no device, or a QP already");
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
  fabric.createdQps.push_back(*attr);
  created->attr.max_inline = std::min(attr->max_inline, fabric.maxInline);
  created->granted = {attr->send_depth, attr->recv_depth, attr->max_send_sge, attr->max_recv_sge,
                      created->attr.max_inline};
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
  call.require(qp->groups.empty(), "it is still attached to a group");
  for (long* dependants :
       {&qp->device->dependants, &qp->attr.send_cq->dependants, &qp->attr.recv_cq->dependants})
    --*dependants;
  if (qp->attr.srq != nullptr) --qp->attr.srq->dependants;
  delete qp;
}

uint32_t kp_qp_number(const kp_qp* qp) { return qp->number; }
uintptr_t kp_qp_id(const kp_qp* qp) { return qp->number; }
uint32_t kp_qp_inline_limit(const kp_qp* qp) { return qp->attr.max_inline; }
const kp_qp_cap* kp_qp_granted(const kp_qp* qp) { return &qp->granted; }

uint32_t kp_qp_peer(const kp_qp* qp, kp_ud_target* peer) {
  const Call call(Call::kMaySleep);
  call.require(qp->peersAh.has_value(), "it is no UD QP that rdma_cm has connected");
  *peer = {const_cast<kp_ah*>(&*qp->peersAh), qp->set.dest_qp_num, qp->attr.qkey};
  return qp->set.path_mtu;
}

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
  const kp_qp_state to = (mask & KP_QP_STATE) != 0 ? attr->qp_state : qp->state;
  if (mask == KP_QP_STATE && to == KP_QPS_RESET) return reset(*qp), 0;
  const auto matches = [&](const Transition& step) {
    return step.from == qp->state && step.to == to &&
           (mask & ~KP_QP_STATE & ~step.options[qp->attr.type]) == step.masks[qp->attr.type];
  };
  kp_qp_attr set = qp->set;
  takeAttributes(set, *attr, mask);
  if (std::ranges::none_of(kTransitions, matches) || !withinLimits(qp->device->info(), set, mask))
    return -EINVAL;
  qp->set = set;
  qp->state = to;
  qp->draining = to == KP_QPS_SQD;
  noteIfDrained(*qp);
  startWorking(*qp);
  return 0;
}

int kp_qp_query(kp_qp* qp, uint32_t mask, kp_qp_attr* attr) {
  const Call call(Call::kMaySleep);
  *attr = {.qp_state = qp->state,
           .cap = qp->granted,
           .init_cap = qp->granted,
           .signal_all = qp->attr.signal_all,
           .sq_draining = qp->draining};
  takeAttributes(*attr, qp->set, mask);
  return 0;
}

void kp_qp_drain(kp_qp* qp, uint32_t) {
  const Call call(Call::kMaySleep);
  call.require(qp->attr.send_cq->attr.mode < KP_CQ_DIRECT, "the CQ is polled");
  enterError(*qp);
  const u32 number = qp->number;
  while (fabric.faults.drainHangs || qp->sendSlotsHeld != qp->unreportedSlots || qp->receiveSlotsHeld != 0) {
    sleepFor(fabric.faults.drainHangs ? 100 * kMillisecond : kMillisecond);
    if (kp_qp::find(number) == nullptr) return violation("a QP was destroyed under its drain");
  }
  sleepFor(kMillisecond);  // for the last callback
  happensAfter(qp->attr.send_cq);
}

int kp_qp_attach_multicast(kp_qp* qp, const kp_port_address* group) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  if (qp->device->info().max_multicast_groups == 0) return -EOPNOTSUPP;
  if (qp->attr.type != KP_QP_UD || (group->gid[0] != 0xff && group->gid[12] != 239)) return -EINVAL;
  call.require(!isMember(*qp, *group), "it is attached already");
  qp->groups.push_back(*group);
  return 0;
}

int kp_qp_detach_multicast(kp_qp* qp, const kp_port_address* group) {
  const Call call(Call::kMaySleep);
  const auto same = [&](const kp_port_address& own) { return std::ranges::equal(own.gid, group->gid); };
  return std::erase_if(qp->groups, same) != 0 ? 0 : -EINVAL;
}
