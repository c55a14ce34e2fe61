// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A connection's dealings with the connection manager.

#include <algorithm>

#include "krping/verbs/connection.hpp"
#include "krping/verbs/footprint.hpp"

namespace krping {
namespace {

// The most that the field holds. rxe reads it as "for ever", which leaves the decision to our own deadlines.
constexpr u8 kTransportRetries = 7;
constexpr u32 kLeastInline = 16;

Failure withdrawn(const char* verb, int result) {
  return secondary(
      fail(ECONNRESET, "the client gave up connecting: {} returned {}", verb, errnoName(-result)));
}

// Nothing advertises DC: asking is the only way to learn of it.
Status checkDcCall(int result, const char* verb, const Device& device) {
  if (result == -EOPNOTSUPP)
    return unsupported("{} has no DC transport, and can run transport=rc", device.name());
  return checkCall(result, verb);
}

}  // namespace

Connection::Connection(Pd& domain) : domain_(domain), waiter_(domain.supervisor.waiter()) {
  for (size_t opcode = 0; opcode < unsignalled_.size(); ++opcode)
    unsignalled_[opcode].name = nameOf(static_cast<kp_opcode>(opcode));
}

Status Connection::init() {
  TRY(charge_.add(kBytesPerConnection, "a connection"));
  return lock_.init(KP_LOCK_CONNECTION);
}

Status Connection::createIdentifier() {
  return checkCall(create(cm_, kp_cm_create, onEvent, this), "create_id");
}

void Connection::adopt(ConnectRequest& request) {
  passive_ = true;
  peerData_ = request.data;
  offeredResponderResources_ = request.responderResources;
  offeredInitiatorDepth_ = request.initiatorDepth;
  cm_ = std::move(request.cm);
  kp_cm_set_handler(cm_.get(), onEvent, this);
}

Status Connection::checkLimits(const QpAttr& attr) const {
  const kp_device_info& info = device().info();
  const u32 deepest = std::max(attr.sendDepth, attr.recvDepth) + kReservedSlots;
  const u32 entries = attr.sendDepth + attr.recvDepth + 2 * kReservedSlots;
  if (deepest > info.max_qp_wr)
    return unsupported("txdepth needs a queue of {} requests, over {}'s max_qp_wr of {}", deepest,
                       device().name(), info.max_qp_wr);
  if (entries > info.max_cqe)
    return unsupported("txdepth needs {} completion entries, over {}'s max_cqe of {}", entries,
                       device().name(), info.max_cqe);
  return {};
}

int Connection::tryQp() {
  const kp_qp_attr attributes{
      .send_depth = attr_.sendDepth + kReservedSlots,
      .recv_depth = attr_.recvDepth + kReservedSlots,
      .max_send_sge = attr_.sendSges,
      .max_recv_sge = attr_.recvSges,
      .max_inline = attr_.inlineBytes,
      .completion_vector = attr_.vector % std::max(device().info().completion_vectors, 1U),
      .cq_mode = attr_.cqMode,
      .signal_all = attr_.signalAll,
      .timestamps = attr_.timestamps,
      .checks_buffers = attr_.checksBuffers,
      .dc_initiator = attr_.dc,
      .srq = attr_.srq,
      .rw_contexts = attr_.rwContexts,
      .rw_pages = attr_.rwPages,
      .on_completion = onCompletion,
      .context = this,
  };
  return create(qp_, kp_qp_create, device().get(), cm_.get(), &attributes);
}

Status Connection::createQp(const QpAttr& attr) {
  TRY(checkLimits(attr));
  attr_ = attr;
  if (attr.dc && passive_) return {};
  TRY(charge_.add(qpBytes(attr, device()), "a queue pair"));
  if (!attr.inlineRequired && device().quirks().lacksInline) attr_.inlineBytes = 0;

  // Verbs have no attribute for the inline limit. Some drivers refuse what is over it, and others grant less.
  const int first = tryQp();
  int result = first;
  while (result != 0 && attr_.inlineBytes != 0) {
    const bool halves = !attr.inlineRequired && !isShortage(-result) && attr_.inlineBytes > kLeastInline;
    attr_.inlineBytes = halves ? attr_.inlineBytes / 2 : 0;
    result = tryQp();
  }
  if (result == 0) attr_.inlineBytes = kp_qp_inline_limit(qp_.get());
  if (attr.inlineRequired && attr_.inlineBytes < attr.inlineBytes) {
    if (result == 0 && !isShortage(-first))
      return unsupported("inline={} is over {}'s max_inline_data", attr.inlineBytes, device().name());
    result = first;
  }
  if (result == -ENOTCONN && passive_) return withdrawn("create_qp", result);
  return attr.dc ? checkDcCall(result, "create_qp", device()) : checkCall(result, "create_qp");
}

kp_conn_param Connection::parameters(ConstBytes privateData, u32 responderResources,
                                     u32 initiatorDepth) const {
  const kp_device_info& info = device().info();
  return {
      .private_data = privateData.data(),
      .private_data_length = static_cast<u8>(privateData.size()),
      .responder_resources =
          static_cast<u8>(std::min({responderResources, info.max_responder_resources, 255U})),
      .initiator_depth = static_cast<u8>(std::min({initiatorDepth, info.max_initiator_depth, 255U})),
      .retry_count = kTransportRetries,
      .rnr_retry_count = attr_.rnrRetries,
      .timeout_ms = domain_.cmTimeoutMs,
      .give_up = [](void* domain) { return static_cast<Pd*>(domain)->ending(); },
      .context = &domain_,
  };
}

Status Connection::connect(ConstBytes privateData) {
  const kp_conn_param param = parameters(privateData, attr_.reads, attr_.reads);
  const int result = kp_cm_connect(cm_.get(), &param);
  // siw makes its TCP connection inside the call.
  if (result == -ECONNREFUSED)
    return fail(ECONNREFUSED, "the connection was refused: is a server listening?");
  if (result == -ETIMEDOUT && domain_.ending()) return device().lost() ? device().health() : stopped();
  if (result == -ETIMEDOUT)
    return fail(ETIMEDOUT, "no answer to connecting within {t}", domain_.cmTimeoutMs * kMillisecond);
  return checkCall(result, "connect");
}

Status Connection::accept(ConstBytes privateData) {
  const kp_conn_param param = parameters(privateData, offeredResponderResources_, offeredInitiatorDepth_);
  answered_ = true;
  const int result = kp_cm_accept(cm_.get(), &param);
  // This is how the connection manager says that the request has been withdrawn.
  if (result == -EINVAL || result == -ENOTCONN || result == -EPIPE) return withdrawn("accept", result);
  return checkCall(result, "accept");
}

void Connection::refuse(const PrivateData& why) {
  if (passive_ && !std::exchange(answered_, true)) kp_cm_reject(cm_.get(), why.storage.data(), why.length);
}

Result<Memory*> Connection::allocate(size_t length, u32 access, Memory::Keying keying) {
  Owned<Memory> memory = TRY(make<Memory>());
  TRY(memory->allocate(device(), domain_.policy, length, access, keying));
  return &memory_.push(std::move(memory));
}

Result<Mw*> Connection::allocateMw(u8 type) {
  Owned<Mw> window = TRY(make<Mw>());
  TRY(window->allocate(device(), type));
  return &mws_.push(std::move(window));
}

Result<kp_dc_address> Connection::openDcTarget(const Buffer& buffer, u32 access) {
  const kp_extent extent = buffer.extent(0, buffer.length(), buffer.cpuAddress(0) & ~(kp_page_size() - 1));
  kp_dc_address address{};
  TRY(checkDcCall(create(dcTarget_, kp_dc_target_open, cm_.get(), &extent, access, &address),
                  "creating a DC target", device()));
  return address;
}

bool Connection::onEvent(void* context, const kp_cm_event* event) {
  auto& connection = *static_cast<Connection*>(context);
  const Guard guard(connection.lock_);
  connection.record(connection.handle(*event));
  connection.wake();
  return true;
}

Status Connection::handle(const kp_cm_event& event) {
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
      domain_.troubled = true;
      return {};
    case KP_CM_ADDR_CHANGE: return fail(ECONNRESET, "the local address moved to another port");
    case KP_CM_DEVICE_REMOVAL: return deviceRemoved();
    default: return fail(EIO, "the connection manager sent event {}", static_cast<int>(event.type));
  }
}

}  // namespace krping
