// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/cq.hpp"

#include <algorithm>

#include "krping/verbs/footprint.hpp"
#include "krping/verbs/qp.hpp"

namespace krping {

Status Cq::create(const Device& device, kp_cq_attr attr) {
  if (attr.entries > device.info().max_cqe)
    return unsupported("txdepth needs {} completion entries, over {}'s max_cqe of {}", attr.entries,
                       device.name(), device.info().max_cqe);
  TRY(charge_.add(cqBytes(attr.entries), "a completion queue"));
  attr.vector %= std::max(device.info().completion_vectors, 1U);
  polled_ = attr.mode >= KP_CQ_DIRECT;
  return checkCall(krping::create(cq_, kp_cq_create, device.get(), &attr), "create_cq");
}

Status SharedCq::create(const Device& device, kp_cq_attr attr) {
  room_ = attr.entries;
  attr.on_completion = dispatch;
  attr.context = this;
  return Cq::create(device, attr);
}

Status SharedCq::reserve(u32 entries) {
  if (entries > room_) return fail(EINVAL, "a QP needs {} entries of a CQ that has {} left", entries, room_);
  room_ -= entries;
  return {};
}

void SharedCq::join(Qp& qp) {
  qp.olderOnCq_ = newest_;
  newest_ = &qp;
}

void SharedCq::dispatch(void* context, const kp_wc* wc) {
  Qp* poster = cqeOf<Cqe>(*wc).qp;
  Qp::onCompletion(poster != nullptr ? poster : static_cast<SharedCq*>(context)->named(*wc), wc);
}

// An SRQ's receive has only the driver's word for where it landed. A QP that is not the one says so.
Qp* SharedCq::named(const Wc& wc) const {
  Qp* qp = newest_;
  while (qp->id_ != wc.qp_id && qp->olderOnCq_ != nullptr) qp = qp->olderOnCq_;
  return qp;
}

}  // namespace krping
