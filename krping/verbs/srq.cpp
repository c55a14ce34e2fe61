// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/srq.hpp"

#include "krping/verbs/footprint.hpp"

namespace krping {

Status Srq::create(const Device& device, u32 depth, u32 sges) {
  if (device.info().max_srq_wr == 0) return unsupported("{} has no shared receive queues", device.name());
  if (depth > device.info().max_srq_wr)
    return unsupported("srq needs {} shared receives, over {}'s max_srq_wr of {}", depth, device.name(),
                       device.info().max_srq_wr);
  TRY(charge_.add(receiveQueueBytes(depth, sges), "a shared receive queue"));
  granted_ = {depth, sges};
  const int result = krping::create(srq_, kp_srq_create, device.get(), &granted_);
  // The attributes are user space's too, so asking is the only way to learn this.
  if (result == -EOPNOTSUPP && backendHas(KP_FEATURE_FAST_REG))
    return unsupported("{} gives shared receive queues only to user space", device.name());
  return checkCall(result, "create_srq");
}

void Srq::destroy() {
  srq_.reset();
  charge_.release();
}

}  // namespace krping
