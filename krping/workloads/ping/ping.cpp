// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/ping/ping.hpp"

namespace krping {
namespace {

// Longer than any valid message, so that a wrong one arrives and can be described.
constexpr u32 kMailSlotSize = 256;
// For each buffer, shared among the connections: waking the thread to map them costs more than a short ping.
constexpr u32 kMostMrs = 16;
// A long count is a measurement, for which more are worth their memory.
constexpr u64 kLongCount = 1000;
constexpr u32 kMostMrsIfLong = 64;

Result<QpAttr> plan(Config& config, const Device& device) {
  if (config.memMode != MemMode::dma) TRY(checkMrLimit(device, config.size));
  if (config.memMode == MemMode::mw) TRY(checkMwSupport(device, config.mwType));
  QpAttr attr = basicQpAttr(config, 0);
  attr.sendDepth = config.given(Setting::txdepth) ? std::max(config.txdepth, PingFlow::kLongestChain)
                                                  : PingFlow::kLongestChain;
  attr.recvDepth = PingFlow::kMailSlots;
  return attr;
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  return context.drives ? makePingClient(context) : makePingServer(context);
}

Settings unused(const Config& config) {
  return config.memMode == MemMode::mw ? Settings() : Settings{Setting::mwType};
}

constexpr WorkloadOps kOps{.plan = plan, .createFlow = createFlow};

constexpr Sample kSamples[] = {
    {"ping,count=2,validate", Sample::kFaults | Sample::kAdapters},
    {"ping,validate,size=5k", Sample::kGuests},
    {"ping,validate,size=100k", Sample::kAdapters},
    {"ping,validate,server_inv", Sample::kAdapters, Sample::Needs::fastReg},
    {"ping,validate,local_dma_lkey", Sample::kAdapters, Sample::Needs::fastReg},
    {.client = "ping,count=2,size=5000,server_inv,validate", .takers = Sample::kFaults, .server = "read_inv"},
    {.client = "ping,count=2,mem_mode=dma,poll", .takers = Sample::kFaults, .server = "mem_mode=dma"},
    {.client = "ping,count=4,qps=2,threads=2,srq,local_dma_lkey",
     .takers = Sample::kFaults,
     .server = "local_dma_lkey"},
    {.client = "ping,count=2,mem_mode=mr,validate",
     .takers = Sample::kFaults,
     .features = kUserSpaceFeatures},
    {.client = "ping,count=2,mem_mode=mw,mw_type=1,validate",
     .takers = Sample::kFaults,
     .features = kUserSpaceFeatures},
    {.client = "ping,count=2,mem_mode=mw,server_inv,validate",
     .takers = Sample::kFaults,
     .features = KP_FEATURE_FAST_REG | KP_FEATURE_MW},
};

}  // namespace

extern constinit const Workload kPing{
    .keyword = keywordFor("ping", 0,
                          "Ping: the server reads the client's buffer and writes it back (the default test)"),
    .headline = Headline::roundTrip,
    .defaults = {.memMode = MemMode::reg},
    .settings = kFlowSettings | kLatencySettings |
                Settings{Setting::txdepth, Setting::mwType, Setting::serverInv, Setting::readInv,
                         Setting::validate, Setting::verbose},
    .unused = unused,
    .unusedByClient =
        [](const Config&) { return Settings{Setting::localDmaLkey}; },  // its buffers need rkeys
    .suitsOlderPeers = true,
    .validatesAlone = true,
    .samples = kSamples,
    .ops = &kOps,
};

PingFlow::PingFlow(const FlowContext& context)
    : Flow(context), mailbox_(connection_), sent_("SEND", Callback::to<&PingFlow::onSent>(this)) {}

Result<Memory*> PingFlow::allocate(u32 access, Memory::Keying ifReregistered) {
  if (!reregisters()) return connection_.allocate(config_.size, access);
  Memory* memory = TRY(connection_.allocate(config_.size, access, ifReregistered));
  // A short or a validated run is there to test, and does so best with one MR under many keys.
  const bool wantsSpeed = !config_.validate && (config_.count == 0 || config_.count > kMostMrs);
  const u32 mrs = (config_.count >= kLongCount ? kMostMrsIfLong : kMostMrs) / config_.qps;
  if (wantsSpeed && config_.size <= kCallbackBytes && mrs > 1)
    TRY(memory->addSpareMrs(connection_.device(), mrs - 1));
  return memory;
}

Status PingFlow::openMailbox() {
  if (config_.readInv && !(olderPeer_ && drives_))
    run_.report().note("read_inv", connection_.device().offers(KP_OP_READ_WITH_INV) ? "native" : "emulated");
  return mailbox_.open(kMailSlots, kMailSlotSize, Mailbox::Reader::to<&PingFlow::onReceived>(this));
}

bool PingFlow::provesRevocation() const {
  const bool usesMws = (drives_ ? config_.memMode : config_.peerMemMode) == MemMode::mw;
  return usesMws && !olderPeer_ && config_.count != 0 && meter_.completed() == meter_.warmup() + quota_;
}

void PingFlow::retireKey() {
  if (registered_ != nullptr) chain_.add(std::exchange(registered_, nullptr)->mr().invalidation());
}

void PingFlow::reregister(Memory& memory, u32 access) {
  retireKey();
  memory.turnToMappedMr();
  memory.mr().nextKey();
  chain_.add(memory.mr().registration(access));
  registered_ = &memory;
}

Status PingFlow::transmit(WorkRequest message) {
  chain_.add(message).signalled(sent_);
  sending_ = true;
  return connection_.post(chain_.take());
}

Status PingFlow::onReceived(ConstBytes message, const Wc& wc) {
  const RemoteBuffer advert = TRY(decodePingMessage(message));
  if (messageWaits_)
    return fail(EPROTO, "the peer sent two messages in a row in ping {}", meter_.completed());
  TRY(onMessage(advert, wc));
  messageWaits_ = sending_;
  return sending_ ? Status() : advance();
}

Status PingFlow::onSent(const Wc& /*wc*/) {
  if (!std::exchange(sending_, false)) return fail(Symptom::extraCompletion, "one SEND completed twice");
  meter_.count(Traffic::send, sizeof(PingMessage));
  onTransmitted();
  return std::exchange(messageWaits_, false) ? advance() : Status();
}

}  // namespace krping
