// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Addresses on InfiniBand and RoCE, and the AHs that datagrams are sent through.
#pragma once

#include "krping/verbs/device.hpp"

namespace krping {

// An entry of the port's GID table.
struct LocalGid {
  kp_ah_attr pathTo(const kp_port_address& peer) const;

  kp_port_address address{};
  u8 index = 0;
  kp_gid_type type = KP_GID_IB;
};

// The one that rdma_cm would use for this address of the port's.
Result<LocalGid> findGid(const Device& device, const kp_address& local);

class Ah {
 public:
  Status create(const Device& device, const kp_ah_attr& path) {
    return checkCall(krping::create(ah_, kp_ah_create, device.get(), &path), "create_ah");
  }
  // As kp_ah_create_reply().
  Status createReply(const Device& device, const kp_arrival& arrival, ConstBytes grh) {
    return checkCall(krping::create(ah_, kp_ah_create_reply, device.get(), &arrival, grh.data()),
                     "create_ah_from_wc");
  }
  kp_ah* get() const { return ah_.get(); }

 private:
  Handle<kp_ah, kp_ah_destroy> ah_;
};

}  // namespace krping
