// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a server answers one client's connections.

#include "krping/run/placement.hpp"
#include "krping/run/session.hpp"

namespace krping {

Status Session::answer() {
  const Owned<ConnectRequest> first = run_.connectQueue().take();
  ConnectData client;
  olderPeer_ = !decode(first->data, client);
  clientId_ = client.clientId;
  config_.test = client.test;
  kp_address address{};
  kp_cm_peer_address(first->cm.get(), &address);
  run_.report().setClient(address);

  Connection& connection = *TRY(endpoint_.adopt(*first));
  const Status answered = olderPeer_ ? answerOlderClient(connection) : answerHello(connection);
  if (!answered) connection.cm().refuse(encodeRefusal(answered.error()));
  TRY(answered);
  if (olderPeer_) return {};

  TRY(begin());
  run_.connectQueue().expect(clientId_, static_cast<u32>(flows_.size()));
  TRY(control_->sendWelcome(config_));
  for (u32 answeredFlows = 0; answeredFlows < flows_.size(); ++answeredFlows) TRY(answerFlow());
  return {};
}

Status Session::answerOlderClient(Connection& connection) {
  TRY(agreeWithOlderClient(run_.config(), config_));
  if (!config_.given(Setting::size))
    config_.size = static_cast<u32>(std::min<u64>(config_.size, endpoint_.device().maxMrLength()));
  TRY(plan());
  TRY(begin());
  TRY(createDataQueues(connection, 0));
  TRY(addFlow(connection, 0));
  return connection.cm().accept({});
}

Status Session::answerHello(Connection& connection) {
  TRY(place(config_, &endpoint_.device()));  // a backend may start a thread for the first CQ
  TRY(connection.createQp(controlAttr()));
  TRY(openControl(connection));
  TRY(connection.cm().accept(connectData(ConnectData::kControl).bytes()));
  TRY(endpoint_.awaitEstablished(connection));
  TRY(endpoint_.await("word from the client", [&] { return control_->introduced(); }));
  endpoint_.tickWithin(control_->heartbeatInterval());

  TRY(agree(run_.config(), control_->introduction().proposal, config_));
  // A client may ask for threads, but not for more than there are CPUs to run them.
  if (!run_.config().given(Setting::threads))
    config_.threads = std::min(config_.threads, cpusAvailable(config_));
  return plan();
}

Status Session::answerFlow() {
  Owned<ConnectRequest> request;
  TRY(endpoint_.await("connection from the client", [&] {
    request = run_.connectQueue().take();
    return request != nullptr;
  }));

  ConnectData client;
  decode(request->data, client);
  const u32 index = client.index - 1U;
  if (index >= flows_.size() || flows_[index])
    return fail(EPROTO, "the client opened connection {} of {} twice, or has none such", client.index,
                flows_.size());

  Connection& connection = *TRY(endpoint_.adopt(*request));
  TRY(createDataQueues(connection, index));
  const Flow* flow = TRY(addFlow(connection, index));
  return connection.cm().accept(connectData(client.index, flow->bufferForPeer()).bytes());
}

}  // namespace krping
