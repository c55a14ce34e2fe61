// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What must come, and what may, of a WR with a Violation.
#pragma once

#include "krping/model/wr.hpp"

namespace krping::model {

struct Refusal {
  // How its sender hears of it. iWARP completes a WRITE or a SEND before the peer has seen it.
  enum class Notice : u8 { failure, disconnect, none };

  Refusal(const Wr& wr, const kp_device_info& device);
  // Takes what may have changed as the device has left it.
  void acceptPartialEffect() const;

  // Where a driver can see the violation. The QP then lives on.
  bool sendMayFailAtThePost = false;
  bool receiveMayFailAtThePost = false;

  Notice notice = Notice::failure;
  bool receiveFails = false;
  // Without one, any failure will do.
  std::optional<kp_status> status;
  // Drivers differ in these, so they are asked for only by the cases that are about them.
  std::optional<kp_status> usualStatus;
  std::optional<kp_status> usualReceiveStatus;

  // All other memory stays as it was.
  MrRanges sinksReached;
  MrRanges atomicTargetReached;
};

}  // namespace krping::model
