// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/workloads/bw/bandwidth.hpp"

namespace krping::bandwidth {

Target::Target(const FlowContext& context, const Clock& clock, FunctionRef<Status()> wakeFlow)
    : config_(context.config),
      connection_(context.connection),
      meter_(context.meter),
      index_(context.index),
      wakeFlow_(wakeFlow),
      slots_(targetSlots(config_, connection_.device())),
      judge_(config_, index_),
      clock_(clock),
      creditSent_("a credit's SEND", Callback::to<&Target::onCreditSent>(this)) {}

Status Target::prepare() {
  if (takesReceive(config_.op)) TRY(prepareReceives());
  if (isSend(config_.op)) return {};

  const u32 reading = connection_.device().iwarp() && isWrite(config_.op) ? KP_ACCESS_REMOTE_READ : 0;
  TRY(ring_.allocate(connection_, config_, config_.validate ? slots_ : 1,
                     targetAccess(config_.op) | reading));
  for (u32 slot = 0; slot < ring_.slots() && fetches(config_.op); ++slot)
    fillSource(config_, index_, slot, ring_.cpu(slot).bytes());
  return {};
}

// With `duplex`, the credits for this end's initiator come in through the same receives. A WRITE's stays
// untouched.
Status Target::prepareReceives() {
  const u32 length = isSend(config_.op) ? headerBytes(config_) + config_.size : 1;
  TRY(receives_.allocate(slots_ + (config_.duplex && needsCredits(config_) ? kCreditsPerWindow : 0)));
  TRY(arrivals_.allocate(slots_));
  const Memory* memory = nullptr;
  for (Receive& receive : receives_) {
    if (memory == nullptr || checksReceives())
      memory = TRY(allocateFor(config_, connection_, length, KP_ACCESS_LOCAL_WRITE));
    receive.aim(*memory, 0, length);
  }
  return {};
}

PeerBuffer Target::bufferForPeer() const {
  return {isSend(config_.op) ? RemoteBuffer() : ring_.memory().advert(), slots_};
}

Status Target::arm() {
  for (Receive& receive : receives_) TRY(connection_.post(receive));
  return {};
}

Status Target::checkLanding() const {
  if (isWrite(config_.op)) return expected(0).checkLanded(ring_.memory().peek(0, config_.size));
  if (!isSend(config_.op)) return {};
  return checkReceived(connection_, receives_[0].memory->peek(headerBytes(config_), config_.size),
                       expected(0));
}

Status Target::verify() const {
  if (!isSend(config_.op)) TRY(ring_.memory().checkGuards("the target"));
  for (const Receive& receive :
       receives_.span().first(checksReceives() ? receives_.size() : std::min<size_t>(receives_.size(), 1)))
    TRY(receive.memory->checkGuards("a receive buffer"));
  return {};
}

Status Target::takeArrival(const Wc& wc) {
  if (!judge_.isPlain(wc)) TRY(judge_.check(wc, arrived_));
  auto& receive = cqeOf<Receive>(wc);
  if (usesDatagrams(config_)) {
    if (config_.validate) TRY(checkDatagram(receive));
  } else if (arrived_ == credited_ + slots_) {
    return fail(EPROTO, "the peer sent transfer {} without credit", arrived_);
  } else if (config_.validate) {
    arrival(arrived_++) = &receive;
    return {};
  }
  ++arrived_;
  account();
  return connection_.post(receive);
}

// It is short enough for a callback.
Status Target::checkDatagram(const Receive& receive) const {
  const Stamp stamp(config_.size);
  const CpuAccess cpu = receive.memory->cpu(headerBytes(config_), config_.size);
  const u32 transfer = stamp.read(&cpu.bytes()[stamp.offset()]);
  TRY(expected(transfer).check(cpu.bytes().first(stamp.offset()), transfer));
  std::ranges::fill(cpu.bytes(), 0);
  return {};
}

Status Target::takeNote(u64 written) {
  if (written <= arrived_ || written > credited_ + slots_)
    return fail(EPROTO, "the peer claims {} WRITEs, after {} and with credit for {}", written, arrived_,
                credited_ + slots_);
  arrived_ = written;
  return {};
}

Status Target::processData() const {
  for (u64 transfer = backlog_.done; transfer < backlog_.target; ++transfer) {
    if (isWrite(config_.op)) {
      TRY(ring_.check(transfer, expected(transfer)));
      continue;
    }
    const CpuAccess cpu = arrival(transfer)->memory->cpu();
    TRY(expected(transfer).check(cpu.bytes(), transfer));
    std::ranges::fill(cpu.bytes(), 0);
  }
  return {};
}

Status Target::endBacklog() {
  while (backlog_.done < backlog_.target) {
    if (takesReceive(config_.op)) TRY(connection_.post(*arrival(backlog_.done)));
    account();
  }
  return {};
}

// With `duplex` the meter's iterations are the initiator's.
void Target::account() {
  const bool warm = backlog_.done++ >= meter_.warmup();
  if (warm && takesReceive(config_.op))
    meter_.countAlways(Traffic::recv, isSend(config_.op) ? config_.size : 0);
  if (!config_.duplex) meter_.complete(clock_.now(), config_.size);
}

Status Target::postCredits() {
  while (backlog_.done >= credited_ + creditWorth(slots_) && creditsInFlight_ < kCreditsPerWindow) {
    credited_ += creditWorth(slots_);
    ++creditsInFlight_;
    TRY(connection_.post(WorkRequest::send({}).signalled(creditSent_)));
  }
  return {};
}

Status Target::onCreditSent(const Wc& /*wc*/) {
  if (creditsInFlight_ == 0) return fail(Symptom::extraCompletion, "one SEND completed twice");
  --creditsInFlight_;
  return wakeFlow_();
}

}  // namespace krping::bandwidth
