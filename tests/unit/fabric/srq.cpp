// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// SRQs.
#include "tests/unit/fabric/objects.hpp"

using namespace krping;
using namespace krping::fake;

bool krping::fake::hasReceive(const kp_qp& qp) {
  return !(qp.attr.srq != nullptr ? qp.attr.srq->receives : qp.receives).empty();
}

Receive krping::fake::takeReceive(kp_qp& qp) {
  kp_srq* srq = qp.attr.srq;
  std::deque<Receive>& queue = srq != nullptr ? srq->receives : qp.receives;
  Receive oldest = std::move(queue.front());
  queue.pop_front();
  if (srq != nullptr && queue.size() < srq->attr.srq_limit) {
    srq->attr.srq_limit = 0;
    ++srq->limitsReached;
    srq->events |= 1U << KP_EVENT_SRQ_LIMIT_REACHED;
    srq->device->events |= 1U << KP_EVENT_SRQ_LIMIT_REACHED;
  }
  return oldest;
}

int kp_srq_create(kp_device* device, kp_srq_attr* attr, kp_srq** srq) {
  const Call call(Call::kMaySleep);
  if (fabric.habits.srqsOnlyForUserSpace) return -EOPNOTSUPP;
  if (call.fails()) return call.error(ENOMEM);
  if (attr->max_wr == 0 || attr->max_wr > device->info().max_srq_wr ||
      std::cmp_greater(attr->max_sge, fabric.deviceAttr.max_srq_sge))
    return -EINVAL;
  *srq = new kp_srq{device, *attr};
  ++device->dependants;
  return 0;
}

void kp_srq_destroy(kp_srq* srq) {
  const Call call(Call::kMaySleep);
  call.require(srq->dependants == 0, "a QP still uses it");
  --srq->device->dependants;
  delete srq;
}

int kp_srq_modify(kp_srq* srq, const kp_srq_attr* attr, uint32_t mask) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  kp_srq_attr next = srq->attr;
  if ((mask & KP_SRQ_MAX_WR) != 0) next.max_wr = attr->max_wr;
  if ((mask & KP_SRQ_LIMIT) != 0) next.srq_limit = attr->srq_limit;
  if (next.max_wr > srq->device->info().max_srq_wr || next.max_wr < srq->receives.size() ||
      next.srq_limit > next.max_wr)
    return -EINVAL;
  srq->attr = next;
  return 0;
}

int kp_srq_query(kp_srq* srq, kp_srq_attr* attr) {
  const Call call(Call::kMaySleep);
  *attr = srq->attr;
  return 0;
}

uint32_t kp_srq_limits_reached(const kp_srq* srq) {
  const Call call(Call::kAtomic);
  return srq->limitsReached;
}

uint32_t kp_srq_events(const kp_srq* srq) {
  const Call call(Call::kAtomic);
  return srq->events;
}
