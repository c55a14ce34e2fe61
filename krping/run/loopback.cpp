// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/loopback.hpp"

#include "krping/base/wire.hpp"
#include "krping/run/workload.hpp"
#include "krping/verbs/manual_connector.hpp"

namespace krping {
namespace {

// rdma_cm picks a port without asking TCP, where an iWARP driver may then find it taken or in TIME_WAIT.
constexpr u32 kPortAttempts = 8;

bool portWasTaken(const Status& status) {
  return !status && (status.error().code() == EADDRINUSE || status.error().code() == EADDRNOTAVAIL);
}

// 4.3 s. Loopback loses nothing, so only a busy host makes a driver resend, which rxe gets wrong at random.
constexpr u8 kAckTimeout = 20;

// Unlike, so that a driver which mixes them up is caught.
constexpr u32 kRequestersPsn = 0x123456;
constexpr u32 kRespondersPsn = 0xabcdef;

Status equip(Connection& connection, const QpAttr& attr) {
  TRY(checkCall(kp_cm_set_ack_timeout(connection.cm().get(), kAckTimeout), "set_ack_timeout"));
  return connection.createQp(attr);
}

// A connection that only resolves, to find the device.
Status openDevice(Endpoint& endpoint, const Route& route) {
  std::ignore = endpoint.close(*TRY(endpoint.resolve(route)), 0);  // it has no queue to drain
  return {};
}

}  // namespace

Result<TrackedWr*> LoopbackQp::issue(const char* name) {
  TrackedWr* tracked = TRY(loopback_.keep<TrackedWr>());
  tracked->name = name;
  tracked->callback = Callback::to<&LoopbackQp::onCompletion>(this);
  tracked->mayFail = true;
  return tracked;
}

Result<TrackedWr*> LoopbackQp::track(WorkRequest& request) {
  TrackedWr* tracked = TRY(issue(nameOf(static_cast<kp_opcode>(request.opcode))));
  request.cqe = tracked;
  return tracked;
}

Status LoopbackQp::post(std::span<WorkRequest> requests) {
  const Guard guard(connection_->lock());
  return connection_->post(requests);
}

Result<TrackedWr*> LoopbackQp::postReceive(std::span<const kp_sge> sges) {
  TrackedWr* tracked = TRY(issue("RECV"));
  tracked->isReceive = true;
  const Guard guard(connection_->lock());
  TRY(connection_->post(kp_recv_wr{tracked, sges.data(), static_cast<u32>(sges.size())}));
  return tracked;
}

Status LoopbackQp::onCompletion(const Wc& wc) {
  auto& tracked = cqeOf<TrackedWr>(wc);
  if (!tracked.back()) {
    tracked.wc = wc;
    tracked.rank = completed_++;
    tracked.where = connection_;
  }
  if (tracked.times++ != 0)
    return fail(Symptom::extraCompletion, "expected one completion of {}, found two", tracked.name);
  loopback_.run_.waiter().wake();
  return {};
}

Loopback::Loopback(Run& run)
    : run_(run),
      timeout_(run.config().timeout),
      route_(routeTo(run.config())),
      requester_(run, memoryPolicy(run.config()), timeout_),
      responder_(run, memoryPolicy(run.config()), timeout_) {}

Status Loopback::open() {
  TRY(connectQueue_.init());
  TRY(listen());
  route_.port = listener_.port();
  TRY(openDevice(requester_, route_));
  if (route_.source.family == KP_FAMILY_NONE) return responder_.open(device().name(), device().info().port);
  return openDevice(responder_, {route_.destination, route_.destination, route_.port});
}

Status Loopback::listen() {
  const u16 port = run_.config().given(Setting::port) ? route_.port : 0;
  for (u32 attempt = 1;; ++attempt) {
    const Status status = listener_.listen(route_.destination, port,
                                           Listener::ConnectHandler::to<&Loopback::onConnectRequest>(this));
    if (port != 0 || attempt == kPortAttempts || !portWasTaken(status)) return status;
  }
}

void Loopback::onConnectRequest(Owned<ConnectRequest>& request, PrivateData& /*refusal*/) {
  if (request && connectQueue_.admit(WireReader(request->data.bytes()).take<u64>(), request))
    run_.waiter().wake();
}

Status Loopback::call(LoopbackQp& end, const QpAttr& attr) {
  std::array<u8, sizeof(password_)> connectData{};
  WireWriter(connectData).put(password_);
  for (u32 attempt = 1;; ++attempt) {
    end.connection_ = TRY(requester_.resolve(route_));
    TRY(equip(*end.connection_, attr));
    const Status status = end.connection_->cm().connect(connectData);
    if (attempt == kPortAttempts || !portWasTaken(status)) return status;
    std::ignore = requester_.close(*std::exchange(end.connection_, nullptr), 0);  // nothing was posted
  }
}

Status Loopback::answer(LoopbackQp& end, const QpAttr& attr) {
  Owned<ConnectRequest> request;
  const auto requested = [&] { return (request = connectQueue_.take()) != nullptr; };
  const Status arrived = await("connect request", requested);
  // iWARP loses a request whose listener closes, and siw then takes 10 s to give it up. So it is refused.
  if (!arrived && run_.stopRequested()) responder_.linger(requested, kSecond);
  TRY(arrived);
  end.connection_ = TRY(responder_.adopt(*request));
  TRY(equip(*end.connection_, attr));
  return end.connection_->cm().accept({});
}

Status Loopback::connectThroughCm(QpPair& pair, const QpAttr& requester, const QpAttr& responder) {
  connectQueue_.expect(password_, 1);
  TRY(call(pair.requester, requester));
  TRY(answer(pair.responder, responder));
  for (const LoopbackQp* end : {&pair.requester, &pair.responder}) {
    const CmConnector& cm = end->connection().cm();
    TRY(await("answer to connecting", [&] { return cm.stage() == CmConnector::Stage::established; }));
  }
  return {};
}

Status Loopback::connectByHand(QpPair& pair, const QpAttr& requester, const QpAttr& responder) {
  if (device().iwarp()) return unsupported("only rdma_cm can connect an iWARP QP");
  pair.requester.connection_ = TRY(requester_.addConnection());
  pair.responder.connection_ = TRY(responder_.addConnection());
  TRY(pair.requester.connection().createQp(requester));
  TRY(pair.responder.connection().createQp(responder));

  ManualConnector near(pair.requester.connection());
  ManualConnector far(pair.responder.connection());
  TRY(near.init(route_.source.family != KP_FAMILY_NONE ? route_.source : route_.destination, kRequestersPsn));
  TRY(far.init(route_.destination, kRespondersPsn));
  TRY(near.connect(far.address(), kAckTimeout));
  return far.connect(near.address(), kAckTimeout);
}

Result<QpPair*> Loopback::connect(const QpAttr& requester, const QpAttr& responder) {
  Owned<QpPair> created(new (std::nothrow) QpPair{{*this, requester_}, {*this, responder_}});
  if (!created) return outOfMemory();
  QpPair& pair = pairs_.push(std::move(created));

  const bool byHand = requester.byHand || requester.type != KP_QP_RC;
  TRY(byHand ? connectByHand(pair, requester, responder) : connectThroughCm(pair, requester, responder));
  for (LoopbackQp* end : {&pair.requester, &pair.responder}) {
    const Guard guard(end->connection().lock());
    end->connection().onReceive(Callback::to<&LoopbackQp::onCompletion>(end));
  }
  return &pair;
}

void Loopback::assume(const Quirks& quirks) {
  requester_.assume(quirks);
  responder_.assume(quirks);
}

Status Loopback::checkHealth() const {
  for (const Endpoint* endpoint : {&requester_, &responder_}) TRY(endpoint->health());
  for (const Endpoint* endpoint : {&requester_, &responder_}) TRY(endpoint->checkQuiet());
  return {};
}

Status Loopback::await(const char* what, Condition done) {
  bool polled = false;
  for (const Connection& connection : responder_.connections()) polled |= connection.polled();

  // An endpoint spins only for polled queues of its own, so the waiting goes to one that has some.
  Endpoint& waiting = polled ? responder_ : requester_;
  Endpoint& other = polled ? requester_ : responder_;

  Status health;
  bool met = false;
  const auto over = [&] {
    health = other.health();
    other.poll();
    met = done();
    return met || !health;
  };
  TRY(waiting.await(what, over, timeout_));
  return met ? Status() : health;
}

bool Loopback::disconnect(QpPair& pair, u64 timeout) {
  for (const LoopbackQp* end : {&pair.responder, &pair.requester}) end->connection().disconnect();
  for (const LoopbackQp* end : {&pair.responder, &pair.requester})
    if (!end->endpoint().close(end->connection(), timeout)) return false;
  pairs_.remove(pair);
  return true;
}

bool Loopback::disconnectAll(u64 timeout) {
  // The responder first: TCP's TIME_WAIT then stays with the listener's port, where it is in nobody's way.
  for (Endpoint* endpoint : {&responder_, &requester_})
    for (Connection& connection : endpoint->connections()) connection.disconnect();
  for (Endpoint* endpoint : {&responder_, &requester_})
    while (!endpoint->connections().empty())
      if (!endpoint->close(*endpoint->connections().begin(), timeout)) return false;
  pairs_.clear();
  return true;
}

bool Loopback::reset(u64 timeout) {
  if (!pairs_.empty()) connectQueue_.close();
  if (!disconnectAll(timeout)) return false;
  for (Endpoint* endpoint : {&responder_, &requester_}) endpoint->destroySharedCqs();
  while (newest_ != nullptr) {
    delete std::exchange(newest_, newest_->older);
    run_.pulse(kp_now_ns());
  }
  return true;
}

bool Loopback::close(u64 timeout) {
  listener_.close();
  return reset(timeout) && responder_.close(timeout) && requester_.close(timeout);
}

}  // namespace krping
