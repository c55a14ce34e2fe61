// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The course of a session, the same for both roles.

#include "krping/run/session.hpp"

#include "krping/command/command.hpp"
#include "krping/run/placement.hpp"
#include "krping/run/tuning.hpp"
#include "krping/verbs/footprint.hpp"

namespace krping {
namespace {

// A peer may take this many connections' worth of preparing in each `timeout`.
constexpr u32 kConnectionsPerTimeout = 16;
constexpr u64 kSettlingNap = kMillisecond;

}  // namespace

Session::Session(Run& run)
    : run_(run), config_(run.config()), endpoint_(watch_, memoryPolicy(config_), config_.timeout) {}

Status Session::run(Run& run) {
  Owned<Session> session = TRY(make<Session>(run));
  const Status outcome = session->conclude(session->conduct());
  run.report().conclude(outcome, session->endpoint_.events());
  run.connectQueue().close();
  run.debug("run {}: closing");
  return run.dismantle(std::move(session));
}

bool Session::close(u64 timeout) {
  bool closed = true;
  for (const Owned<Flow>& flow : flows_) closed &= !flow || flow->close(timeout);
  return endpoint_.close(timeout) && closed;
}

Status Session::conduct() {
  TRY(isClient() ? withRefusal(dial()) : answer());
  run_.debug("run {}: connected to {}", olderPeer_ ? "an older peer" : "krping");
  TRY(withRefusal(arm()));
  TRY(workers_.spawn(watch_, run_.id(), config_, flows_.span(), endpoint_.tick()));
  if (control_) TRY(exchangeReady());
  if (drives()) TRY(chargePackets());
  started_ = true;
  run_.debug("run {}: running {}", nameOf(config_.test));
  return work();
}

Status Session::Watch::check(u64 now) {
  TRY(session_.run_.check(now));
  return session_.control_ ? session_.control_->check(now) : Status();
}

Status Session::plan() {
  TRY(checkBackend(config_));
  ops_ = workloadOf(config_).ops;
  TRY(chooseKeys(config_, endpoint_.device()));
  attr_ = TRY(ops_->plan(config_, endpoint_.device()));
  TRY(tune(config_, endpoint_.device(), clientId_, attr_));
  return place(config_, &endpoint_.device());
}

Status Session::begin() {
  TRY(flows_.allocate(ops_->singleFlow ? 1 : config_.qps));
  if (config_.srq && control_) attr_.srq = TRY(endpoint_.createSrq(attr_.recvDepth * config_.qps));
  const Metering metering{.meters = static_cast<u32>(flows_.size()),
                          .latencies = drives(),
                          .completionsPerIteration = ops_->countsRounds && isClient() ? config_.qps : 1};
  TRY(run_.report().begin(config_, &endpoint_.device(), metering));
  run_.report().note("qps", config_.qps);
  run_.report().note("cq", nameOf(config_.cq));
  run_.report().note("validate", config_.validate);
  if (config_.rate != 0) run_.report().note("rate", config_.rate);
  TRY(notePlacement(config_, endpoint_.device(), run_.report()));
  run_.enter(Run::State::running);
  return {};
}

QpAttr Session::controlAttr() const {
  return {.sendDepth = Control::kSlots,
          .recvDepth = Control::kSlots,
          .inlineBytes = leastInline(endpoint_.device())};
}

Status Session::openControl(Connection& connection) {
  Owned<Control> control = TRY(make<Control>(connection, run_.waiter(), config_.role, config_.timeout));
  control_ = std::move(control);
  return control_->open();
}

Status Session::createDataQueues(Connection& connection, u32 index) {
  QpAttr attr = attr_;
  attr.vector = vectorFor(config_, index);
  return connection.createQp(attr);
}

Result<Flow*> Session::addFlow(Connection& connection, u32 index) {
  const auto part = [&](u64 total) {
    return ops_->countsRounds ? total : share(total, flows_.size(), index);
  };
  Meter& meter = run_.report().meter(index);
  meter.warmUp(part(config_.warmup));
  const u64 warmupOfAll = config_.warmup * (ops_->countsRounds ? flows_.size() : 1);
  flows_[index] = TRY(
      ops_->createFlow({run_, config_, endpoint_, connection, meter, quickest_, index, part(config_.count),
                        warmupOfAll, drives(), olderPeer_, peerRevision(), clientId_}));
  TRY(flows_[index]->prepare());
  return flows_[index].get();
}

PrivateData Session::connectData(u16 index, const PeerBuffer& peerBuffer) const {
  return encode(ConnectData{config_.test, index, clientId_, peerBuffer});
}

Status Session::arm() {
  for (const Owned<Flow>& flow : flows_) {
    TRY(endpoint_.awaitEstablished(flow->connection()));
    if (mayLose()) TRY(aimDatagrams(config_, flow->connection(), run_.report()));
    TRY(endpoint_.registerMemory(flow->connection()));
  }
  noteGrants(config_, flows_[0]->connection(), run_.report());
  for (u32 index = 0; index < flows_.size(); ++index) {
    Connection& connection = flows_[index]->connection();
    ConnectData peer;
    if (!olderPeer_ && !decode(connection.cm().peerData(), peer))
      return fail(EPROTO, "the {} greeted connection {} with data that is not ours", peerName(), index);
    {
      const Guard guard(connection.lock());
      run_.report().meter(index).start(kp_now_ns());
    }
    TRY(flows_[index]->arm(peer.peerBuffer));
    // An iWARP server may not send before it has received something.
    if (isClient() && config_.duplex && endpoint_.device().iwarp())
      TRY(endpoint_.execute(connection, WorkRequest(KP_OP_WRITE)));
  }
  armed_ = true;
  return {};
}

Status Session::exchangeReady() {
  if (!isClient()) TRY(control_->send(MessageType::ready));
  TRY(endpoint_.await(
      "word that the peer is ready", [&] { return control_->heard(MessageType::ready); },
      config_.timeout * (1 + config_.qps / kConnectionsPerTimeout)));
  return isClient() ? control_->send(MessageType::ready) : Status();
}

Status Session::chargePackets() {
  u64 transfers = 0;
  for (const Owned<Flow>& flow : flows_) transfers += flow->firstDepth();
  return packets_.add(transfers * packetBytes(config_.size, endpoint_.device()), "a burst of packets",
                      kPacketOverdraft);
}

Status Session::work() {
  cpuAtStart_ = cpuTime();
  for (const Owned<Flow>& flow : flows_) TRY(flow->perform());
  workers_.start(control_ ? &control_->connection() : nullptr);
  // An older client ends its test by leaving.
  if (!control_) {
    TRY(serveUntil([&] { return isClient() && allFinished(); }));
    haltWork();
    return finale();
  }

  const auto peerIsDone = [&] { return control_->heard(MessageType::done); };
  TRY(serveUntil([&] { return allFinished() && (isClient() || peerIsDone()); }));
  // The peer has no cause to leave yet, so nothing excuses a post that was refused at the last moment.
  TRY(endpoint_.health());
  TRY(control_->sendDone(run_.report().totals()));
  TRY(serveUntil(peerIsDone, config_.duplex ? nullptr : "word that the peer is done"));
  TRY(settle());
  haltWork();
  TRY(checkFinishedWork());
  TRY(endpoint_.checkQuiet());
  return finale();
}

Status Session::finale() {
  for (const Owned<Flow>& flow : flows_) TRY(flow->finale());
  return {};
}

Status Session::settle() {
  if (!flows_[0]->observesPeer()) return {};
  const u64 claimed = control_->done().completed;
  const Status arrived = mayLose() ? awaitStragglers(claimed)
                                   : serveUntil([&] { return served() >= claimed; }, "arrival", kSettlingNap);
  if (served() == claimed || (mayLose() && served() < claimed) ||
      (!arrived && arrived.error().code() != ETIMEDOUT))
    return arrived;
  return fail(EIO, "the {} completed {} transfers, but {} arrived", peerName(), claimed, served());
}

Status Session::awaitStragglers(u64 sent) {
  const u64 patience = control_->heartbeatInterval() / 2;
  u64 seen = kNever;
  u64 giveUpAt = 0;
  const auto over = [&] {
    if (const u64 arrived = served(); std::exchange(seen, arrived) != arrived)
      giveUpAt = kp_now_ns() + patience;
    return seen >= sent || kp_now_ns() >= giveUpAt;
  };
  return serveUntil(over, nullptr, patience / 8);
}

// Without `what` there is no deadline here: the flows' watchdogs and the heartbeats keep one.
Status Session::serveUntil(Condition done, const char* what, u64 nap) {
  const u64 deadline = what != nullptr ? kp_now_ns() + config_.timeout : kNever;
  for (;;) {
    const u64 now = kp_now_ns();
    workers_.work(now);
    const Status healthy = endpoint_.health();
    if (!healthy && !healthy.error().isSecondary()) return healthy;
    if (done()) return {};
    TRY(watch_.check(now));
    TRY(healthy);
    if (now >= deadline) return fail(ETIMEDOUT, "no {} within {t}", what, config_.timeout);
    workers_.rest(now, std::min(deadline, now + std::min(nap, endpoint_.tick())));
  }
}

bool Session::allFinished() const {
  return std::ranges::all_of(flows_, [](const Owned<Flow>& flow) { return flow->finished(); });
}

u64 Session::served() const {
  u64 sum = 0;
  for (const Owned<Flow>& flow : flows_) sum += flow->served();
  return sum;
}

}  // namespace krping
