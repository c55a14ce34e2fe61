// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A build without mlx5dv: no device is taken for an mlx5, so none offers DC.
#include <krping/dc.h>

#include "backends/rdma-core/handles.hpp"

bool krping::rdma_core::hasMlx5dv(ibv_device*) { return false; }
int krping::rdma_core::createInitiator(kp_qp&, ibv_qp_init_attr&) { return -EOPNOTSUPP; }
ibv_qp* krping::rdma_core::createWithoutScatter(ibv_pd* pd, ibv_qp_init_attr& wanted) {
  return ibv_create_qp(pd, &wanted);
}

int kp_dc_target_open(kp_cm*, const kp_extent*, uint32_t, kp_dc_address*, kp_dc_target**) {
  return -EOPNOTSUPP;
}
void kp_dc_target_close(kp_dc_target*) {}
int kp_dc_aim(kp_qp*, const kp_dc_address*) { return -EOPNOTSUPP; }
