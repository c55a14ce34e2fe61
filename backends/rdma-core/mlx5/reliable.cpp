// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A reliable QP whose every byte is placed by the adapter.
#include <infiniband/mlx5dv.h>

#include "backends/rdma-core/handles.hpp"

bool krping::rdma_core::hasMlx5dv(ibv_device* device) { return mlx5dv_is_supported(device); }

ibv_qp_init_attr_ex krping::rdma_core::extend(ibv_pd* pd, const ibv_qp_init_attr& wanted) {
  return {.qp_context = wanted.qp_context,
          .send_cq = wanted.send_cq,
          .recv_cq = wanted.recv_cq,
          .srq = wanted.srq,
          .cap = wanted.cap,
          .qp_type = wanted.qp_type,
          .sq_sig_all = wanted.sq_sig_all,
          .comp_mask = IBV_QP_INIT_ATTR_PD,
          .pd = pd};
}

ibv_qp* krping::rdma_core::createWithoutScatter(ibv_pd* pd, ibv_qp_init_attr& wanted) {
  ibv_qp_init_attr_ex extended = extend(pd, wanted);
  mlx5dv_qp_init_attr own{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                          .create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE};
  ibv_qp* qp = mlx5dv_create_qp(pd->context, &extended, &own);
  wanted.cap = extended.cap;
  return qp;
}
