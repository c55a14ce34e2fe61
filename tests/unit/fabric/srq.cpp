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
  if (srq != nullptr && queue.size() < srq->limit) {
    srq->limit = 0;
    srq->events |= 1U << KP_EVENT_SRQ_LIMIT_REACHED;
    srq->device->events |= 1U << KP_EVENT_SRQ_LIMIT_REACHED;
  }
  return oldest;
}

int kp_srq_create(kp_device* device, uint32_t depth, kp_srq** srq) {
  const Call call(Call::kMaySleep);
  if (fabric.habits.srqsOnlyForUserSpace) return -EOPNOTSUPP;
  if (call.fails()) return call.error(ENOMEM);
  if (depth == 0 || depth > fabric.device.max_srq_wr) return -EINVAL;
  *srq = new kp_srq{device, depth};
  ++device->dependants;
  return 0;
}

void kp_srq_destroy(kp_srq* srq) {
  const Call call(Call::kMaySleep);
  call.require(srq->dependants == 0, "a QP still uses it");
  --srq->device->dependants;
  delete srq;
}

int kp_srq_arm(kp_srq* srq, uint32_t limit) {
  const Call call(Call::kMaySleep);
  if (call.fails()) return call.error(ENOMEM);
  if (limit > srq->depth) return -EINVAL;
  srq->limit = limit;
  return 0;
}

uint32_t kp_srq_events(const kp_srq* srq) {
  const Call call(Call::kAtomic);
  return srq->events;
}
