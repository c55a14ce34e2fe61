// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a client gets its connections.

#include "krping/command/command.hpp"
#include "krping/run/session.hpp"

namespace krping {
namespace {

constexpr u64 kRetryPause = 100 * kMillisecond;
// More requests than this would only time out in the server's queue.
constexpr u32 kConnectsInFlight = 8;

bool serverMayYetCome(const Error& error) {
  return error.code() == ECONNREFUSED || error.code() == EHOSTUNREACH;
}

}  // namespace

Status Session::dial() {
  TRY(checkBackend(config_));
  clientId_ = kp_random();
  Connection& first = *TRY(reachServer());

  ConnectData server;
  olderPeer_ = !decode(first.cm().peerData(), server);
  if (olderPeer_) {
    if (!workloadOf(config_).suitsOlderPeers || config_.qps > 1 || config_.mtu != 0)
      return unsupported(
          "the server is rping or an older krping: it serves ping and fr=1 to fr=4, "
          "on one connection and with the path's own MTU");
    TRY(begin());
    TRY(addFlow(first, 0));
    return {};
  }

  TRY(openControl(first));
  TRY(control_->sendHello(run_.config()));
  TRY(endpoint_.await("answer from the server", [&] { return control_->introduced(); }));
  endpoint_.tickWithin(control_->heartbeatInterval());
  TRY(concede(control_->introduction().proposal, config_));
  TRY(plan());
  TRY(begin());
  return dialFlows();
}

Result<Connection*> Session::reachServer() {
  const u64 giveUpAt = kp_now_ns() + config_.wait;
  for (;;) {
    const Result<Connection*> resolved = endpoint_.resolve(routeTo(config_));
    const Status reached = resolved ? request(**resolved) : Failure(resolved.error());
    if (reached) return resolved;
    if (resolved && (*resolved)->cm().rejected()) TRY(decodeRefusal((*resolved)->cm().peerData()));
    const bool undecided = isStop(reached) || serverMayYetCome(reached.error());
    if (!undecided || kp_now_ns() >= giveUpAt) return Failure(reached.error());

    // After a stop too, or a refusal that came with it would become the verdict. Nothing has been posted.
    std::ignore = endpoint_.close(0);
    run_.debug("run {}: no server yet");
    TRY(run_.sleep(kRetryPause));
  }
}

// The first connection is the control connection, unless the server turns out to be an older one.
Status Session::request(Connection& first) {
  TRY(plan());
  QpAttr attr = workloadOf(config_).suitsOlderPeers ? attr_ : controlAttr();
  attr.pathMtu = 0;  // the server has not heard of it yet
  attr.vector = config_.compVector;
  attr.sendDepth = std::max(attr.sendDepth, Control::kSlots);
  attr.recvDepth = std::max(attr.recvDepth, Control::kSlots);
  TRY(first.createQp(attr));
  TRY(first.cm().connect(connectData(ConnectData::kControl).bytes()));
  return endpoint_.awaitEstablished(first);
}

// A server that rejects a data connection may have said why.
Status Session::withRefusal(const Status& status) const {
  if (status || status.error().code() != ECONNREFUSED) return status;
  for (const Owned<Flow>& flow : flows_)
    if (flow && flow->connection().cm().rejected()) TRY(decodeRefusal(flow->connection().cm().peerData()));
  return status;
}

Status Session::dialFlows() {
  for (u32 index = 0; index < flows_.size(); ++index) {
    if (index >= kConnectsInFlight)
      TRY(endpoint_.awaitEstablished(flows_[index - kConnectsInFlight]->connection()));
    Connection& connection = *TRY(endpoint_.resolve(routeTo(config_)));
    TRY(createDataQueues(connection, index));
    const Flow* flow = TRY(addFlow(connection, index));
    TRY(connection.cm().connect(connectData(static_cast<u16>(index + 1), flow->bufferForPeer()).bytes()));
  }
  return {};
}

}  // namespace krping
