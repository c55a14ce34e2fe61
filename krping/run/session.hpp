// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Either end of a test between a client and a server: connect, agree, run the flows, agree on a verdict.
#pragma once

#include "krping/run/control.hpp"
#include "krping/run/worker_pool.hpp"
#include "krping/run/workload.hpp"

namespace krping {

class Session final : public Resources {
 public:
  // A run's body. A server's first connect request is in the run's connect queue.
  static Status run(Run& run);

  explicit Session(Run& run);
  bool close(u64 timeout) override;

 private:
  // The run's supervision, and the control connection's once there is one.
  class Watch final : public Supervisor {
   public:
    explicit Watch(const Session& session) : session_(session) {}
    const Waiter& waiter() const override { return session_.run_.waiter(); }
    Recorder& recorder() override { return session_.run_.recorder(); }
    std::string_view usersRows() const override { return session_.run_.usersRows(); }
    bool stopRequested() const override { return session_.run_.stopRequested(); }
    Status check(u64 now) override;
    void pulse(u64 now) override { session_.run_.pulse(now); }
    void blame(const Error& error, u32 events) override { session_.run_.blame(error, events); }

   private:
    const Session& session_;
  };

  bool isClient() const { return config_.role == Role::client; }
  bool drives() const { return isClient() || config_.duplex; }
  bool mayLose() const { return config_.transport == Transport::ud; }
  const char* peerName() const { return isClient() ? "server" : "client"; }
  u64 peerRevision() const { return control_ ? control_->introduction().proposal.revision : 0; }

  // session_client.cpp
  Status dial();
  Result<Connection*> reachServer();
  Status request(Connection& first);
  Status dialFlows();
  Status withRefusal(const Status& status) const;

  // session_server.cpp
  Status answer();
  Status answerOlderClient(Connection& connection);
  Status answerHello(Connection& connection);
  Status answerFlow();

  // session.cpp
  Status conduct();
  Status plan();
  Status begin();
  QpAttr controlAttr() const;
  Status openControl(Connection& connection);
  Status createDataQueues(Connection& connection, u32 index);
  Result<Flow*> addFlow(Connection& connection, u32 index);
  PrivateData connectData(u16 index, const PeerBuffer& peerBuffer = {}) const;
  Status arm();
  Status exchangeReady();
  Status chargePackets();
  Status work();
  Status settle();
  Status awaitStragglers(u64 sent);
  Status finale();
  Status serveUntil(Condition done, const char* what = nullptr, u64 nap = kNever);
  bool allFinished() const;
  u64 served() const;

  // session_verdict.cpp
  Status conclude(Status own);
  void gatherEvidence(const Connection* witness);
  void haltCallbacks(const Error& reason);
  Status verify() const;
  Status checkLanding(Role driver, bool everywhere);
  Status checkFinishedWork();
  Status reconcile(Status own);
  void awaitFarewell(Condition over);
  void awaitPeersVerdict(const Status& own);
  void awaitDelivery();
  void awaitHangUp(const Status& outcome);
  bool cutOff() const;

  // session_figures.cpp
  u64 cpuTime() const;
  void haltWork();
  u64 missed() const;
  Accounts accounts() const;
  Status checkLosses() const;
  void recordFigures();
  void adoptFigures(const Message& peer);
  void recordCosts(const Message* peer);
  void recordLosses(const Message* peer);

  Run& run_;
  Config config_;
  const WorkloadOps* ops_ = nullptr;
  QpAttr attr_;
  u64 clientId_ = 0;
  bool olderPeer_ = false;
  bool armed_ = false;
  bool started_ = false;  // both ends have done their planning
  std::optional<u64> cpuAtStart_;
  u64 cpuSpent_ = 0;
  Counter quickest_ = kNever;
  Charge packets_;
  Watch watch_{*this};
  Endpoint endpoint_;
  Owned<Control> control_;
  Array<Owned<Flow>> flows_;
  WorkerPool workers_;
};

}  // namespace krping
