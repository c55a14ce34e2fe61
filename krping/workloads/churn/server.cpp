// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// churn's server: it accepts, echoes, and waits for the client to hang up.

#include "krping/base/wire.hpp"
#include "krping/workloads/churn/churn.hpp"

namespace krping {
namespace {

using Step = ChurnConnection::Step;

// A client's connection ends before ours does, so we hold more than `qps`. Requests beyond that wait.
constexpr u32 kSpareConnections = 256;
constexpr u32 kWaitingRequests = 4 * kMaxQps;

class ChurnServer final : public ChurnFlow {
 public:
  using ChurnFlow::ChurnFlow;

  Status arm(const PeerBuffer& /*peer*/) override {
    run_.connectQueue().expect(clientId_, kWaitingRequests);
    return {};
  }

 private:
  Status onLastWord(ConstBytes message, const Wc& /*completion*/) override {
    if (heardLastWord_ || message.size() < sizeof(claimed_))
      return fail(EPROTO, "the client ended its churn twice, or without a count");
    claimed_ = WireReader(message).take<u64>();
    heardLastWord_ = true;
    run_.waiter().wake();
    return {};
  }

  bool over() const override { return heardLastWord_; }

  Status conclude() override {
    if (claimed_ == echoes_) return {};
    return fail(EIO, "the client got {} echoes, but {} were sent", claimed_, echoes_);
  }

  void noteFigures() override { run_.report().note("disconnects_missed", missed_); }

  Result<bool> advance(u64 now) override {
    bool moved = false;
    for (auto next = churned_.begin(); next != churned_.end();) {
      ChurnConnection& churned = *next;
      ++next;
      moved |= TRY(churned.step == Step::teardown ? dismiss(churned, now) : step(churned, now));
      run_.pulse(kp_now_ns());
    }
    if (churned_.size() >= config_.qps + kSpareConnections) return moved;

    const Owned<ConnectRequest> request = run_.connectQueue().take();
    if (!request) return moved;
    run_.connectQueue().expectOneMore();
    TRY(answer(*request));
    return true;
  }

  Status answer(ConnectRequest& request) {
    ConnectData connectData;
    decode(request.data, connectData);
    ChurnConnection& churned = churned_.push(TRY(make<ChurnConnection>()));
    churned.number = connectData.peerBuffer.buffer.addr;
    if (connectData.peerBuffer.slots == 0) churned.abandonAt = Step::connect;
    churned.step = Step::connect;
    churned.connection = TRY(churnEndpoint_.adopt(request));
    const Status equipped = churned.equip(config_, run_.waiter());
    churned.since = kp_now_ns();

    const Status accepted = equipped ? churned.connection->cm().accept({}) : equipped;
    if (accepted || !churned.abandonAt) return accepted;
    // Any call may fail for a request that has been withdrawn.
    churned.step = Step::teardown;
    return {};
  }

  Result<bool> step(ChurnConnection& churned, u64 now) {
    const Status healthy = churned.connection->health();
    if (churned.step == Step::connect && churned.received) {
      TRY(echo(churned));
      return true;
    }
    if (healthy && now < churned.since + config_.timeout) return false;

    // The client says if its answer did not come. siw may fail a SEND whose receiver has already hung up.
    const bool matters = !churned.abandonAt && churned.step == Step::connect;
    if (!healthy && !healthy.error().isSecondary() && matters) return Failure(healthy.error());
    missed_ += healthy ? 1 : 0;
    churned.step = Step::teardown;
    churned.since = now;
    return true;
  }

  Status echo(ChurnConnection& churned) {
    churned.step = Step::ping;
    churned.since = kp_now_ns();
    TRY(churned.check(config_, Role::client));
    const Status sent = churned.send(config_, Role::server);
    if (churned.abandonAt) return {};

    ++echoes_;
    const Guard guard(connection_.lock());
    meter_.count(Traffic::recv, config_.size);
    meter_.count(Traffic::send, config_.size);
    meter_.complete(churned.since, 0);
    return sent;
  }

  u64 echoes_ = 0;
  u64 missed_ = 0;
  u64 claimed_ = 0;
  std::atomic<bool> heardLastWord_ = false;
};

}  // namespace

Result<Owned<Flow>> makeChurnServer(const FlowContext& context) { return makeFlow<ChurnServer>(context); }

}  // namespace krping
