// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/bw/bandwidth.hpp"

#include <algorithm>

#include "krping/base/wire.hpp"
#include "krping/command/command.hpp"
#include "krping/workloads/table.hpp"

namespace krping::bandwidth {
namespace {

// By default a post and a completion each stand for this much, and at most a quarter of the queue.
constexpr u32 kBatchBytes = 256 * kKiB;
constexpr u32 kLongestBatch = 32;
constexpr u32 kMailSlotSize = Buffer::kGuardBytes;

bool pumps(const Config& config) { return config.role == Role::client || config.duplex; }
bool sinks(const Config& config) { return config.role == Role::server || config.duplex; }
bool receivesData(const Config& config) { return sinks(config) && config.op == Operation::send; }

// A note for each slot and every credit; the last note may still be on its way out as the next is staged.
u32 mailSlots(const Config& config, const Device& device) {
  return (config.op == Operation::write ? dataSlots(config, device) + 1 : 0) + kCreditsPerWindow;
}

class Bandwidth final : public Flow {
 public:
  explicit Bandwidth(const FlowContext& context) : Flow(context), mailbox_(connection_) {
    const auto wakeFlow = FunctionRef<Status()>::to<&Bandwidth::advance>(this);
    if (pumps(config_)) pump_.emplace(context, mailbox_, wakeFlow);
    if (sinks(config_)) sink_.emplace(context, wakeFlow);
  }

  Status prepare() override {
    Report& report = run_.report();
    report.note("op", nameOf(config_.op));
    report.note("post_list", config_.postList);
    report.note("cq_mod", config_.cqMod);
    report.note("inline", connection_.inlineBytes());
    if (pump_) TRY(pump_->prepare());
    return sink_ ? sink_->prepare() : Status();
  }

  Offer offer() const override { return sink_ ? sink_->offer() : Offer(); }

  Status arm(const Offer& peer) override {
    if (pump_) TRY(pump_->arm(peer));
    if (!needsCredits(config_)) return {};
    if (!receivesData(config_))
      return mailbox_.open(mailSlots(config_, connection_.device()), kMailSlotSize,
                           Mailbox::Reader::to<&Bandwidth::onMail>(this));
    const Guard guard(connection_.lock());
    connection_.onReceive(Callback::to<&Bandwidth::onReceive>(this));
    return sink_->arm();
  }

  Status checkLanding(Role driver) const override {
    if (driver == config_.role) return pump_->checkLanding();
    return sink_ ? sink_->checkLanding() : Status();
  }

  Status verify() override {
    if (pump_ && index_ == 0) run_.report().note("depth", pump_->deepest());
    if (pump_) TRY(pump_->verify());
    return sink_ ? sink_->verify() : Status();
  }

  u32 firstDepth() const override { return pump_->deepest(); }
  bool observesPeer() const override { return sink_ && needsCredits(config_); }

 private:
  Status iterate(u64 /*now*/) override {
    pump_->start();
    return advance();
  }

  Status onCredit() { return pump_ ? pump_->takeCredit() : fail(EPROTO, "the client sent an empty message"); }

  Status onMail(ConstBytes message, const Completion& /*completion*/) {
    if (message.empty())
      TRY(onCredit());
    else if (sink_ && message.size() == sizeof(u64))
      TRY(sink_->takeNote(WireReader(message).take<u64>()));
    else
      return fail(EPROTO, "the peer sent a message of {} bytes that is no credit", message.size());
    return advance();
  }

  Status onReceive(const Completion& completion) {
    if (completion.byte_length != 0 || !pump_) {
      TRY(sink_->takeSend(completion));
    } else {
      TRY(connection_.post(requestOf<Receive>(completion)));
      TRY(onCredit());
    }
    return advance();
  }

  // After every event: posts what may be posted, and hands the CPU what is due.
  Status advance() {
    if (sink_) {
      served_ = sink_->consumed();
      TRY(sink_->postCredits());
    }
    if (pump_) {
      TRY(pump_->post());
      if (pump_->finished() && !finished()) finish();
    }
    if (!config_.validate || crunching_) return {};

    const u64 due = (pump_ ? pump_->beginBacklog() : 0) + (sink_ ? sink_->beginBacklog() : 0);
    crunching_ = due != 0;
    return crunching_ ? offload(due * config_.size) : Status();
  }

  Status crunch() override {
    if (pump_) TRY(pump_->crunch());
    return sink_ ? sink_->crunch() : Status();
  }

  Status resume() override {
    crunching_ = false;
    if (pump_) pump_->endBacklog();
    if (sink_) TRY(sink_->endBacklog());
    return advance();
  }

  const char* awaited() const override {
    return needsCredits(config_) ? "a completion, or the peer's credit" : "a completion";
  }

  Mailbox mailbox_;
  std::optional<Pump> pump_;
  std::optional<Sink> sink_;
  bool crunching_ = false;
};

Result<QueueShape> plan(Config& config, const Device& device) {
  TRY(fitToDevice(config, device));
  const u32 batch = std::max(std::min({kBatchBytes / config.size, kLongestBatch, config.txdepth / 4}), 1U);
  if (config.postList == 0) config.postList = batch;
  if (config.cqMod == 0) config.cqMod = batch;

  const bool small = config.op != Operation::read && config.size <= kUsualInline;
  QueueShape shape = basicShape(config, small && pumps(config) ? config.size : 0);
  shape.reads = config.op == Operation::read ? config.txdepth : 1;
  shape.sendDepth = kCreditsPerWindow + (pumps(config) ? config.txdepth : 0);
  if (config.op == Operation::write) shape.sendDepth += dataSlots(config, device) + 1;  // notes, or the READ
  if (receivesData(config))
    shape.recvDepth = sinkSlots(config, device) + kCreditsPerWindow;
  else if (needsCredits(config))
    shape.recvDepth = mailSlots(config, device);
  else if (!pumps(config))
    shape.cqMode = KP_CQ_SOFTIRQ;  // a target has nothing to poll for
  return shape;
}

}  // namespace
}  // namespace krping::bandwidth

constinit const krping::Workload krping::kBandwidth{
    .plan = bandwidth::plan, .createFlow = makeFlow<bandwidth::Bandwidth>, .logsDelta = true};
