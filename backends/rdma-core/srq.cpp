// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// SRQs.
#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

int kp_srq_create(kp_device* device, uint32_t depth, kp_srq** srq) {
  auto created = std::make_unique<kp_srq>();
  ibv_srq_init_attr wanted{static_cast<Events*>(created.get()), {.max_wr = depth, .max_sge = 1}};
  if (const int result = createWith(created->srq, [&] { return ibv_create_srq(device->pd.get(), &wanted); }))
    return result;
  *srq = created.release();
  return 0;
}

void kp_srq_destroy(kp_srq* srq) { delete srq; }

int kp_srq_arm(kp_srq* srq, uint32_t limit) {
  ibv_srq_attr wanted{.srq_limit = limit};
  return verbResult(ibv_modify_srq(srq->srq.get(), &wanted, IBV_SRQ_LIMIT));
}
