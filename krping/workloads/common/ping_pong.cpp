// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/common/ping_pong.hpp"

#include "krping/command/command.hpp"

namespace krping {
namespace {

// One is posted while the other is being looked at.
constexpr u32 kUsualReceives = 2;

}  // namespace

Result<QpAttr> PingPong::plan(Config& config, const Device& device) {
  QpAttr attr = TRY(planOperation(config, device));
  if (config.cqMod == 0) config.cqMod = std::max(config.txdepth / 2, 1U);
  if (config.validate && usesDatagrams(config)) config.cqMod = 1;  // see sourceIsBusy()
  TRY(checkReceiveDepth(config, device));
  if (takesReceive(config.op))
    attr.recvDepth = config.given(Setting::rxdepth) ? config.rxdepth : kUsualReceives;
  return attr;
}

PingPong::PingPong(const FlowContext& context)
    : Flow(context),
      mayHurry_(!config_.validate),
      requests_(config_, connection_, index_),
      signal_(nameOf(opcodeOf(config_.op)), Callback::to<&PingPong::onSignal>(this)),
      step_(drives_ ? Step::resting : Step::waiting),
      nextSignal_(config_.cqMod == 1 ? &signal_ : nullptr),
      untilSignal_(config_.cqMod),
      freeSlots_(config_.txdepth) {
  meter_.standsFor(trafficOf(config_.op), config_.size);
}

Status PingPong::prepare() {
  if (isWrite(config_.op)) in_ = TRY(connection_.allocate(config_.size, targetAccess(config_.op)));
  out_ = TRY(allocateFor(config_, connection_, config_.size, 0));
  patternOf(config_, index_, config_.role, 0).fill(out_->cpu().bytes());
  if (connection_.payload(*out_, 0, config_.size).isInline) inlineData_ = out_->cpu().bytes().data();
  run_.report().note("op", nameOf(config_.op));
  run_.report().note("inline", connection_.inlineBytes());
  run_.report().note("sges", config_.sges);
  return requests_.allocate(1);
}

PeerBuffer PingPong::bufferForPeer() const {
  return in_ != nullptr ? PeerBuffer{in_->advert(), 1} : PeerBuffer();
}

Status PingPong::arm(const PeerBuffer& peer) {
  if (in_ != nullptr) TRY(checkPeerBuffer(peer, config_.size));
  peer_ = peer.buffer;
  const Guard guard(connection_.lock());
  qp_ = connection_.qp();
  return stage();
}

Status PingPong::verify() { return in_ != nullptr ? in_->checkGuards("the target") : Status(); }

Status PingPong::stage() { return connection_.stage(requests_.make(0, exchange_, *out_, 0, peer_)); }

void PingPong::awaitArrival() {
  const bool hurries = mayHurry_ && freeSlots_ != 0 && !connection_.heedsPosts();
  hurriesUntil_ = !hurries ? 0 : drives_ ? hurriesUntil() : kNever;
  enter(Step::waiting);
}

Status PingPong::iterate(u64 /*now*/) { return transmit(); }

Status PingPong::check() {
  stopwatch_.stop(clock_.now());
  hurriesUntil_ = 0;
  if (!expectsArrival())
    return fail(EPROTO, "a transfer came out of turn in iteration {}", meter_.completed());
  if (!sourceIsBusy()) return beginChecking();
  enter(Step::held);
  return {};
}

Status PingPong::beginChecking() {
  enter(Step::checking);
  return config_.validate ? offload(config_.size) : resume();
}

Status PingPong::processData() {
  TRY(checkArrival());
  patternOf(config_, index_, config_.role, exchange_ + (drives_ ? 1 : 0)).fill(out_->cpu().bytes());
  return {};
}

Status PingPong::resume() {
  if (!drives_) return transmit();
  enter(Step::resting);
  TRY(afterArrival());
  account(stopwatch_.endedAt());
  return proceed(stopwatch_.endedAt());
}

Status PingPong::giveUp() {
  const u64 now = clock_.now();
  hurriesUntil_ = 0;
  enter(Step::resting);
  ++exchange_;
  if (config_.validate) patternOf(config_, index_, config_.role, exchange_).fill(out_->cpu().bytes());
  meter_.complete(now, 0);
  return proceed(now);
}

Status PingPong::transmit() {
  if (freeSlots_ == 0) {
    enter(Step::stalled);
    return {};
  }
  if (config_.validate) TRY(stage());
  beforePost(exchange_);
  const u64 began = clock_.now();
  TRY(connection_.repeat(1, nextSignal_));
  stopwatch_.posted(began, clock_.now(), lateness(began));
  countPost();
  if (!drives_) {
    TRY(afterArrival());
    account(began);
  }
  awaitArrival();
  return {};
}

Status PingPong::onSignal(const Wc& /*wc*/) {
  if (!awaitsSignal()) return fail(Symptom::extraCompletion, "one {} completed twice", signal_.name);
  signalsDue_ = signalsDue_ - 1;
  freeSlots_ += config_.cqMod;
  if (step_ == Step::held) return beginChecking();
  return step_ == Step::stalled ? transmit() : Status();
}

const char* PingPong::awaited() const {
  if (sourceIsBusy()) return "the datagram's SEND to complete";
  return step_ == Step::stalled ? "a completion to free the send queue" : "the server's answer";
}

}  // namespace krping
