// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Connects a QP by hand: its owner moves it from state to state, and takes its address to the peer.
#pragma once

#include "krping/verbs/qp.hpp"

namespace krping {

// What one end must know of the other.
struct QpAddress {
  kp_port_address port{};
  u32 number = 0;
  u32 firstPsn = 0;
  u32 qkey = 0;
  u32 mtu = 0;
  u8 reads = 0;  // that it can have in flight, each way
};

// The QP does not need it once it is connected.
class ManualConnector {
 public:
  explicit ManualConnector(Qp& qp) : qp_(qp) {}

  // These two fill in `attr`, and move nothing.
  void prepare(const LocalGid& gid, u32 firstPsn);
  // A UD QP gets its AH. `ackTimeout` is as for kp_cm_set_ack_timeout().
  Status aim(const QpAddress& peer, u8 ackTimeout);
  const QpAddress& address() const { return own_; }
  const LocalGid& gid() const { return gid_; }

  // What must come with the usual step to that state.
  u32 maskFor(kp_qp_state state) const;
  Status moveTo(kp_qp_state state) { return moveTo(state, maskFor(state)); }
  Status moveTo(kp_qp_state state, u32 mask);
  // From RESET, INIT or RTR, through each state on the way.
  Status advanceTo(kp_qp_state state);

  kp_qp_attr attr{};

 private:
  Qp& qp_;
  LocalGid gid_;
  QpAddress own_;
  kp_qp_state state_ = KP_QPS_RESET;
};

}  // namespace krping
