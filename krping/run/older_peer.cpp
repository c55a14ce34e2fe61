// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/older_peer.hpp"

namespace krping {

Status OlderPeer::explain(const Status& failure, u64 patience) {
  const auto explained = [&] { return isCause(endpoint_.health()); };
  endpoint_.linger(
      [&] { return explained() || (served_ != nullptr ? leftAtRest() : connection_.peerLeft()); }, patience);
  endpoint_.linger(explained, kOvertaking);

  if (explained()) return endpoint_.health();
  if (!connection_.peerLeft()) return failure;
  if (served_ != nullptr && leftAtRest()) return judgeItsPings();
  return fail(ECONNRESET, "the {} left early, in iteration {}",
              run_.config().role == Role::client ? "server" : "client", run_.report().totals().completed);
}

bool OlderPeer::leftAtRest() const {
  const Guard guard(connection_.lock());
  return connection_.peerLeft() && served_->atRest();
}

// The older krping's `fr` client only connects and leaves, and its scripts give the server no test.
Status OlderPeer::judgeItsPings() {
  {
    const Guard guard(connection_.lock());
    TRY(served_->verify());
  }
  if (run_.report().totals().completed != 0) return {};
  if (run_.config().given(Setting::test) && run_.config().test == Test::ping)
    return fail(ECONNRESET, "the client left before its first ping");

  run_.report().note("validated", "nothing");
  run_.report().note("no_work", "older_fr_client");
  log(KP_LOG_INFO, "run {}: the client sent nothing, as the older krping's fr does: its verdict is its own",
      run_.id());
  return {};
}

}  // namespace krping
