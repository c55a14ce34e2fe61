// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// churn's server: it accepts, echoes, and waits for the client to hang up.

#include "krping/base/wire.hpp"
#include "krping/workloads/churn/churn.hpp"

namespace krping {
namespace {

using Step = Visit::Step;

// A client's connection ends before ours does, so we hold more than `qps`. Requests beyond that wait.
constexpr u32 kSpareVisits = 256;
constexpr u32 kWaitingRequests = 4 * kMaxQps;

class ChurnServer final : public ChurnFlow {
 public:
  using ChurnFlow::ChurnFlow;

  Status arm(const Offer& /*peer*/) override {
    run_.inbox().expect(clientId_, kWaitingRequests);
    return {};
  }

 private:
  Status onLastWord(ConstBytes message, const Completion& /*completion*/) override {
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
    for (auto next = visits_.begin(); next != visits_.end();) {
      Visit& visit = *next;
      ++next;
      moved |= TRY(visit.step == Step::teardown ? dismiss(visit, now) : step(visit, now));
      run_.pulse(kp_now_ns());
    }
    if (visits_.size() >= config_.qps + kSpareVisits) return moved;

    const Owned<Knock> knock = run_.inbox().take();
    if (!knock) return moved;
    run_.inbox().expectOneMore();
    TRY(answer(*knock));
    return true;
  }

  Status answer(Knock& knock) {
    Greeting greeting;
    decode(knock.data, greeting);
    Visit& visit = visits_.push(TRY(make<Visit>()));
    visit.number = greeting.offer.buffer.addr;
    if (greeting.offer.slots == 0) visit.abandonAt = Step::connect;
    visit.step = Step::connect;
    visit.connection = TRY(venue_.adopt(knock));
    const Status equipped = visit.equip(config_, run_.waiter());
    visit.since = kp_now_ns();

    const Status accepted = equipped ? visit.connection->accept({}) : equipped;
    if (accepted || !visit.abandonAt) return accepted;
    // Any call may fail for a request that has been withdrawn.
    visit.step = Step::teardown;
    return {};
  }

  Result<bool> step(Visit& visit, u64 now) {
    const Status healthy = visit.connection->health();
    if (visit.step == Step::connect && visit.received) {
      TRY(echo(visit));
      return true;
    }
    if (healthy && now < visit.since + config_.timeout) return false;

    // The client says if its answer did not come. siw may fail a SEND whose receiver has already hung up.
    const bool matters = !visit.abandonAt && visit.step == Step::connect;
    if (!healthy && !healthy.error().isSecondary() && matters) return Failure(healthy.error());
    missed_ += healthy ? 1 : 0;
    visit.step = Step::teardown;
    visit.since = now;
    return true;
  }

  Status echo(Visit& visit) {
    visit.step = Step::ping;
    visit.since = kp_now_ns();
    TRY(visit.check(config_, Role::client));
    const Status sent = visit.send(config_, Role::server);
    if (visit.abandonAt) return {};

    ++echoes_;
    const Guard guard(connection_.lock());
    meter_.count(Traffic::recv, config_.size);
    meter_.count(Traffic::send, config_.size);
    meter_.complete(visit.since, 0);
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
