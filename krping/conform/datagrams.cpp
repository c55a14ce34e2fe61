// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// UD: a message goes through an AH, and arrives behind a routing header.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

Status connectUd(Fixture& test) {
  QpAttr attr = test.usualAttr();
  attr.type = KP_QP_UD;
  return test.connect(attr);
}

Status datagramsArrive(Fixture& test) {
  const auto [message, buffer] = TRY(test.registered(test.mtu(), kGrhBytes + test.mtu()));
  TRY(connectUd(test));
  for (const u32 length : {1U, test.mtu()})
    TRY(test.requester.transfer(test.opcode(), message.first(length), buffer));
  return {};
}

Status attachesToAGroup(Fixture& test) {
  constexpr kp_port_address kGroup{.gid = {0xff, 0x12, 'k', 'r', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1},
                                   .lid = 0xc0de};
  if (test.device().info().max_multicast_groups == 0) return unsupported("the device has no multicast");
  TRY(connectUd(test));
  test.doing().append("attaching to a multicast group");
  TRY(test.responder.connection().attach(kGroup));
  return test.responder.connection().detach();
}

constexpr Case kDatagramCases[] = {
    {"", datagramsArrive, kSend},
    {"attach", attachesToAGroup},
};

}  // namespace

constinit const Family kUd{"ud", kDatagramCases, kInfiniBand};

}  // namespace krping::conform
