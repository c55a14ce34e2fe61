// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/common/announced.hpp"

#include <algorithm>

namespace krping {

[[gnu::always_inline]] inline Status AnnouncedPingPong::onReceive(const Wc& wc) {
  return arrivals_.isPlain(wc) ? take(cqeOf<Receive>(wc), [] {}) : judgeAndTake(wc);
}

[[gnu::noinline]] Status AnnouncedPingPong::judgeAndTake(const Wc& wc) {
  TRY(arrivals_.check(wc, exchange_));
  return take(cqeOf<Receive>(wc), [] {});
}

[[gnu::noinline]] Status AnnouncedPingPong::keep(Receive& receive) {
  arrival_.store(&receive, std::memory_order_relaxed);
  return check();
}

[[gnu::noinline]] Status AnnouncedPingPong::catchUpWith(Receive& receive, u64 arrivedAt) {
  const u64 answeredAt = timeOfAnswer();
  countArrival();
  catchUp(arrivedAt, answeredAt);
  return connection_.post(receive);
}

AnnouncedPingPong::AnnouncedPingPong(const FlowContext& context)
    : PingPong(context),
      arrivals_(config_, index_),
      onReceive_(Callback::to<&AnnouncedPingPong::onReceive>(this)) {}

// Receives share their memory, unless what each brings is looked at. That of a WRITE's stays untouched.
Status AnnouncedPingPong::prepare() {
  const u32 length = isWrite(config_.op) ? 1 : headerBytes(config_) + config_.size;
  const bool separate = usesDatagrams(config_) || (config_.validate && isSend(config_.op));
  TRY(receives_.allocate(connection_.attr().recvDepth));
  const Memory* memory = nullptr;
  for (Receive& receive : receives_) {
    if (memory == nullptr || separate)
      memory = TRY(allocateFor(config_, connection_, length, KP_ACCESS_LOCAL_WRITE));
    receive.aim(*memory, 0, length);
  }
  if (receives_.size() == 1) mayHurry_ = false;
  run_.report().note("rxdepth", receives_.size());
  return PingPong::prepare();
}

Status AnnouncedPingPong::arm(const PeerBuffer& peer) {
  TRY(PingPong::arm(peer));
  const Guard guard(connection_.lock());
  connection_.onReceive(onReceive_);
  for (Receive& receive : receives_) TRY(connection_.post(receive));
  return {};
}

// A shared queue need not hand its receives out in order.
Status AnnouncedPingPong::checkLanding(Role /*driver*/) const {
  const auto check = [&](const Receive& receive) {
    const ConstBytes data = landingOf(receive).peek(headerBytes(config_), config_.size);
    return checkReceived(connection_, patterned(data), peersPattern(0));
  };
  const auto landed = [&](const Receive& receive) { return check(receive).has_value(); };
  return connection_.sharesReceives() && usesDatagrams(config_) && std::ranges::any_of(receives_, landed)
             ? Status()
             : check(receives_[0]);
}

Status AnnouncedPingPong::verify() {
  for (const Receive& receive : receives_) TRY(receive.memory->checkGuards("a receive buffer"));
  return PingPong::verify();
}

Status AnnouncedPingPong::checkArrival() {
  const CpuAccess cpu =
      landingOf(*arrival_.load(std::memory_order_relaxed)).cpu(headerBytes(config_), config_.size);
  TRY(peersPattern(exchange_).check(patterned(cpu.bytes()), exchange_));
  std::ranges::fill(cpu.bytes(), 0);
  return {};
}

// A lone receive must be back before the peer has cause to send.
void AnnouncedPingPong::beforePost(u64 /*exchange*/) {
  if (receives_.size() == 1) connection_.record(repost());
}

Status AnnouncedPingPong::afterArrival() {
  countArrival();
  return repost();
}

Status AnnouncedPingPong::repost() {
  Receive* receive = arrival_.load(std::memory_order_relaxed);
  arrival_.store(nullptr, std::memory_order_relaxed);
  return receive != nullptr ? connection_.post(*receive) : Status();
}

}  // namespace krping
