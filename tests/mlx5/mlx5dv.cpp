// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// DC queue pairs, and the order in which mlx5dv_wr_post(3) has their requests built.
#include "tests/mlx5/double.hpp"

using namespace krping::mlx5;

namespace {

auto& reserved = *new std::map<uint32_t, Counted>;

Qp& qpOf(ibv_qp_ex* qp) { return *static_cast<Qp*>(qp); }

// A setter belongs to the builder before it. Without either, value() and back() end the test.
Qp::DcRequest& lastRequest(Qp& qp) { return qp.batch.value().at(qp.batch->size() - 1); }

template <ibv_wr_opcode opcode, uint64_t operation>
void build(ibv_qp_ex* extended, uint32_t rkey, uint64_t address) {
  const Locked locked;
  Qp& qp = qpOf(extended);
  if ((qp.operations & operation) == 0) refuse("an operation that send_ops_flags did not ask for");
  qp.batch.value().push_back({{qp.wr_id, qp.wr_flags, opcode, rkey, address}});
}

void setAddress(mlx5dv_qp_ex* extended, ibv_ah* route, uint32_t number, uint64_t key) {
  const Locked locked;
  Qp& qp = *static_cast<Qp*>(extended);
  if (route->pd != qp.qp_base.pd) refuse("an address handle of another protection domain");
  lastRequest(qp).target = {number, key};
}

void setSge(ibv_qp_ex* extended, uint32_t lkey, uint64_t address, uint32_t length) {
  lastRequest(qpOf(extended)).local = {address, length, lkey};
}

void setInline(ibv_qp_ex* extended, void* data, size_t length) {
  setSge(extended, 0, reinterpret_cast<uintptr_t>(data), length);
  lastRequest(qpOf(extended)).flags |= IBV_SEND_INLINE;
}

void start(ibv_qp_ex* extended) {
  const Locked locked;
  if (qpOf(extended).batch) refuse("ibv_wr_start inside a batch");
  qpOf(extended).batch.emplace();
}

// A target ignores a request that has the wrong key.
int ringDoorbell(ibv_qp_ex* extended) {
  const Locked locked;
  Qp& qp = qpOf(extended);
  const std::vector<Qp::DcRequest> batch = std::move(qp.batch.value());
  qp.batch.reset();
  if (qp.qp_base.state < IBV_QPS_RTS) return refuse("a DC request before RTS");
  for (const Qp::DcRequest& request : batch) {
    if (!request.target || !request.local) return refuse("a DC request without its address or its data");
    const auto found = Qp::numbered.find(request.target->first);
    const bool opens = found != Qp::numbered.end() && found->second->kind == Qp::kDct &&
                       found->second->accessKey == request.target->second;
    execute(qp, opens ? found->second : nullptr, request);
    ++adapter.dcRequests;
  }
  return 0;
}

const char* faultOf(const ibv_qp_init_attr_ex& wanted, const mlx5dv_qp_init_attr& own) {
  if (wanted.qp_type != IBV_QPT_DRIVER || own.comp_mask != MLX5DV_QP_INIT_ATTR_MASK_DC)
    return "not a DC queue pair";
  if (own.dc_init_attr.dc_type == MLX5DV_DCTYPE_DCT) {
    if (wanted.comp_mask != IBV_QP_INIT_ATTR_PD) return "a target takes a domain and nothing more";
    return wanted.srq == nullptr || wanted.recv_cq == nullptr ? "a target needs an SRQ and a CQ" : nullptr;
  }
  if (wanted.comp_mask != (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
    return "an initiator needs send_ops_flags";
  return wanted.cap.max_recv_wr != 0 || wanted.cap.max_recv_sge != 0 ? "an initiator receives nothing"
                                                                     : nullptr;
}

}  // namespace

bool mlx5dv_is_supported(ibv_device*) {
  const Locked locked;
  return adapter.driverId == RDMA_DRIVER_MLX5;
}

ibv_qp* mlx5dv_create_qp(ibv_context* context, ibv_qp_init_attr_ex* wanted, mlx5dv_qp_init_attr* own) {
  const Locked locked;
  if (adapter.driverId != RDMA_DRIVER_MLX5) return refuse("mlx5dv on another driver"), nullptr;
  if (wanted->qp_type == IBV_QPT_RC && wanted->comp_mask == IBV_QP_INIT_ATTR_PD &&
      own->comp_mask == MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS)
    return addQp(*wanted,
                 new Qp{.kind = Qp::kRc,
                        .scatters = (own->create_flags & MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE) == 0});
  if (const char* fault = faultOf(*wanted, *own)) return refuse(fault), nullptr;
  if (wanted->pd->context != context) return refuse("a domain of another context"), nullptr;
  if (!adapter.hasDc) return errno = EOPNOTSUPP, nullptr;
  auto* qp = new Qp{.kind = own->dc_init_attr.dc_type == MLX5DV_DCTYPE_DCT ? Qp::kDct : Qp::kDci,
                    .accessKey = own->dc_init_attr.dct_access_key,
                    .operations = wanted->send_ops_flags};
  qp->wr_start = start;
  qp->wr_rdma_write = build<IBV_WR_RDMA_WRITE, IBV_QP_EX_WITH_RDMA_WRITE>;
  qp->wr_rdma_read = build<IBV_WR_RDMA_READ, IBV_QP_EX_WITH_RDMA_READ>;
  qp->wr_set_dc_addr = setAddress;
  qp->wr_set_sge = setSge;
  qp->wr_set_inline_data = setInline;
  qp->wr_complete = ringDoorbell;
  return addQp(*wanted, qp);
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) { return Qp::from(qp)->operations != 0 ? Qp::from(qp) : nullptr; }
mlx5dv_qp_ex* mlx5dv_qp_ex_from_ibv_qp_ex(ibv_qp_ex* qp) { return &qpOf(qp); }

int mlx5dv_reserved_qpn_alloc(ibv_context*, uint32_t* number) {
  const Locked locked;
  if (!adapter.reservesNumbers) return EOPNOTSUPP;
  reserved.emplace(*number = freshNumber(), "reserved number");
  adapter.reservedNumbers.insert(*number);
  return 0;
}

int mlx5dv_reserved_qpn_dealloc(ibv_context*, uint32_t number) {
  const Locked locked;
  return reserved.erase(number) == 1 ? 0 : refuse("a number is given back that was not reserved");
}
