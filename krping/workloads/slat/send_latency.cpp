// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// slat: each end SENDs to the other, and answers when its receive completes.

#include "krping/command/command.hpp"
#include "krping/workloads/common/announced.hpp"

namespace krping {
namespace {

// The client gives up on an answer after this part of `timeout`, and on the server after as many in a row.
constexpr u32 kLossesPerTimeout = 10;

// Each datagram has its exchange's number, so that a late answer is not taken for the next.
class DatagramLatency final : public AnnouncedPingPong {
 public:
  explicit DatagramLatency(const FlowContext& context) : AnnouncedPingPong(context), stamp_(config_.size) {
    onReceive_ = Callback::to<&DatagramLatency::onDatagram>(this);
  }

  bool observesPeer() const override { return false; }
  u64 unanswered() const override { return unanswered_; }

 private:
  ConstBytes patterned(ConstBytes data) const override { return data.first(stamp_.offset()); }

  [[gnu::always_inline]] void number(u64 exchange) {
    amend(stamp_.offset(), stamp_.bytes(), [&](u8* tail) { stamp_.write(tail, static_cast<u32>(exchange)); });
  }

  void beforePost(u64 exchange) override {
    number(exchange);
    AnnouncedPingPong::beforePost(exchange);
  }

  [[gnu::always_inline]] Status onDatagram(const Wc& wc) {
    if (!arrivals_.isPlain(wc)) [[unlikely]]
      TRY(arrivals_.check(wc, exchange_));
    auto& receive = cqeOf<Receive>(wc);
    const u32 stamp =
        stamp_.read(receive.memory->peek(KP_GRH_BYTES + stamp_.offset(), stamp_.bytes()).data());
    if (expectsArrival() && (!drives_ || stamp == stamp_.of(exchange_))) {
      if (!drives_) exchange_ = stamp;
      lostInARow_ = 0;
      return take(receive, [this] { number(exchange_ + (drives_ ? 1 : 0)); });
    }
    return discard(receive, stamp);
  }

  [[gnu::noinline]] Status discard(Receive& receive, u32 stamp) {
    if (drives_ && ++late_ > unanswered_)
      return fail(EILSEQ, "data mismatch in iteration {}: an answer came that is numbered {}", exchange_,
                  stamp);
    return connection_.post(receive);
  }

  void patrol(u64 now) override {
    if (!drives_) return;
    const u64 completed = meter_.completed();
    if (std::exchange(seen_, completed) != completed || !expectsArrival() || sourceIsBusy())
      waitingSince_ = now;
    if (now - waitingSince_ < config_.timeout / kLossesPerTimeout) return;

    const Guard guard(connection_.lock());
    if (!connection_.working() || !expectsArrival() || meter_.completed() != seen_) return;
    unanswered_ += 1;
    connection_.record(++lostInARow_ < kLossesPerTimeout
                           ? giveUp()
                           : fail(ETIMEDOUT, "no answer to {} datagrams in a row, up to iteration {}",
                                  lostInARow_, exchange_));
  }

  const Stamp stamp_;
  Counter unanswered_;
  u64 late_ = 0;
  u32 lostInARow_ = 0;
  // The thread's.
  u64 seen_ = kNever;
  u64 waitingSince_ = 0;
};

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  context.run.report().note("transport", nameOf(context.config.transport));
  return usesDatagrams(context.config) ? makeFlow<DatagramLatency>(context)
                                       : makeFlow<AnnouncedPingPong>(context);
}

constexpr WorkloadOps kOps{.plan = PingPong::plan, .createFlow = createFlow};

constexpr Sample kSamples[] = {
    {"slat,count=3,txdepth=1,validate", Sample::kFaults | Sample::kAdapters, Sample::Needs::sends},
    {"slat,size=9k,srq,poll", Sample::kAdapters, Sample::Needs::sends},
    {"slat,srq", Sample::kGuests},
    {"slat,op=send_imm,count=3,rxdepth=1", Sample::kFaults, Sample::Needs::noIwarp},
    {"slat,transport=ud,count=3,validate", Sample::kFaults, Sample::Needs::noIwarp},
};

}  // namespace

extern constinit const Workload kSendLatency{
    .keyword = keywordFor("slat", 3, "Send latency: half a round trip"),
    .headline = Headline::latency,
    .defaults = {.op = Operation::send, .count = 1000},
    .settings = PingPong::kSettings | Settings{Setting::transport},
    .operations = {Operation::send, Operation::sendImm},
    .transports = {Transport::rc, Transport::ud},
    .samples = kSamples,
    .ops = &kOps,
};

}  // namespace krping
