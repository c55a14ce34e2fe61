// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/endpoint.hpp"

#include "krping/verbs/idler.hpp"

namespace krping {
namespace {

using Stage = Connection::Stage;

// A marker that the driver refused wakes nobody.
constexpr u64 kLingerTick = 20 * kMillisecond;
// Well under the time after which a run gives up on a call into the driver.
constexpr u64 kLongestCmStep = 30 * kSecond;

Failure deviceRemoved() { return fail(ENODEV, "the device was removed"); }

// Silence from an address that we have never reached is not a stall.
Status unreachableIfSilent(const Status& status) {
  if (status || status.error().code() != ETIMEDOUT) return status;
  return fail(EHOSTUNREACH, "the peer is unreachable: nothing answers at addr");
}

}  // namespace

Endpoint::Endpoint(Supervisor& supervisor, MemoryPolicy policy, u64 timeout)
    : supervisor_(supervisor), timeout_(timeout), execution_("", Callback::to<&Endpoint::onExecuted>(this)) {
  domain_.policy = policy;
  domain_.cmTimeoutMs = static_cast<int>(std::min(timeout, kLongestCmStep) / kMillisecond);
  tickWithin(timeout / 4);
}

Result<Connection*> Endpoint::addConnection() {
  Owned<Connection> connection = TRY(make<Connection>(domain_, supervisor_.waiter()));
  TRY(connection->init());
  return &connections_.push(std::move(connection));
}

Status Endpoint::bindDevice(const Connection& connection) {
  if (!device().isOpen()) return domain_.device.open(connection.cm(), domain_.policy.globalRkey);
  if (!kp_device_owns(device().get(), connection.cm()))
    return fail(EPROTO, "one run's connections must all use {}", device().name());
  return {};
}

Result<Connection*> Endpoint::startResolving(const Route& route) {
  if (kp_device_count() == 0) return fail(ENODEV, "there is no RDMA device");
  Connection* connection = TRY(addConnection());
  TRY(connection->createIdentifier());
  if (route.tos) TRY(checkCall(kp_cm_set_tos(connection->cm(), *route.tos), "set_service_type"));

  const int result = kp_cm_resolve_address(connection->cm(), &route.source, &route.destination, route.port,
                                           domain_.cmTimeoutMs);
  if (result == -EADDRNOTAVAIL) return fail(EADDRNOTAVAIL, "src_addr is not one of this host's addresses");
  if (result == -ENODEV) return fail(ENODEV, "no RDMA device has that source address or interface");
  TRY(checkCall(result, "resolve_addr"));
  return connection;
}

Status Endpoint::resolveRoute(Connection& connection) {
  TRY(bindDevice(connection));
  return checkCall(kp_cm_resolve_route(connection.cm(), domain_.cmTimeoutMs), "resolve_route");
}

Result<Connection*> Endpoint::resolve(const Route& route) {
  Connection* connection = TRY(startResolving(route));
  TRY(unreachableIfSilent(await("address", [&] { return connection->stage() == Stage::addressResolved; })));
  TRY(resolveRoute(*connection));
  TRY(unreachableIfSilent(await("route", [&] { return connection->stage() == Stage::routeResolved; })));
  return connection;
}

Result<Connection*> Endpoint::adopt(Knock& knock) {
  Connection* connection = TRY(addConnection());
  connection->adopt(knock);
  TRY(bindDevice(*connection));
  return connection;
}

Result<kp_srq*> Endpoint::createSrq(u32 depth) {
  if (depth > device().info().max_srq_wr)
    return fail(EOPNOTSUPP, "srq needs {} shared receives, over {}'s max_srq_wr of {}", depth,
                device().name(), device().info().max_srq_wr);
  TRY(checkCall(create(srq_, kp_srq_create, device().get(), depth), "create_srq"));
  return srq_.get();
}

Status Endpoint::awaitEstablished(const Connection& connection) {
  return await("answer to connecting", [&] { return connection.stage() == Stage::established; });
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

Status Endpoint::onExecuted(const Completion& /*completion*/) {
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
  const u64 deadline = kp_now_ns() + timeout;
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
    if (now >= deadline) return false;

    bool polling = false;
    for (const Connection& connection : connections_) polling |= connection.polled();
    const u64 until = std::min(deadline, now + (supervised ? tick_ : kLingerTick));
    idler.rest(supervisor_.waiter(), polling, busy, now, until);
  }
}

Status Endpoint::health() const {
  if (device().removed()) return deviceRemoved();
  Status found;
  if (!domain_.troubled.load(std::memory_order_acquire)) return found;
  const Undisturbed undisturbed;
  for (const Connection& connection : connections_) {
    const Status status = connection.health();
    if (!status && !status.error().isSymptom()) return status;
    if (found) found = status;
  }
  return found;
}

bool Endpoint::poll() {
  bool busy = false;
  for (Connection& connection : connections_) busy |= connection.poll();
  return busy;
}

bool Endpoint::close(Connection& connection, u64 timeout) {
  connection.disconnect();
  if (!linger([&] { return connection.drained(); }, timeout) && !device().removed()) return false;
  connections_.remove(connection);
  if (domain_.troubled.exchange(false)) {
    for (const Connection& other : connections_)
      if (!other.health()) domain_.troubled = true;
  }
  return true;
}

bool Endpoint::close(u64 timeout) {
  for (Connection& connection : connections_) {
    connection.disconnect();
    supervisor_.pulse(kp_now_ns());
  }
  // The removal of a device waits for us, so past the deadline its queues go whether drained or not.
  for (Connection& connection : connections_) {
    if (linger([&] { return connection.drained(); }, timeout)) continue;
    if (!device().removed()) return false;
    break;
  }
  // All queues before any memory: a shared receive's buffer may complete on any of them.
  for (Connection& connection : connections_) {
    connection.destroyQueues();
    supervisor_.pulse(kp_now_ns());
  }
  srq_.reset();
  while (connections_.pop()) supervisor_.pulse(kp_now_ns());
  domain_.device.close();
  return true;
}

}  // namespace krping
