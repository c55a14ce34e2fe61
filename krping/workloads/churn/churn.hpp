// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// churn: connections that carry one echo each, `qps` of them at a time.
//
// They belong to an endpoint of their own, where a failure is one connection's and not the session's. The
// flow's connection carries only the client's last word: how many echoes it got.
#pragma once

#include "krping/verbs/mailbox.hpp"
#include "krping/workloads/common/measuring.hpp"

namespace krping {

// One short connection, from either end.
struct ChurnConnection : Pinned {
  // The client goes through all of them, and the server through the last three.
  enum class Step : u8 { address, route, qp, connect, ping, teardown };
  static constexpr size_t kSteps = 6;

  // Makes the QP and the buffer, whose first half receives and whose second half sends.
  Status equip(const Config& config, const Waiter& waiter);
  // The message that has arrived.
  Status check(const Config& config, Role author) const;
  Status send(const Config& config, Role author);

  Connection* connection = nullptr;
  u64 number = 0;
  Step step = Step::address;
  std::optional<Step> abandonAt;  // on the server, only whether
  u64 began = 0;
  u64 since = 0;  // when the step began
  std::atomic<bool> received = false;
  bool nudged = false;
  ChurnConnection* next = nullptr;

 private:
  Status onReceive(const Wc& wc);

  const Waiter* waiter_ = nullptr;
  Memory* memory_ = nullptr;
  Receive receive_;
};

// The loop that both ends run.
class ChurnFlow : public Flow {
 public:
  explicit ChurnFlow(const FlowContext& context);

  Status prepare() override;
  Status perform() final;
  u32 firstDepth() const final { return config_.qps; }
  bool close(u64 timeout) final { return churnEndpoint_.close(timeout); }

 protected:
  // In place of a buffer, a connect request says which connection it is, and whether it will be seen through.
  static PeerBuffer announcement(u64 number, bool abandoned) {
    return {{.addr = number}, abandoned ? 0U : 1U};
  }

  // Takes every step that needs no waiting. False if there was none.
  virtual Result<bool> advance(u64 now) = 0;
  virtual bool over() const = 0;
  virtual Status conclude() = 0;
  // However the run ends.
  virtual void noteFigures() = 0;
  virtual Status onLastWord(ConstBytes message, const Wc& wc);

  // Disconnects, and frees the connection if the driver has given back its requests.
  Result<bool> dismiss(ChurnConnection& attempt, u64 now);

  const u64 clientId_;
  Mailbox mailbox_;
  List<ChurnConnection> attempts_;
  Endpoint churnEndpoint_;

 private:
  Status loop();
};

Result<Owned<Flow>> makeChurnClient(const FlowContext& context);
Result<Owned<Flow>> makeChurnServer(const FlowContext& context);

}  // namespace krping
