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
  Status onLastWord(ConstBytes message, const Wc& /*wc*/) override {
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
    for (auto next = attempts_.begin(); next != attempts_.end();) {
      ChurnConnection& attempt = *next;
      ++next;
      moved |= TRY(attempt.step == Step::teardown ? dismiss(attempt, now) : step(attempt, now));
      run_.pulse(kp_now_ns());
    }
    if (attempts_.size() >= config_.qps + kSpareConnections) return moved;

    const Owned<ConnectRequest> request = run_.connectQueue().take();
    if (!request) return moved;
    run_.connectQueue().expectOneMore();
    TRY(answer(*request));
    return true;
  }

  Status answer(ConnectRequest& request) {
    ConnectData connectData;
    decode(request.data, connectData);
    ChurnConnection& attempt = attempts_.push(TRY(make<ChurnConnection>()));
    attempt.number = connectData.peerBuffer.buffer.addr;
    if (connectData.peerBuffer.slots == 0) attempt.abandonAt = Step::connect;
    attempt.step = Step::connect;
    attempt.connection = TRY(churnEndpoint_.adopt(request));
    const Status equipped = attempt.equip(config_, run_.waiter());
    attempt.since = kp_now_ns();

    const Status accepted = equipped ? attempt.connection->cm().accept({}) : equipped;
    if (accepted || !attempt.abandonAt) return accepted;
    // Any call may fail for a request that has been withdrawn.
    attempt.step = Step::teardown;
    return {};
  }

  Result<bool> step(ChurnConnection& attempt, u64 now) {
    const Status healthy = attempt.connection->health();
    if (attempt.step == Step::connect && attempt.received) {
      TRY(echo(attempt));
      return true;
    }
    if (healthy && now < attempt.since + config_.timeout) return false;

    // The client says if its answer did not come. siw may fail a SEND whose receiver has already hung up.
    const bool matters = !attempt.abandonAt && attempt.step == Step::connect;
    if (!healthy && !healthy.error().isSecondary() && matters) return Failure(healthy.error());
    missed_ += healthy ? 1 : 0;
    attempt.step = Step::teardown;
    attempt.since = now;
    return true;
  }

  Status echo(ChurnConnection& attempt) {
    attempt.step = Step::ping;
    attempt.since = kp_now_ns();
    TRY(attempt.check(config_, Role::client));
    const Status sent = attempt.send(config_, Role::server);
    if (attempt.abandonAt) return {};

    ++echoes_;
    const Guard guard(connection_.lock());
    meter_.count(Traffic::recv, config_.size);
    meter_.count(Traffic::send, config_.size);
    meter_.complete(attempt.since, 0);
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
