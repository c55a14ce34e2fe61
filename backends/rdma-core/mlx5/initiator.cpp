// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A DC initiator: a send queue whose every request names its target.
#include <krping/dc.h>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/mlx5/reserved_number.hpp"

namespace krping::rdma_core {
namespace {

// mlx5 refuses any attribute that a transition has no use for, though an RC QP would need it.
int maskFor(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_INIT: return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    case IBV_QPS_RTR: return IBV_QP_STATE | IBV_QP_PATH_MTU | IBV_QP_AV;
    default:
      return IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
             IBV_QP_MAX_QP_RD_ATOMIC;
  }
}

class Mlx5Initiator final : public Initiator {
 public:
  explicit Mlx5Initiator(ibv_qp* qp)
      : qp_(qp),
        requests_(ibv_qp_to_qp_ex(qp)),
        addresses_(mlx5dv_qp_ex_from_ibv_qp_ex(requests_)),
        number_(qp->context) {}

  uint32_t number() const override { return number_.get().value_or(qp_->qp_num); }

  int aim(const kp_dc_address& target) {
    target_ = target;
    return route_ ? 0 : -ENOTCONN;
  }

  int modify(ibv_qp_attr& attributes) override {
    if (attributes.qp_state == IBV_QPS_RTR) {
      route_.reset(ibv_create_ah(qp_->pd, &attributes.ah_attr));
      if (!route_) return lastError();
    }
    return verbResult(ibv_modify_qp(qp_, &attributes, maskFor(attributes.qp_state)));
  }

  int post(std::span<const kp_send_wr> requests) override {
    if (!route_ || !target_) return -ENOTCONN;
    ibv_wr_start(requests_);
    for (const kp_send_wr& request : requests) {
      if ((request.opcode != KP_OP_WRITE && request.opcode != KP_OP_READ) || request.num_sge > 1) {
        ibv_wr_abort(requests_);
        return -EOPNOTSUPP;
      }
      build(request);
    }
    return verbResult(ibv_wr_complete(requests_));
  }

 private:
  void build(const kp_send_wr& request) {
    const kp_sge& sge = request.sge_list != nullptr ? *request.sge_list : request.sge;
    requests_->wr_id = reinterpret_cast<uintptr_t>(request.cqe);
    requests_->wr_flags = request.flags & ~KP_SEND_INLINE;
    (request.opcode == KP_OP_WRITE ? ibv_wr_rdma_write : ibv_wr_rdma_read)(requests_, request.rkey,
                                                                           request.remote_addr);
    mlx5dv_wr_set_dc_addr(addresses_, route_.get(), target_->number, target_->access_key);
    if ((request.flags & KP_SEND_INLINE) != 0)
      ibv_wr_set_inline_data(requests_, reinterpret_cast<void*>(sge.addr), sge.length);
    else  // the library leaves out one of no bytes
      ibv_wr_set_sge(requests_, sge.lkey, sge.addr, sge.length);
  }

  ibv_qp* qp_;
  ibv_qp_ex* requests_;
  mlx5dv_qp_ex* addresses_;
  ReservedNumber number_;
  Verb<ibv_ah, ibv_destroy_ah> route_;
  std::optional<kp_dc_address> target_;
};

}  // namespace

int createInitiator(kp_qp& qp, ibv_qp_init_attr& wanted) {
  ibv_qp_init_attr_ex extended = extend(qp.device->pd.get(), wanted);
  extended.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  extended.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
  mlx5dv_qp_init_attr kind{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
                           .dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCI}};
  qp.qp.reset(mlx5dv_create_qp(qp.device->context.get(), &extended, &kind));
  if (!qp.qp) return lastError();
  wanted.cap = extended.cap;
  qp.initiator = std::make_unique<Mlx5Initiator>(qp.qp.get());
  return 0;
}

}  // namespace krping::rdma_core

int kp_dc_aim(kp_qp* initiator, const kp_dc_address* address) {
  return static_cast<krping::rdma_core::Mlx5Initiator&>(*initiator->initiator).aim(*address);
}
