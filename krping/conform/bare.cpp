// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/bare.hpp"

namespace krping::conform {
namespace {

void ignoreCompletion(void* /*context*/, const kp_wc* /*wc*/) {}

}  // namespace

Status createIdleCq(const Device& device, Cq& cq) {
  return cq.create(device, {.entries = 4, .mode = KP_CQ_DIRECT, .on_completion = ignoreCompletion});
}

int createBareQp(const Device& device, const Cq& cq, kp_qp_type type, const kp_qp_cap& cap, BareQp& qp) {
  const kp_qp_init_attr attr{.type = type,
                             .send_cq = cq.get(),
                             .recv_cq = cq.get(),
                             .send_depth = cap.max_send_wr,
                             .recv_depth = cap.max_recv_wr,
                             .max_send_sge = cap.max_send_sge,
                             .max_recv_sge = cap.max_recv_sge,
                             .max_inline = cap.max_inline_data};
  return create(qp, kp_qp_create, device.get(), &attr);
}

int tryQp(const Device& device, const Cq& cq, const kp_qp_cap& cap) {
  BareQp qp;
  return createBareQp(device, cq, KP_QP_RC, cap, qp);
}

int tryCq(const Device& device, u32 entries, kp_cq_mode mode) {
  const kp_cq_attr attr{.entries = entries, .mode = mode, .on_completion = ignoreCompletion};
  Handle<kp_cq, kp_cq_destroy> cq;
  return create(cq, kp_cq_create, device.get(), &attr);
}

int trySrq(const Device& device, u32 depth, u32 sges) {
  kp_srq_attr attr{depth, sges};
  Handle<kp_srq, kp_srq_destroy> srq;
  const int result = create(srq, kp_srq_create, device.get(), &attr);
  return result == 0 && (attr.max_wr < depth || attr.max_sge < sges) ? -ENOSPC : result;
}

int tryMr(const Device& device, u32 pages, decltype(kp_mr_allocate) allocate) {
  Handle<kp_mr, kp_mr_destroy> mr;
  kp_keys keys{};
  return create(mr, allocate, device.get(), pages, &keys);
}

}  // namespace krping::conform
