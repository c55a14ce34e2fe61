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

  // From RESET to INIT, where the QP takes receives. `local` picks the GID.
  Status init(const kp_address& local, u32 firstPsn);
  const QpAddress& address() const { return own_; }
  // To RTS. A UD QP is aimed at the peer. `ackTimeout` is as for kp_cm_set_ack_timeout().
  Status connect(const QpAddress& peer, u8 ackTimeout);

 private:
  // `masks` has the attributes that the step needs, for RC, UC and UD.
  Status moveTo(kp_qp_state state, const std::array<u32, 3>& masks);

  Qp& qp_;
  LocalGid gid_;
  QpAddress own_;
  kp_qp_attr attr_{};
};

}  // namespace krping
