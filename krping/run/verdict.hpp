// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One end's verdict, from all that it knows when its session is over.
#pragma once

#include "krping/run/protocol.hpp"

namespace krping {

struct Evidence {
  Role role = Role::client;
  u64 timeout = 0;
  bool started = false;    // both ends had done their planning
  bool openEnded = false;  // without a count, a stop is how the client ends the test
  // A server of the first revision does not say so if it validates, and then expects data that it never gets.
  bool peerMayValidateAlone = false;

  Status own;
  bool stopRequested = false;
  Status line;  // the control connection's health
  bool peerLeft = false;
  const Message* peer = nullptr;  // its verdict, if that came
  bool peerSpokeFirst = false;
};

// It passes only with the peer's word, and skips only before the start. An Error may quote the peer.
Status judge(const Evidence& evidence);

}  // namespace krping
