// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/cm_connector.hpp"

#include <algorithm>

namespace krping {

Status CmConnector::createIdentifier() {
  return checkCall(create(cm_, kp_cm_create, onEvent, this), "create_id");
}

void CmConnector::adopt(ConnectRequest& request) {
  passive_ = true;
  peerData_ = request.data;
  offeredResponderResources_ = request.responderResources;
  offeredInitiatorDepth_ = request.initiatorDepth;
  cm_ = std::move(request.cm);
  kp_cm_set_handler(cm_.get(), onEvent, this);
}

kp_conn_param CmConnector::parameters(ConstBytes privateData, u32 responderResources,
                                      u32 initiatorDepth) const {
  const kp_device_info& info = pd_.device.info();
  return {
      .private_data = privateData.data(),
      .private_data_length = static_cast<u8>(privateData.size()),
      .responder_resources =
          static_cast<u8>(std::min({responderResources, info.max_responder_resources, 255U})),
      .initiator_depth = static_cast<u8>(std::min({initiatorDepth, info.max_initiator_depth, 255U})),
      .retry_count = qp_.attr().retries,
      .rnr_retry_count = qp_.attr().rnrRetries,
      .timeout_ms = pd_.cmTimeoutMs,
      .give_up = [](void* pd) { return static_cast<Pd*>(pd)->ending(); },
      .context = &pd_,
  };
}

Status CmConnector::connect(ConstBytes privateData) {
  const kp_conn_param param =
      parameters(privateData, qp_.attr().servedReads.value_or(qp_.attr().reads), qp_.attr().reads);
  const int result = kp_cm_connect(cm_.get(), &param);
  // siw makes its TCP connection inside the call.
  if (result == -ECONNREFUSED)
    return fail(ECONNREFUSED, "the connection was refused: is a server listening?");
  if (result == -ETIMEDOUT && pd_.ending()) return pd_.device.lost() ? pd_.device.health() : stopped();
  if (result == -ETIMEDOUT)
    return fail(ETIMEDOUT, "no answer to connecting within {t}", pd_.cmTimeoutMs * kMillisecond);
  return checkCall(result, "connect");
}

Status CmConnector::accept(ConstBytes privateData) {
  const kp_conn_param param =
      parameters(privateData, std::min<u32>(offeredResponderResources_, qp_.attr().servedReads.value_or(~0U)),
                 offeredInitiatorDepth_);
  answered_ = true;
  const int result = kp_cm_accept(cm_.get(), &param);
  accepted_ = result == 0;
  // This is how the connection manager says that the request has been withdrawn.
  if (result == -EINVAL || result == -ENOTCONN || result == -EPIPE) return withdrawn("accept", result);
  return checkCall(result, "accept");
}

void CmConnector::refuse(const PrivateData& why) {
  if (passive_ && !std::exchange(answered_, true)) kp_cm_reject(cm_.get(), why.storage.data(), why.length);
}

void CmConnector::disconnect() {
  refuse({});
  if (stage_ == Stage::established) kp_cm_disconnect(cm_.get());
}

bool CmConnector::onEvent(void* context, const kp_cm_event* event) {
  auto& connector = *static_cast<CmConnector*>(context);
  const Guard guard(connector.qp_.lock());
  if (connector.logsSteps_)
    connector.pd_.supervisor.recorder().logStep("rdma_cm says \"{}\" ({})", kp_cm_event_name(event->type),
                                                event->status);
  connector.qp_.record(connector.handle(*event));
  connector.qp_.wake();
  return true;
}

Status CmConnector::handle(const kp_cm_event& event) {
  switch (event.type) {
    case KP_CM_ADDR_RESOLVED: stage_ = Stage::addressResolved; return {};
    case KP_CM_ROUTE_RESOLVED: stage_ = Stage::routeResolved; return {};
    case KP_CM_ESTABLISHED:
      if (!passive_) peerData_.assign(event.param);
      stage_ = Stage::established;
      return {};
    case KP_CM_ADDR_ERROR:
      if (event.status == -ENODEV) return noDevice("no RDMA device has a route to addr");
      addressTimedOut_ = event.status == -ETIMEDOUT;
      [[fallthrough]];
    case KP_CM_ROUTE_ERROR:
    case KP_CM_UNREACHABLE:
      return fail(EHOSTUNREACH, "the peer is unreachable: {} ({})", errnoName(-event.status), event.status);
    case KP_CM_REJECTED:
      // A server that has accepted may still withdraw, until it has heard that the client agrees.
      if (passive_ || stage_ == Stage::established) {
        peerLeft_ = true;  // which explains the flush that may have come first
        return secondary(fail(ECONNRESET, "the {} gave up connecting", passive_ ? "client" : "server"));
      }
      peerData_.assign(event.param);
      rejected_ = true;
      return fail(ECONNREFUSED, "the connection was refused ({}): is a server listening?",
                  event.reject_reason);
    case KP_CM_CONNECT_ERROR:
      return fail(passive_ ? ECONNRESET : ECONNREFUSED, "connecting broke off: {} ({})",
                  errnoName(-event.status), event.status);
    case KP_CM_DISCONNECTED:
    case KP_CM_TIMEWAIT_EXIT:
      peerLeft_ = true;
      pd_.troubled = true;
      return {};
    case KP_CM_ADDR_CHANGE: return fail(ECONNRESET, "the local address moved to another port");
    case KP_CM_DEVICE_REMOVAL: return deviceRemoved();
    default: return fail(EIO, "the connection manager sent the event \"{}\"", kp_cm_event_name(event.type));
  }
}

}  // namespace krping
