// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// SRQs.
#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_SRQ_MAX_WR} == IBV_SRQ_MAX_WR && int{KP_SRQ_LIMIT} == IBV_SRQ_LIMIT);

int kp_srq_create(kp_device* device, kp_srq_attr* attr, kp_srq** srq) {
  auto created = std::make_unique<kp_srq>();
  ibv_srq_init_attr wanted{static_cast<Events*>(created.get()), {attr->max_wr, attr->max_sge}};
  if (const int result = createWith(created->srq, [&] { return ibv_create_srq(device->pd.get(), &wanted); }))
    return result;
  *attr = {wanted.attr.max_wr, wanted.attr.max_sge};
  *srq = created.release();
  return 0;
}

void kp_srq_destroy(kp_srq* srq) { delete srq; }

int kp_srq_modify(kp_srq* srq, const kp_srq_attr* attr, uint32_t mask) {
  ibv_srq_attr wanted{.max_wr = attr->max_wr, .srq_limit = attr->srq_limit};
  return verbResult(ibv_modify_srq(srq->srq.get(), &wanted, static_cast<int>(mask)));
}

int kp_srq_query(kp_srq* srq, kp_srq_attr* attr) {
  ibv_srq_attr found{};
  if (const int result = ibv_query_srq(srq->srq.get(), &found)) return verbResult(result);
  *attr = {found.max_wr, found.max_sge, found.srq_limit};
  return 0;
}
