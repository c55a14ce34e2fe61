// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/endpoint.hpp"

#include "krping/verbs/idler.hpp"

namespace krping {
namespace {

using Stage = CmConnector::Stage;

// A marker that the driver refused wakes nobody.
constexpr u64 kLingerTick = 20 * kMillisecond;
// Well under the time after which a run gives up on a call into the driver.
constexpr u64 kLongestCmStep = 30 * kSecond;
// The kernel misses a neighbour's answer that comes before it waits for one, and looks again only when the
// time that it was given is up. So it is given a little at a time.
constexpr u64 kAddressAttempt = 250 * kMillisecond;
constexpr u64 kLastSilence = kSecond;
constexpr u64 kConfirmationTime = 500 * kMillisecond;

int millisecondsOf(u64 time) { return static_cast<int>(time / kMillisecond); }

// Silence from an address that we have never reached is not a stall.
Status unreachableIfSilent(const Status& status) {
  if (status || status.error().code() != ETIMEDOUT) return status;
  return fail(EHOSTUNREACH, "the peer is unreachable: nothing answers at addr");
}

}  // namespace

Endpoint::Endpoint(Supervisor& supervisor, MemoryPolicy policy, u64 timeout)
    : supervisor_(supervisor),
      timeout_(timeout),
      execution_("", Callback::to<&Endpoint::onExecuted>(this)),
      pd_{.supervisor = supervisor,
          .policy = policy,
          .cmTimeoutMs = millisecondsOf(std::min(timeout, kLongestCmStep))} {
  tickWithin(timeout / 4);
}

Result<Connection*> Endpoint::addConnection() {
  Owned<Connection> connection = TRY(make<Connection>(pd_));
  TRY(connection->init());
  return &connections_.push(std::move(connection));
}

Status Endpoint::open(const char* name, u32 port) {
  TRY(pd_.device.open(name, port, pd_.policy.globalRkey, supervisor_.usersRows()));
  return supervisor_.recorder().counters.look(device());
}

Status Endpoint::bindDevice(const Connection& connection) {
  if (!device().isOpen()) {
    TRY(pd_.device.open(connection.cm().get(), pd_.policy.globalRkey, supervisor_.usersRows()));
    return supervisor_.recorder().counters.look(device());
  }
  if (!kp_cm_is_on(connection.cm().get(), device().get()))
    return fail(EPROTO, "one run's connections must all use {}", device().name());
  return {};
}

// Less than our own deadline, or that would pass just before the connection manager's answer.
u64 Endpoint::cmStep() const { return std::min(timeout_ * 3 / 4, kLongestCmStep); }

Result<Connection*> Endpoint::startResolving(const Route& route, u64 timeout) {
  if (kp_device_count() == 0) return noDevice("there is no RDMA device");
  Connection* connection = TRY(addConnection());
  TRY(connection->cm().createIdentifier());
  if (route.tos) TRY(checkCall(kp_cm_set_tos(connection->cm().get(), *route.tos), "set_service_type"));

  const int result = kp_cm_resolve_address(connection->cm().get(), &route.source, &route.destination,
                                           route.port, millisecondsOf(timeout));
  if (result == -EADDRNOTAVAIL) return fail(EADDRNOTAVAIL, "src_addr is not one of this host's addresses");
  if (result == -ENODEV) return noDevice("no RDMA device has that source address or interface");
  TRY(checkCall(result, "resolve_addr"));
  return connection;
}

Status Endpoint::resolveRoute(Connection& connection) {
  TRY(bindDevice(connection));
  return checkCall(kp_cm_resolve_route(connection.cm().get(), millisecondsOf(cmStep())), "resolve_route");
}

Result<Connection*> Endpoint::resolveAddress(const Route& route) {
  for (const u64 deadline = kp_now_ns() + std::min(timeout_, kLongestCmStep);;) {
    Connection& connection = *TRY(startResolving(route, std::min(cmStep(), kAddressAttempt)));
    const Status found = await("address", [&] { return connection.cm().stage() == Stage::addressResolved; });
    if (found) return &connection;
    if (!connection.cm().addressTimedOut() || kp_now_ns() >= deadline)
      return Failure(unreachableIfSilent(found).error());
    std::ignore = close(connection, 0);  // it has no queue to drain
  }
}

Result<Connection*> Endpoint::resolve(const Route& route) {
  Connection* connection = TRY(resolveAddress(route));
  TRY(resolveRoute(*connection));
  TRY(unreachableIfSilent(await("route", [&] { return connection->cm().stage() == Stage::routeResolved; })));
  return connection;
}

Result<Connection*> Endpoint::adopt(ConnectRequest& request) {
  Connection* connection = TRY(addConnection());
  connection->cm().adopt(request);
  TRY(bindDevice(*connection));
  return connection;
}

Result<SharedCq*> Endpoint::createCq(const kp_cq_attr& attr) {
  Owned<SharedCq> cq = TRY(make<SharedCq>());
  TRY(cq->create(device(), attr));
  return &cqs_.push(std::move(cq));
}

void Endpoint::destroySharedCqs() {
  cqs_.clear();
  closedOnSharedCqs_.clear();
}

Result<kp_srq*> Endpoint::createSrq(u32 depth) {
  TRY(srq_.create(device(), depth));
  return srq_.get();
}

Status Endpoint::awaitEstablished(const Connection& connection) {
  return await("answer to connecting", [&] { return connection.cm().stage() == Stage::established; });
}

Status Endpoint::registerMemory(Connection& connection) {
  for (Memory& memory : connection.memory()) {
    WorkRequest registration;
    if (memory.takeRegistration(registration)) TRY(execute(connection, registration));
  }
  return {};
}

Status Endpoint::execute(Connection& connection, WorkRequest request) {
  // A script on a quick device may never have to wait, and must still notice a stop and send heartbeats.
  TRY(supervisor_.check(kp_now_ns()));
  kp_yield();
  {
    const Guard guard(connection.lock());
    executed_ = false;
    execution_.name = nameOf(static_cast<kp_opcode>(request.opcode));
    TRY(connection.post(request.signalled(execution_)));
  }
  return await("completion", [&] { return executed_.load(); });
}

Status Endpoint::onExecuted(const Wc& /*completion*/) {
  executed_ = true;
  supervisor_.waiter().wake();
  return {};
}

Status Endpoint::await(const char* what, Condition done, u64 timeout) {
  if (TRY(waitFor(done, timeout, true))) return {};
  return fail(ETIMEDOUT, "no {} within {t}", what, timeout);
}

bool Endpoint::linger(Condition done, u64 timeout) { return *waitFor(done, timeout, false); }

Result<bool> Endpoint::waitFor(Condition done, u64 timeout, bool supervised) {
  u64 silentSince = kp_now_ns();
  const u64 deadline = silentSince + timeout;
  auto hearsMore = [this, heard = u64{0}]() mutable {
    const u64 before = std::exchange(heard, completions());
    return heard != before;
  };
  Idler idler;
  for (;;) {
    // The clock and the health come first: what was done before either went bad was done in time.
    const u64 now = kp_now_ns();
    const Status healthy = supervised ? health() : Status();
    const bool busy = poll();
    supervisor_.pulse(now);
    if (done()) return true;
    if (supervised) TRY(supervisor_.check(now));
    TRY(healthy);
    if (!pd_.ending() || hearsMore()) silentSince = now;
    if (now >= deadline || (!supervised && now >= silentSince + kLastSilence)) return false;

    bool polling = false;
    for (const Connection& connection : connections_) polling |= connection.polled();
    const u64 until = std::min(deadline, now + (supervised ? tick_ : kLingerTick));
    idler.rest(supervisor_.waiter(), polling, busy, now, until);
  }
}

u64 Endpoint::completions() const {
  u64 sum = 0;
  for (const Connection& connection : connections_) sum += connection.completions();
  return sum;
}

Status Endpoint::health() const {
  TRY(device().health());
  Status found;
  if (!pd_.troubled.load(std::memory_order_acquire)) return found;
  const BhGuard noBottomHalves;
  for (const Connection& connection : connections_) {
    const Status status = connection.health();
    if (!status && !status.error().isSecondary()) return status;
    if (found) found = status;
  }
  return found;
}

u32 Endpoint::events() const {
  u32 events = device().events() & ~kQpErrorEvents;
  for (const Connection& connection : connections_) events |= connection.events();
  return events;
}

Status Endpoint::checkQuiet() const {
  for (const Connection& connection : connections_) TRY(connection.checkQuiet());
  return {};
}

bool Endpoint::poll() {
  bool busy = false;
  for (Connection& connection : connections_) busy |= connection.poll();
  return busy;
}

void Endpoint::expectOverrun() {
  pd_.device.overlook(bitOf(KP_EVENT_CQ_ERR));
  drainsForgone_ = true;
}

// The removal of a device waits for us, and after a fatal event no flush need come. Then the queues go
// whether drained or not.
bool Endpoint::drain(Connection& connection, u64 timeout) {
  if (drainsForgone_ || linger([&] { return connection.drained(); }, timeout)) return true;
  const u32 fatal = (device().events() & kRuinEvents) | (connection.events() & bitOf(KP_EVENT_QP_FATAL));
  if (device().removed())
    supervisor_.blame(fail(ENODEV, "the device was removed before it had flushed its queues").error(), 0);
  else if (fatal != 0)
    supervisor_.blame(eventRaised(fatal).error(), fatal);
  else
    return false;
  return drainsForgone_ = true;
}

bool Endpoint::close(Connection& connection, u64 timeout) {
  connection.disconnect();
  if (!drain(connection, timeout)) return false;
  connection.destroyQueues();
  if (Owned<Connection> closed = connections_.remove(connection); closed->attr().cq != nullptr)
    closedOnSharedCqs_.push(std::move(closed));
  if (pd_.troubled.exchange(false)) {
    for (const Connection& other : connections_)
      if (!other.health()) pd_.troubled = true;
  }
  return true;
}

// Until then only a rejection can end a connection. A client that handles it before the accept drops it, and
// is left connected to nothing.
void Endpoint::awaitConfirmations() {
  const auto confirmed = [this] {
    for (const Connection& connection : connections_)
      if (connection.cm().awaitsConfirmation()) return false;
    return true;
  };
  if (!confirmed() && !device().lost()) linger(confirmed, kConfirmationTime);
}

bool Endpoint::close(u64 timeout) {
  // Before our own flushes, which some drivers count.
  if (device().isOpen() && !std::exchange(counted_, true)) {
    std::ignore = supervisor_.recorder().counters.look(device());
    awaitConfirmations();
  }
  for (Connection& connection : connections_) {
    connection.disconnect();
    supervisor_.pulse(kp_now_ns());
  }
  for (Connection& connection : connections_)
    if (!drain(connection, timeout)) return false;
  // All queues before any memory: a shared receive's buffer may complete on any of them.
  for (Connection& connection : connections_) {
    connection.destroyQueues();
    supervisor_.pulse(kp_now_ns());
  }
  destroySharedCqs();
  srq_.destroy();
  while (connections_.pop()) supervisor_.pulse(kp_now_ns());
  counted_ = false;
  pd_.device.close();
  return true;
}

}  // namespace krping
