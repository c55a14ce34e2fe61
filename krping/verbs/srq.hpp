// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A shared receive queue.
#pragma once

#include "krping/verbs/device.hpp"

namespace krping {

class Srq {
 public:
  Status create(const Device& device, u32 depth, u32 sges = 1);
  void destroy();
  kp_srq* get() const { return srq_.get(); }
  const kp_srq_attr& granted() const { return granted_; }

  Status modify(const kp_srq_attr& attr, u32 mask) const {
    return checkCall(kp_srq_modify(get(), &attr, mask), "modify_srq");
  }
  Status arm(u32 limit) const { return modify({.srq_limit = limit}, KP_SRQ_LIMIT); }
  u32 events() const { return kp_srq_events(get()); }

 private:
  kp_srq_attr granted_{};
  Charge charge_;
  Handle<kp_srq, kp_srq_destroy> srq_;
};

}  // namespace krping
