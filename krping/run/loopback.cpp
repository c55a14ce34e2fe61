// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/loopback.hpp"

#include "krping/base/wire.hpp"
#include "krping/run/workload.hpp"

namespace krping {
namespace {

// rdma_cm picks a port without asking TCP, where an iWARP driver may then find it taken or in TIME_WAIT.
constexpr u32 kPortAttempts = 8;

bool portWasTaken(const Status& status) {
  return !status && (status.error().code() == EADDRINUSE || status.error().code() == EADDRNOTAVAIL);
}

// Unlike, so that a driver which mixes them up is caught.
constexpr u32 kRequestersPsn = 0x123456;
constexpr u32 kRespondersPsn = 0xabcdef;

// A test may give both ends the same attributes, with lists that are only for one of them.
Status createFitting(Connection& connection, QpAttr attr) {
  const kp_device_info& info = connection.device().info();
  attr.sendSges = std::min(attr.sendSges, info.max_send_sge);
  attr.recvSges = std::min(attr.recvSges, info.max_recv_sge);
  return connection.createQp(attr);
}

Status equip(Connection& connection, const QpAttr& attr, const Config& config) {
  TRY(checkCall(kp_cm_set_ack_timeout(connection.cm().get(), config.ackTimeout), "set_ack_timeout"));
  return createFitting(connection, attr);
}

// A connection that only resolves, to find the device.
Status openDevice(Endpoint& endpoint, const Route& route) {
  std::ignore = endpoint.close(*TRY(endpoint.resolve(route)), 0);  // it has no queue to drain
  return {};
}

}  // namespace

void LoopbackQp::reissue(TrackedWr& tracked, const char* name) {
  tracked.name = name;
  tracked.callback = Callback::to<&LoopbackQp::onCompletion>(this);
  tracked.qp = nullptr;
  tracked.mayFail = true;
  tracked.times = 0;
}

Result<TrackedWr*> LoopbackQp::issue(const char* name) {
  TrackedWr* tracked = TRY(loopback_.keep<TrackedWr>());
  reissue(*tracked, name);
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

Result<TrackedWr*> LoopbackQp::issueReceive() {
  TrackedWr* tracked = TRY(issue("RECV"));
  tracked->isReceive = true;
  return tracked;
}

void LoopbackQp::listen() {
  const Guard guard(connection_->lock());
  connection_->onReceive(Callback::to<&LoopbackQp::onCompletion>(this));
}

Result<TrackedWr*> LoopbackQp::postReceive(std::span<const kp_sge> sges) {
  TrackedWr* tracked = TRY(issueReceive());
  const Guard guard(connection_->lock());
  TRY(connection_->post(kp_recv_wr{tracked, sges.data(), static_cast<u32>(sges.size())}));
  return tracked;
}

Status LoopbackQp::onCompletion(const Wc& wc) {
  auto& tracked = cqeOf<TrackedWr>(wc);
  if (!tracked.back()) {
    tracked.wc = wc;
    tracked.rank = completed_++;
    tracked.at = kp_now_ns();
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

  TRY(openDevice(responder_, {route_.destination, route_.destination, route_.port}));
  if (device().iwarp() != responder_.device().iwarp())
    return fail(EINVAL, "{} and {} cannot be connected: only one is iWARP", device().name(),
                responder_.device().name());
  if (!hasTwoPorts()) return {};
  requester_.fitTo(responder_.device());
  responder_.fitTo(device());
  return {};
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
  if (!request)
    requestFoundNoMemory_ = true;
  else if (connectQueue_.admit(WireReader(request->data.bytes()).take<u64>(), request))
    run_.waiter().wake();
}

Status Loopback::call(LoopbackQp& end, const QpAttr& attr, const Route& route, ConstBytes data) {
  std::array<u8, PrivateData::kInRequest> connectData{};
  WireWriter(connectData).put(password_);
  std::ranges::copy(data, connectData.begin() + sizeof(password_));
  requestFoundNoMemory_ = false;
  connectQueue_.expect(password_, 1);
  for (u32 attempt = 1;; ++attempt) {
    end.connection_ = TRY(requester_.resolve(route));
    TRY(equip(*end.connection_, attr, run_.config()));
    const Status status =
        end.connection_->cm().connect(ConstBytes(connectData).first(sizeof(password_) + data.size()));
    if (attempt == kPortAttempts || !portWasTaken(status)) return status;
    std::ignore = requester_.close(*std::exchange(end.connection_, nullptr), 0);  // nothing was posted
  }
}

Result<Owned<ConnectRequest>> Loopback::awaitRequest() {
  Owned<ConnectRequest> request;
  const auto requested = [&] { return (request = connectQueue_.take()) != nullptr; };
  const Status arrived = await("connect request", requested);
  // iWARP loses a request whose listener closes, and siw then takes 10 s to give it up. So it is refused.
  if (!arrived && run_.stopRequested()) responder_.linger(requested, kSecond);
  if (!arrived && requestFoundNoMemory_) return outOfMemory();
  TRY(arrived);
  return request;
}

Status Loopback::answer(LoopbackQp& end, const QpAttr& attr, ConstBytes data) {
  const Owned<ConnectRequest> request = TRY(awaitRequest());
  end.connection_ = TRY(responder_.adopt(*request));
  TRY(equip(*end.connection_, attr, run_.config()));
  return end.connection_->cm().accept(data);
}

Result<QpPair*> Loopback::addPair() {
  Owned<QpPair> created(new (std::nothrow) QpPair{{*this, requester_}, {*this, responder_}});
  if (!created) return outOfMemory();
  return &pairs_.push(std::move(created));
}

Result<QpPair*> Loopback::createPair(const QpAttr& requester, const QpAttr& responder, const LocalGid* gid) {
  if (device().iwarp()) return unsupported("only rdma_cm can connect an iWARP QP");
  QpPair& pair = *TRY(addPair());
  const auto create = [&](LoopbackQp& end, const QpAttr& attr, const kp_address& local, u32 psn) -> Status {
    end.connection_ = TRY(end.endpoint_.addConnection());
    TRY(createFitting(*end.connection_, attr));
    end.listen();
    end.byHand_.emplace(*end.connection_)
        .prepare(gid != nullptr ? *gid : TRY(findGid(end.device(), local)), psn);
    return {};
  };
  TRY(create(pair.requester, requester, source(), kRequestersPsn));
  TRY(create(pair.responder, responder, address(), kRespondersPsn));
  TRY(pair.requester.byHand().aim(pair.responder.byHand().address(), run_.config().ackTimeout));
  TRY(pair.responder.byHand().aim(pair.requester.byHand().address(), run_.config().ackTimeout));
  return &pair;
}

Result<QpPair*> Loopback::connect(const QpAttr& requester, const QpAttr& responder,
                                  const Handshake& handshake) {
  if (requester.byHand || requester.type != KP_QP_RC) {
    QpPair* pair = TRY(createPair(requester, responder));
    for (LoopbackQp* end : {&pair->requester, &pair->responder}) TRY(end->byHand().advanceTo(KP_QPS_RTS));
    return pair;
  }
  QpPair* pair = TRY(addPair());
  TRY(call(pair->requester, requester, route_, handshake.request));
  TRY(answer(pair->responder, responder, handshake.answer));
  for (LoopbackQp* end : {&pair->requester, &pair->responder}) {
    const CmConnector& cm = end->connection().cm();
    TRY(await("answer to connecting", [&] { return cm.stage() == CmConnector::Stage::established; }));
    end->listen();
  }
  return pair;
}

Status Loopback::awaitRejection(LoopbackQp& end, const PrivateData* why) {
  Route route = route_;
  if (why == nullptr) {
    Listener passing;
    TRY(passing.listen(address(), 0, Listener::ConnectHandler::to<&Loopback::onConnectRequest>(this)));
    route.port = passing.port();
  }
  TRY(call(end, {}, route, {}));
  if (why != nullptr) TRY(awaitRequest())->refuse(*why);
  const CmConnector& cm = end.connection().cm();
  TRY(await("rejection", [&] { return cm.stage() == CmConnector::Stage::established; }));
  return fail(Symptom::accepted, "expected a rejection, found the connection established");
}

Status Loopback::beRejected(const PrivateData* why, PrivateData& heard) {
  LoopbackQp end(*this, requester_);
  const Status status = awaitRejection(end, why);
  if (status.error().code() != ECONNREFUSED) return status;
  heard = end.connection().cm().peerData();
  std::ignore = requester_.close(end.connection(), 0);  // nothing was posted
  return {};
}

void Loopback::assume(const std::array<Quirks, 2>& quirks) {
  requester_.assume(quirks[0]);
  responder_.assume(quirks[1]);
}

void Loopback::testify(const QpPair* pair, LineSink sink) const {
  std::array<const Connection*, 2> ends{};
  if (pair == nullptr)
    ends = {likeliestWitness(requester_.connections()), likeliestWitness(responder_.connections())};
  for (const QpPair& open : pairs_)
    if (&open == pair) ends = {open.requester.connection_, open.responder.connection_};
  for (const size_t side : {0, 1}) {
    const char* name = side == 0 ? "requester" : "responder";
    // A disconnect that timed out may have closed one end.
    bool isOpen = false;
    for (const Connection& open : (side == 0 ? requester_ : responder_).connections())
      isOpen = isOpen || &open == ends[side];
    if (isOpen)
      krping::testify(*ends[side], name, sink);
    else if (pair != nullptr && pair == departed_)
      lastWords_[side].testify(name, sink);
  }
}

Status Loopback::deviceHealth() const {
  TRY(device().health());
  return responder_.device().health();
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
  departed_ = &pair;
  lastWords_[0].take(pair.requester.connection());
  lastWords_[1].take(pair.responder.connection());
  for (const LoopbackQp* end : {&pair.responder, &pair.requester}) end->connection().disconnect();
  for (const LoopbackQp* end : {&pair.responder, &pair.requester})
    if (!end->endpoint().close(end->connection(), timeout)) return false;
  pairs_.remove(pair);
  return true;
}

bool Loopback::disconnectAll(u64 timeout) {
  departed_ = nullptr;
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
