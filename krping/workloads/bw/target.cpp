// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/workloads/bw/bandwidth.hpp"

namespace krping::bandwidth {

Target::Target(const FlowContext& context, FunctionRef<Status()> wakeFlow)
    : config_(context.config),
      connection_(context.connection),
      meter_(context.meter),
      index_(context.index),
      wakeFlow_(wakeFlow),
      slots_(targetSlots(config_, connection_.device())),
      creditSent_("a credit's SEND", Callback::to<&Target::onCreditSent>(this)) {}

Status Target::prepare() {
  if (config_.op == Operation::send) return prepareReceives();
  if (config_.op == Operation::write) {
    const u32 reading = connection_.device().iwarp() ? KP_ACCESS_REMOTE_READ : 0;
    return ring_.allocate(connection_, config_, KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | reading);
  }
  TRY(ring_.allocate(connection_, config_, KP_ACCESS_REMOTE_READ));
  for (u32 slot = 0; slot < slots_; ++slot) ring_.fill(slot, patternOf(config_, index_, config_.role, slot));
  return {};
}

// With `duplex`, the credits for this end's initiator come in through the same receives.
Status Target::prepareReceives() {
  TRY(receives_.allocate(slots_ + (config_.duplex ? kCreditsPerWindow : 0)));
  TRY(arrivals_.allocate(slots_));
  const Memory* memory = nullptr;
  for (Receive& receive : receives_) {
    if (memory == nullptr || config_.validate)
      memory = TRY(connection_.allocate(config_.size, KP_ACCESS_LOCAL_WRITE));
    receive.aim(*memory, 0, config_.size);
  }
  return {};
}

PeerBuffer Target::bufferForPeer() const {
  return {config_.op == Operation::send ? RemoteBuffer() : ring_.memory().advert(), slots_};
}

Status Target::arm() {
  for (Receive& receive : receives_) TRY(connection_.post(receive));
  return {};
}

Status Target::checkLanding() const {
  switch (config_.op) {
    case Operation::write: return expected(0).checkLanded(ring_.memory().peek(0, config_.size));
    case Operation::send: return checkReceived(connection_, *receives_[0].memory, expected(0));
    default: return {};
  }
}

Status Target::verify() const {
  if (config_.op != Operation::send) return ring_.memory().checkGuards("the target");
  for (const Receive& receive : receives_.span().first(config_.validate ? receives_.size() : 1))
    TRY(receive.memory->checkGuards("a receive buffer"));
  return {};
}

Status Target::takeSend(const Wc& wc) {
  TRY(checkReceivedLength(wc, config_.size, arrived_));
  if (arrived_ == credited_ + slots_)
    return fail(EPROTO, "the peer sent transfer {} without credit", arrived_);
  auto& receive = cqeOf<Receive>(wc);
  if (config_.validate) {
    arrival(arrived_++) = &receive;
    return {};
  }
  ++arrived_;
  account();
  return connection_.post(receive);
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
    if (config_.op == Operation::write) {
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
    if (config_.op == Operation::send) TRY(connection_.post(*arrival(backlog_.done)));
    account();
  }
  return {};
}

// With `duplex` the meter's iterations are the initiator's.
void Target::account() {
  const bool warm = backlog_.done++ >= meter_.warmup();
  if (warm && config_.op == Operation::send) meter_.countAlways(Traffic::recv, config_.size);
  if (!config_.duplex) meter_.complete(kp_now_ns(), config_.size);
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
