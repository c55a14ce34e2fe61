// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/bw/bandwidth.hpp"

#include <algorithm>

#include "krping/base/wire.hpp"
#include "krping/command/command.hpp"

namespace krping::bandwidth {
namespace {

// By default a post and a completion each stand for this much, and at most a quarter of the queue.
constexpr u32 kBatchBytes = 256 * kKiB;
constexpr u32 kLongestBatch = 32;
constexpr u32 kMailSlotSize = Buffer::kGuardBytes;

bool initiates(const Config& config) { return config.role == Role::client || config.duplex; }
bool isTarget(const Config& config) { return config.role == Role::server || config.duplex; }
bool receivesData(const Config& config) { return isTarget(config) && takesReceive(config.op); }

// A note for each slot and every credit; the last note may still be on its way out as the next is staged.
u32 mailSlots(const Config& config, const Device& device) {
  return (needsNotes(config) ? dataSlots(config, device) + 1 : 0) + kCreditsPerWindow;
}

class Bandwidth final : public Flow {
 public:
  explicit Bandwidth(const FlowContext& context) : Flow(context), mailbox_(connection_) {
    const auto wakeFlow = FunctionRef<Status()>::to<&Bandwidth::advance>(this);
    if (initiates(config_)) initiator_.emplace(context, pace_, clock_, mailbox_, wakeFlow);
    if (isTarget(config_)) target_.emplace(context, clock_, wakeFlow);
  }

  Status prepare() override {
    Report& report = run_.report();
    report.note("op", nameOf(config_.op));
    report.note("transport", nameOf(config_.transport));
    report.note("sges", config_.sges);
    if (receivesData(config_)) report.note("rxdepth", targetSlots(config_, connection_.device()));
    report.note("post_list", config_.postList);
    report.note("cq_mod", config_.cqMod);
    report.note("inline", connection_.inlineBytes());
    if (initiator_) TRY(initiator_->prepare());
    return target_ ? target_->prepare() : Status();
  }

  PeerBuffer bufferForPeer() const override { return target_ ? target_->bufferForPeer() : PeerBuffer(); }

  Status arm(const PeerBuffer& peer) override {
    if (initiator_) TRY(initiator_->arm(peer));
    if (!target_ && takesReceive(config_.op)) run_.report().note("rxdepth", peer.slots);
    if (!receivesData(config_) && !needsCredits(config_)) return {};
    if (!receivesData(config_))
      return mailbox_.open(mailSlots(config_, connection_.device()), kMailSlotSize,
                           Mailbox::Reader::to<&Bandwidth::onMail>(this));
    const Guard guard(connection_.lock());
    connection_.onReceive(Callback::to<&Bandwidth::onReceive>(this));
    return target_->arm();
  }

  Status checkLanding(Role driver) const override {
    if (driver == config_.role) return initiator_->checkLanding();
    return target_ ? target_->checkLanding() : Status();
  }

  Status verify() override {
    if (initiator_ && index_ == 0) run_.report().note("depth", initiator_->deepest());
    if (initiator_) TRY(initiator_->verify());
    return target_ ? target_->verify() : Status();
  }

  u32 firstDepth() const override { return initiator_->deepest(); }
  bool observesPeer() const override { return target_ && (needsCredits(config_) || usesDatagrams(config_)); }

 private:
  Status iterate(u64 /*now*/) override {
    initiator_->start();
    return advance();
  }

  // The initiator ends the run itself, with a completion.
  Status afterPause(u64 now) override { return iterate(now); }

  Status onCredit() {
    return initiator_ ? initiator_->takeCredit() : fail(EPROTO, "the client sent an empty message");
  }

  Status onMail(ConstBytes message, const Wc& /*wc*/) {
    if (message.empty())
      TRY(onCredit());
    else if (target_ && message.size() == sizeof(u64))
      TRY(target_->takeNote(WireReader(message).take<u64>()));
    else
      return fail(EPROTO, "the peer sent a message of {} bytes that is no credit", message.size());
    return advance();
  }

  Status onReceive(const Wc& wc) {
    if (wc.byte_length != 0 || wc.flags != 0 || !initiator_ || usesDatagrams(config_)) {
      TRY(target_->takeArrival(wc));
    } else {
      TRY(connection_.post(cqeOf<Receive>(wc)));
      TRY(onCredit());
    }
    return advance();
  }

  // After every event: posts what may be posted, and hands the CPU what is due.
  Status advance() {
    if (target_) {
      served_ = target_->consumed();
      if (!usesDatagrams(config_)) TRY(target_->postCredits());
    }
    if (initiator_) {
      TRY(initiator_->post());
      if (initiator_->finished() && !finished()) finish();
      if (const std::optional<u64> due = initiator_->nextDue()) pauseUntil(*due);
    }
    if (!config_.validate || processing_) return {};

    const u64 due =
        (initiator_ ? initiator_->beginBacklog() : 0) + (checksLater() ? target_->beginBacklog() : 0);
    processing_ = due != 0;
    return processing_ ? offload(due * config_.size) : Status();
  }

  bool checksLater() const { return target_ && !usesDatagrams(config_); }

  Status processData() override {
    if (initiator_) TRY(initiator_->processData());
    return checksLater() ? target_->processData() : Status();
  }

  Status resume() override {
    processing_ = false;
    if (initiator_) initiator_->endBacklog();
    if (checksLater()) TRY(target_->endBacklog());
    return advance();
  }

  const char* awaited() const override {
    return needsCredits(config_) ? "a completion, or the peer's credit" : "a completion";
  }

  Mailbox mailbox_;
  std::optional<Initiator> initiator_;
  std::optional<Target> target_;
  bool processing_ = false;
};

Result<QpAttr> plan(Config& config, const Device& device) {
  QpAttr attr = TRY(planOperation(config, device));
  const u32 batch = std::max(std::min({kBatchBytes / config.size, kLongestBatch, config.txdepth / 4}), 1U);
  if (config.postList == 0) config.postList = batch;
  if (config.cqMod == 0) config.cqMod = config.rate != 0 ? 1 : batch;  // only a completion gives a latency

  if (!initiates(config) && !attr.inlineRequired) attr.inlineBytes = 0;
  attr.reads = fetches(config.op) ? config.txdepth : 1;
  attr.repeats = initiates(config) ? std::min<u32>(config.postList, KP_LONGEST_REPEAT) : 0;
  attr.sendDepth = kCreditsPerWindow + (initiates(config) ? config.txdepth : 0);
  if (config.op == Operation::write) attr.sendDepth += dataSlots(config, device) + 1;  // notes, or the READ
  if (receivesData(config)) {
    TRY(checkReceiveDepth(config, device));
    attr.recvDepth = targetSlots(config, device) + kCreditsPerWindow;
  } else if (needsCredits(config)) {
    attr.recvDepth = mailSlots(config, device);
  } else if (!initiates(config)) {
    attr.cqMode = KP_CQ_SOFTIRQ;  // a target has nothing to poll for
  }
  return attr;
}

Settings unusedByServer(const Config& agreed) {
  if (agreed.duplex) return {};
  const Settings posting{Setting::postList, Setting::cqMod, Setting::inlineBytes, Setting::sges};
  if (takesReceive(agreed.op)) return posting;
  if (needsCredits(agreed)) return posting | Settings{Setting::localDmaLkey};
  // Only validated READs have more than one slot.
  return posting | PassiveTarget::kUnused |
         (agreed.validate && !isAtomic(agreed.op) ? Settings() : Settings{Setting::txdepth});
}

constexpr WorkloadOps kOps{.plan = plan, .createFlow = makeFlow<Bandwidth>, .logsDelta = true};

constexpr Sample kSamples[] = {
    {"bw,count=9,txdepth=4,cq_mod=3,post_list=2", Sample::kFaults},
    {"bw,count=9,txdepth=4,size=3000,validate,duplex", Sample::kFaults},
    {"bw,op=read,count=9,txdepth=4,warmup=2,validate", Sample::kFaults},
    {"bw,op=send,count=9,txdepth=2,duplex,poll", Sample::kFaults},
    {"bw,op=write_imm,count=9,txdepth=4,rate=100000,validate", Sample::kFaults, Sample::Needs::noIwarp},
    {"bw,transport=ud,count=9,txdepth=4,duplex", Sample::kFaults, Sample::Needs::noIwarp},
    {"bw,size=8", Sample::kAdapters},
    {"bw,validate,duplex,size=5k", Sample::kAdapters},
    {"bw,op=read,validate,size=5k", Sample::kAdapters},
    {"bw,txdepth=4,qps=2,threads=2", Sample::kGuests},
    {"bw,op=send,txdepth=4,duplex,validate", Sample::kAdapters | Sample::kGuests, Sample::Needs::sends},
};

}  // namespace
}  // namespace krping::bandwidth

namespace krping {

extern constinit const Workload kBandwidth{
    .keyword = keywordFor("bw", 4, "Bandwidth and message rate"),
    .headline = Headline::bandwidth,
    .defaults = {.count = 5000, .txdepth = 128},
    .settings = kFlowSettings | Settings{Setting::op, Setting::duplex, Setting::transport, Setting::warmup,
                                         Setting::rate, Setting::txdepth, Setting::rxdepth, Setting::sges,
                                         Setting::rdAtomic, Setting::postList, Setting::cqMod,
                                         Setting::inlineBytes, Setting::validate},
    .unused = unusedByOperation,
    .unusedByServer = bandwidth::unusedByServer,
    .operations = {Operation::write, Operation::read, Operation::send, Operation::fetchAdd,
                   Operation::compareSwap, Operation::writeImm, Operation::sendImm},
    .transports = {Transport::rc, Transport::ud},
    .samples = bandwidth::kSamples,
    .ops = &bandwidth::kOps,
};

}  // namespace krping
