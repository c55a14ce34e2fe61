// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One end of a test: a PD and its connections, which one thread sets up, waits on and closes.
//
// Every wait has a deadline, notices a stop and yields. Whatever a device may touch belongs to the endpoint
// or outlives its close().
#pragma once

#include "krping/verbs/connection.hpp"
#include "krping/verbs/srq.hpp"

namespace krping {

struct Route {
  kp_address source{};
  kp_address destination{};
  u16 port = 0;
  std::optional<u8> tos;
};

class Endpoint : Pinned {
 public:
  Endpoint(Supervisor& supervisor, MemoryPolicy policy, u64 timeout);

  // A connection that knows its way, or one that answers a connect request. The first opens the device.
  Result<Connection*> resolve(const Route& route);
  Result<Connection*> adopt(ConnectRequest& request);
  // The steps of resolve(), for those who do not wait between them.
  Result<Connection*> startResolving(const Route& route) { return startResolving(route, cmStep()); }
  Status resolveRoute(Connection& connection);

  // Without rdma_cm: the device, and then connections for a ManualConnector.
  Status open(const char* name, u32 port);
  Result<Connection*> addConnection();

  Result<SharedCq*> createCq(const kp_cq_attr& attr);
  // Once their connections are closed.
  void destroySharedCqs();
  Result<kp_srq*> createSrq(u32 depth);
  Status awaitEstablished(const Connection& connection);
  // Registers what the connection has allocated as lasting.
  Status registerMemory(Connection& connection);
  // Posts one request, signalled, and waits for its success.
  Status execute(Connection& connection, WorkRequest request);

  // Ends early if a connection fails. `what` completes "no ... within 10s".
  Status await(const char* what, Condition done) { return await(what, done, timeout_); }
  Status await(const char* what, Condition done, u64 timeout);
  // For endings, which go on after a failure. After a stop or a removal, a second's silence ends it.
  bool linger(Condition done, u64 timeout);

  // A cause if there is one, else a secondary failure.
  Status health() const;
  // What the device has raised, for a reason to name.
  u32 events() const;
  // Whether a QP has raised an error that nothing asked for. It comes last: as a rule such an error
  // also fails a request, and which of the two shows first is a race.
  Status checkQuiet() const;
  bool poll();
  // Before a CQ is overrun on purpose. It may give nothing back after that, so no queue is drained any more.
  void expectOverrun();

  // False if the driver has not given back every request in time. Nothing is freed then; call it again.
  [[nodiscard]] bool close(u64 timeout);
  [[nodiscard]] bool close(Connection& connection, u64 timeout);

  const Device& device() const { return pd_.device; }
  void assume(const Quirks& quirks) { pd_.device.assume(quirks); }
  void fitTo(const Device& peer) { pd_.device.fitTo(peer); }
  const List<Connection>& connections() const { return connections_; }
  // The longest sleep between two checks.
  u64 tick() const { return tick_; }
  void tickWithin(u64 interval) { tick_ = std::min(tick_, interval); }

 private:
  u64 cmStep() const;
  Result<Connection*> startResolving(const Route& route, u64 timeout);
  Result<Connection*> resolveAddress(const Route& route);
  Status bindDevice(const Connection& connection);
  Status onExecuted(const Wc& wc);
  Result<bool> waitFor(Condition done, u64 timeout, bool supervised);
  u64 completions() const;
  void awaitConfirmations();
  bool drain(Connection& connection, u64 timeout);

  Supervisor& supervisor_;
  const u64 timeout_;
  u64 tick_ = 250 * kMillisecond;
  Cqe execution_;
  std::atomic<bool> executed_ = false;
  bool drainsForgone_ = false;
  bool counted_ = false;

  // Destroyed from the bottom up.
  Pd pd_;
  Srq srq_;
  List<Connection> closedOnSharedCqs_;  // which may yet name them
  List<SharedCq> cqs_;
  List<Connection> connections_;
};

}  // namespace krping
