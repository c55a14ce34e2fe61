// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// qp.h: making and destroying queues.
#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

namespace {

int findThread(kp_device& device, uint32_t vector, CompletionThread** found) {
  const std::lock_guard guard(device.mutex);
  if (!device.threads.contains(vector)) {
    auto thread = std::make_unique<CompletionThread>();
    if (const int result = thread->start(device.context.get())) return result;
    device.threads[vector] = std::move(thread);
  }
  *found = device.threads[vector].get();
  return 0;
}

int createCq(kp_device& device, kp_qp& qp) {
  const kp_qp_attr& attr = qp.attr;
  if (attr.cq_mode != KP_CQ_DIRECT)
    if (const int result = findThread(device, attr.completion_vector, &qp.thread)) return result;
  ibv_cq_init_attr_ex wanted{.cqe = attr.send_depth + attr.recv_depth,
                             .cq_context = &qp,
                             .channel = qp.thread != nullptr ? qp.thread->channel() : nullptr,
                             .comp_vector = attr.completion_vector,
                             .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM |
                                         IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  const auto create = [&] {
    if (!attr.timestamps)  // not every provider has the extended call
      return ibv_create_cq(device.context.get(), static_cast<int>(wanted.cqe), &qp, wanted.channel,
                           static_cast<int>(wanted.comp_vector));
    qp.stampedCq = ibv_create_cq_ex(device.context.get(), &wanted);
    return ibv_cq_ex_to_cq(qp.stampedCq);
  };
  if (const int result = createWith(qp.cq, create)) return result;
  return qp.thread != nullptr ? qp.thread->watch(qp) : 0;
}

int createReliable(kp_device& device, kp_cm& cm, kp_qp& qp, ibv_qp_cap& sizes) {
  const kp_qp_attr& attr = qp.attr;
  ibv_qp_init_attr wanted{.qp_context = &qp,
                          .send_cq = qp.cq.get(),
                          .recv_cq = qp.cq.get(),
                          .srq = attr.srq != nullptr ? attr.srq->srq.get() : nullptr,
                          .cap = sizes,
                          .qp_type = IBV_QPT_RC,
                          .sq_sig_all = attr.signal_all};
  const auto create = [&] {
    return attr.checks_buffers && hasMlx5dv(device.context->device)
               ? createWithoutScatter(device.pd.get(), wanted)
               : ibv_create_qp(device.pd.get(), &wanted);
  };
  if (const int result = createWith(qp.qp, create)) return result;
  sizes = wanted.cap;
  cm.qpNumber = qp.qp->qp_num;
  return 0;
}

int createQueuePair(kp_device& device, kp_cm& cm, kp_qp& qp) {
  const kp_qp_attr& attr = qp.attr;
  const bool receives = attr.srq == nullptr && !attr.dc_initiator;
  const ibv_qp_cap asked{.max_send_wr = attr.send_depth,
                         .max_recv_wr = receives ? attr.recv_depth : 0,
                         .max_send_sge = attr.max_send_sge,
                         .max_recv_sge = receives ? attr.max_recv_sge : 0,
                         .max_inline_data = attr.max_inline};
  ibv_qp_cap granted = asked;
  if (const int result = (attr.dc_initiator ? createInitiator : createReliable)(device, cm, qp, granted))
    return result;
  qp.inlineLimit = std::min(granted.max_inline_data, asked.max_inline_data);
  const bool fallsShort =
      granted.max_send_wr < asked.max_send_wr || granted.max_recv_wr < asked.max_recv_wr ||
      granted.max_send_sge < asked.max_send_sge || granted.max_recv_sge < asked.max_recv_sge;
  return fallsShort ? -ENOSPC : 0;
}

}  // namespace

int kp_srq_create(kp_device* device, uint32_t depth, kp_srq** srq) {
  ibv_srq_init_attr wanted{.attr = {.max_wr = depth, .max_sge = 1}};
  kp_srq created;
  if (const int result = createWith(created.srq, [&] { return ibv_create_srq(device->pd.get(), &wanted); }))
    return result;
  *srq = new kp_srq(std::move(created));
  return 0;
}

void kp_srq_destroy(kp_srq* srq) { delete srq; }

int kp_qp_create(kp_device* device, kp_cm* cm, const kp_qp_attr* attr, kp_qp** qp) {
  krping::Handle<kp_qp, kp_qp_destroy> created(new kp_qp{*attr});
  cm->qp = created.get();
  watchEvents(*created);
  int result = createCq(*device, *created);
  if (result == 0) result = createQueuePair(*device, *cm, *created);
  if (result == 0) result = moveQueuePair(*cm, IBV_QPS_INIT);
  if (result == 0)
    *qp = created.release();
  else
    cm->qp = nullptr;
  return result;
}

void kp_qp_destroy(kp_qp* qp) {
  if (qp->thread != nullptr) qp->thread->forget(*qp);
  forgetEvents(*qp);
  delete qp;
}

uint32_t kp_qp_inline_limit(const kp_qp* qp) { return qp->inlineLimit; }

int kp_qp_set_error(kp_qp* qp) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  return verbResult(ibv_modify_qp(qp->qp.get(), &attributes, IBV_QP_STATE));
}

int kp_qp_query_error(kp_qp* qp, bool* inError) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  const int result = verbResult(ibv_query_qp(qp->qp.get(), &attributes, IBV_QP_STATE, &initial));
  if (result == 0) *inError = attributes.qp_state == IBV_QPS_ERR;
  return result;
}
