// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A shared receive queue, whose receives have one SGE each.
#pragma once

#include "krping/verbs/device.hpp"

namespace krping {

class Srq {
 public:
  Status create(const Device& device, u32 depth);
  void destroy();
  kp_srq* get() const { return srq_.get(); }

  // As kp_srq_arm().
  Status arm(u32 limit) { return checkCall(kp_srq_arm(get(), limit), "modify_srq"); }
  u32 events() const { return kp_srq_events(get()); }

 private:
  Charge charge_;
  Handle<kp_srq, kp_srq_destroy> srq_;
};

}  // namespace krping
