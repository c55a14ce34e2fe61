// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/fr/fast_reg.hpp"

namespace krping {
namespace {

constexpr u32 kTargetAccess = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ;

constexpr u32 kMostReads = 255;

bool pipelined(const Config& config) { return config.fr == 3 || config.fr >= 5; }

// These say that the request left this host.
bool blamesPeer(u32 status) { return status >= KP_WC_REM_INV_REQ_ERR && status <= KP_WC_RNR_RETRY_EXC_ERR; }

Result<QpAttr> plan(Config& config, const Device& device) {
  if (config.role == Role::client || config.duplex) {
    if (!backendHas(KP_FEATURE_FAST_REG))
      return unsupported("only the kernel can post a registration: run fr in the module");
    TRY(device.require(KP_OP_REG_MR));
    if (config.fr != 2) TRY(device.require(KP_OP_LOCAL_INV));
    TRY(checkMrLimit(device, config.size));
  }
  TRY(fitToDevice(config, device));
  QpAttr attr = basicQpAttr(config, 0);
  attr.sendDepth = FastRegFlow::kLongestChain * (pipelined(config) ? fastRegChains(config) : 1);
  attr.reads = kMostReads;
  return attr;
}

Result<Owned<Flow>> createFlow(const FlowContext& context) {
  if (!context.drives) return makeFlow<FastRegFlow>(context);
  return pipelined(context.config) ? makeFastRegPipeline(context) : makeFastRegScript(context);
}

Status checkChain(const Config& config) {
  const u32 chain = config.fr - 3;
  if (config.txdepth >= chain) return {};
  return fail(EINVAL, "fr={} needs a txdepth of at least {}, not {}", config.fr, chain, config.txdepth);
}

constexpr WorkloadOps kScriptOps{
    .plan = plan, .createFlow = createFlow, .countsRounds = true, .movesNoPayload = true};
constexpr WorkloadOps kRateOps{.plan = plan, .createFlow = createFlow, .movesNoPayload = true};
constexpr WorkloadOps kTrafficOps{.plan = plan, .createFlow = createFlow};

constexpr Option kKeyword{.name = "fr",
                          .kind = Kind::numberedTest,
                          KRPING_FIELD(fr),
                          .choice = 6,
                          .least = 1,
                          .most = 6,
                          .sharing = Sharing::dictated,
                          .tag = kVariantTag,
                          .help = "Fast-registration tests"};

// A script posts a few requests at a time from the run's thread, and checks them all.
constexpr Settings kScriptSettings =
    (kFlowSettings - Settings{Setting::threads, Setting::localDmaLkey}) | Settings{Setting::fr};
constexpr Settings kRateSettings =
    kScriptSettings | Settings{Setting::txdepth, Setting::threads, Setting::validate};
constexpr Settings kTrafficSettings = kRateSettings | Settings{Setting::duplex};
// Only the sources of its WRITEs need no MR.
constexpr Settings kWritingSettings = kTrafficSettings | Settings{Setting::localDmaLkey};

constexpr Workload variant(const WorkloadOps& ops, Settings settings) {
  const bool movesData = !ops.movesNoPayload;
  return {
      .keyword = kKeyword,
      .headline = Headline::rate,
      .defaults = {.count = ops.countsRounds ? 1U : 0U},
      .settings = settings,
      .unusedByServer =
          [](const Config& agreed) { return agreed.duplex ? Settings() : PassiveTarget::kUnused; },
      .checkAmounts = movesData ? checkChain : nullptr,
      .suitsOlderPeers = !movesData,
      .ops = &ops,
  };
}

constexpr Workload kVariants[] = {
    variant(kScriptOps, kScriptSettings),
    variant(kScriptOps, kScriptSettings - Settings{Setting::count, Setting::duration}),  // one round ends it
    variant(kRateOps, kRateSettings),
    variant(kScriptOps, kScriptSettings),
    variant(kTrafficOps, kTrafficSettings),
    variant(kTrafficOps, kWritingSettings),
};
static_assert(std::size(kVariants) == kKeyword.most);

constexpr Sample kSamples[] = {
    {"fr=1", Sample::kFaults | Sample::kAdapters | Sample::kGuests, Sample::Needs::fastReg},
    {"fr=2", Sample::kFaults | Sample::kAdapters | Sample::kGuests, Sample::Needs::fastReg},
    {"fr=3,count=9,txdepth=4,size=9000", Sample::kFaults},
    {"fr=3,validate,size=100k", Sample::kAdapters, Sample::Needs::fastReg},
    {"fr=3,txdepth=4", Sample::kGuests},
    {"fr=4", Sample::kFaults | Sample::kAdapters | Sample::kGuests, Sample::Needs::fastReg},
    {"fr=5,count=5,txdepth=4,duplex,validate", Sample::kFaults},
    {"fr=5,duplex,validate,size=9k", Sample::kAdapters, Sample::Needs::fastReg},
    {"fr=5,txdepth=4", Sample::kGuests},
    {"fr=6,count=5,txdepth=6,validate", Sample::kFaults},
    {"fr=6,duplex,size=9k", Sample::kAdapters, Sample::Needs::fastReg},
    {"fr=6,txdepth=6", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kFastReg{
    .keyword = kKeyword,
    .headline = Headline::rate,
    .settings = kWritingSettings,
    .samples = kSamples,
    .variants = kVariants,
};

FastRegFlow::FastRegFlow(const FlowContext& context) : Flow(context) {
  for (Doomed& doomed : doomed_) {
    doomed.callback = Callback::to<&FastRegFlow::onDoomed>(this);
    doomed.mayFail = true;
  }
}

bool FastRegFlow::endsWithError() const {
  return config_.fr % 2 == 0 || (pipelined(config_) && config_.validate);
}

Status FastRegFlow::prepare() {
  run_.report().note("fr", config_.fr);
  if (drives_) run_.report().note("validated", olderPeer_ ? "completions" : "data");
  if (drives_ && !config_.duplex) return {};

  // Our own `validate` says nothing of the client's. Its verdict comes over the control connection.
  if (!drives_) connection_.expectErrors();
  target_ = TRY(connection_.allocate(config_.size, kTargetAccess));
  patternOf(config_, index_, config_.role, 0).fill(target_->cpu().bytes());
  return {};
}

PeerBuffer FastRegFlow::bufferForPeer() const {
  return target_ != nullptr ? PeerBuffer{target_->advert(), 1} : PeerBuffer();
}

Status FastRegFlow::arm(const PeerBuffer& peer) {
  peer_ = peer.buffer;
  return drives_ && !olderPeer_ ? checkPeerBuffer(peer, config_.size) : Status();
}

Status FastRegFlow::verify() {
  for (const Memory& memory : connection_.memory()) TRY(memory.checkGuards("a region"));
  return {};
}

Result<Memory*> FastRegFlow::allocateMr() {
  return connection_.allocate(config_.size, mrAccess(), Memory::Keying::managed);
}

Status FastRegFlow::expectFailure(const char* what, std::span<WorkRequest> requests) {
  // Some drivers report the failure as a flush, which proves nothing on a connection that was down already.
  TRY(connection_.health());
  const Status posted = postDoomed(requests);
  // The kernel lets a driver refuse a bad request at once. Its QP then lives on, and flushes nothing.
  if (isRefusedPost(posted) && connection_.taken() == 0) {
    run_.report().note("expected_status", "refused at the post");
    return connection_.health();
  }
  TRY(posted);
  // The server sends no more heartbeats by now, so its silence must not be what is noticed first.
  const u64 patience = config_.timeout / 2;
  TRY(endpoint_.await(
      "completion of the request that must fail", [&] { return doomed_[0].back.load(); }, patience));

  const u32 status = doomed_[0].status;
  if (status == KP_WC_SUCCESS) return fail(Symptom::accepted, "{} succeeded, where it must fail", what);
  if (blamesPeer(status))
    return fail(symptomOfStatus(status),
                "{} went out on the wire, where it must fail locally: its status is {}", what,
                kp_status_name(status));

  // As ib_drain_qp() does. siw flushes nothing until then.
  if (requests.size() > 1) TRY(connection_.setError());
  for (const Doomed& follower : std::span(doomed_).subspan(1, requests.size() - 1)) {
    TRY(endpoint_.await(
        "flush of the requests behind the one that failed", [&] { return follower.back.load(); }, patience));
    if (follower.status != KP_WC_WR_FLUSH_ERR)
      return fail(symptomOfStatus(follower.status), "the {} behind {} was not flushed: its status is {}",
                  follower.name, what, kp_status_name(follower.status));
  }
  run_.report().note("expected_status", kp_status_name(status));
  return {};
}

Status FastRegFlow::postDoomed(std::span<WorkRequest> requests) {
  const Guard guard(connection_.lock());
  connection_.expectErrors();
  for (size_t index = 0; index < requests.size(); ++index) {
    doomed_[index].name = nameOf(static_cast<kp_opcode>(requests[index].opcode));
    requests[index].signalled(doomed_[index]);
  }
  return connection_.post(requests);
}

Status FastRegFlow::onDoomed(const Wc& wc) {
  auto& doomed = cqeOf<Doomed>(wc);
  if (doomed.back) return fail(Symptom::extraCompletion, "one {} completed twice", doomed.name);
  doomed.status = wc.status;
  doomed.back = true;
  run_.waiter().wake();
  return {};
}

// By itself: were the key alive, a request that failed behind the WRITE could get it flushed all the same.
Status FastRegFlow::expectDeadKey(Memory& memory) {
  const Mr& mr = memory.mr();
  WorkRequest write = WorkRequest::write(mr.local(0, mr.advert().length), peer_);
  return expectFailure("a WRITE from an invalidated region", {&write, 1});
}

}  // namespace krping
