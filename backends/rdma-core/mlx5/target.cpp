// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A DC target: one for each local address, shared by all of its clients, and gone with the last of them.
#include <krping/dc.h>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/mlx5/reserved_number.hpp"

using namespace krping::rdma_core;

namespace {

class SharedTarget {
 public:
  int create(const kp_cm& cm) {
    if (const int result = openPd(cm.id->verbs->device, device)) return result;
    cq.reset(ibv_create_cq(device.context.get(), 1, nullptr, nullptr, 0));
    if (!cq) return lastError();
    // A target must have one, though WRITEs and READs consume no receives.
    ibv_srq_init_attr depth{.attr = {.max_wr = 1, .max_sge = 1}};
    srq_.reset(ibv_create_srq(device.pd.get(), &depth));
    if (!srq_) return lastError();

    ibv_qp_init_attr_ex wanted{.send_cq = cq.get(),
                               .recv_cq = cq.get(),
                               .srq = srq_.get(),
                               .qp_type = IBV_QPT_DRIVER,
                               .comp_mask = IBV_QP_INIT_ATTR_PD,
                               .pd = device.pd.get()};
    mlx5dv_qp_init_attr kind{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
                             .dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCT, .dct_access_key = accessKey}};
    qp_.reset(mlx5dv_create_qp(device.context.get(), &wanted, &kind));
    if (!qp_) return lastError();
    if (const int result = move(cm, IBV_QPS_INIT, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT))
      return result;
    return move(cm, IBV_QPS_RTR, IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU);
  }

  uint32_t number() const { return qp_->qp_num; }  // it gets one on reaching RTR

  const uint64_t accessKey = kp_random();
  kp_device device;
  Verb<ibv_cq, ibv_destroy_cq> cq;

 private:
  int move(const kp_cm& cm, ibv_qp_state state, int mask) {
    ibv_qp_attr attributes{.qp_state = state};
    if (int forRc = 0; rdma_init_qp_attr(cm.id.get(), &attributes, &forRc) != 0) return lastError();
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    return verbResult(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | mask));
  }

  Verb<ibv_srq, ibv_destroy_srq> srq_;
  Verb<ibv_qp, ibv_destroy_qp> qp_;
};

// A target answers from one GID and in one partition, over one MTU.
int findTarget(const kp_cm& cm, std::shared_ptr<SharedTarget>& found) {
  using Place = std::tuple<const ibv_device*, uint8_t, uint8_t, uint16_t, ibv_mtu>;
  static std::mutex mutex;
  static std::map<Place, std::weak_ptr<SharedTarget>> targets;

  ibv_qp_attr path{.qp_state = IBV_QPS_RTR};
  if (int mask = 0; rdma_init_qp_attr(cm.id.get(), &path, &mask) != 0) return lastError();
  const std::lock_guard guard(mutex);
  auto& known = targets[{cm.id->verbs->device, cm.id->port_num, path.ah_attr.grh.sgid_index,
                         cm.id->route.addr.addr.ibaddr.pkey, path.path_mtu}];
  if ((found = known.lock())) return 0;
  found = std::make_shared<SharedTarget>();
  const int result = found->create(cm);
  if (result == 0) known = found;
  return result;
}

}  // namespace

struct kp_dc_target {
  std::shared_ptr<SharedTarget> shared;
  ReservedNumber number{shared->device.context.get()};
  Verb<ibv_qp, ibv_destroy_qp> placeholder;  // lends its number where none can be reserved
  krping::Handle<kp_mr, kp_mr_destroy> mr;
};

int kp_dc_target_open(kp_cm* cm, const kp_extent* extent, uint32_t access, kp_dc_address* address,
                      kp_dc_target** target) {
  std::shared_ptr<SharedTarget> shared;
  if (const int result = findTarget(*cm, shared)) return result;
  std::unique_ptr<kp_dc_target> opened(new kp_dc_target{shared});
  if (!opened->number.get()) {
    ibv_qp_init_attr least{.send_cq = shared->cq.get(),
                           .recv_cq = shared->cq.get(),
                           .cap = {.max_send_wr = 1, .max_recv_wr = 1},
                           .qp_type = IBV_QPT_RC};
    opened->placeholder.reset(ibv_create_qp(shared->device.pd.get(), &least));
    if (!opened->placeholder) return lastError();
  }
  kp_keys keys{};
  if (const int result = krping::create(opened->mr, kp_mr_register, &shared->device, extent, access, &keys))
    return result;

  cm->qpNumber = opened->placeholder ? opened->placeholder->qp_num : *opened->number.get();
  *address = {shared->accessKey, shared->number(), keys.rkey};
  *target = opened.release();
  return 0;
}

void kp_dc_target_close(kp_dc_target* target) { delete target; }
