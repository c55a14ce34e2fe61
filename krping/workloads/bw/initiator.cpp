// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/base/wire.hpp"
#include "krping/workloads/bw/bandwidth.hpp"

namespace krping::bandwidth {
namespace {

constexpr kp_opcode opcodeOf(Operation op) {
  return op == Operation::write ? KP_OP_WRITE : op == Operation::read ? KP_OP_READ : KP_OP_SEND;
}

constexpr Traffic trafficOf(Operation op) {
  return op == Operation::write ? Traffic::write : op == Operation::read ? Traffic::read : Traffic::send;
}

}  // namespace

Initiator::Initiator(const FlowContext& context, Mailbox& notes, FunctionRef<Status()> wakeFlow)
    : config_(context.config),
      connection_(context.connection),
      meter_(context.meter),
      index_(context.index),
      notes_(notes),
      wakeFlow_(wakeFlow),
      inFlight_(config_, connection_.device(), context.quickest, config_.txdepth),
      total_(config_.count != 0 ? meter_.warmup() + context.quota : kNever) {}

Status Initiator::prepare() {
  const Device& device = connection_.device();
  TRY(ring_.allocate(connection_, config_, config_.op == Operation::read ? device.readSinkAccess() : 0));
  if (config_.op != Operation::read) ring_.fill(0, patternOf(config_, index_, config_.role, 0));
  if (config_.op == Operation::write && device.iwarp() && !config_.validate)
    echo_ = TRY(connection_.allocate(1, device.readSinkAccess()));

  TRY(requests_.allocate(config_.postList));
  TRY(signalled_.allocate(config_.txdepth));
  for (SignalledWr& wr : signalled_) {
    wr.name = nameOf(opcodeOf(config_.op));
    wr.callback = Callback::to<&Initiator::onCompleted>(this);
  }
  return {};
}

Status Initiator::arm(const PeerBuffer& peer) {
  const u64 lastSlot = config_.validate && peer.slots != 0 ? peer.slots - 1 : 0;
  TRY(checkPeerBuffer(peer,
                      config_.op == Operation::send ? 0 : lastSlot * slotStride(config_) + config_.size));
  peer_ = peer;
  if (needsCredits(config_)) credited_ = peer.slots;

  const Payload local = config_.op == Operation::read ? ring_.memory().local(0, config_.size)
                                                      : connection_.payload(ring_.memory(), 0, config_.size);
  std::ranges::fill(requests_, WorkRequest(opcodeOf(config_.op), local, peer.buffer));
  return {};
}

Status Initiator::checkLanding() const {
  if (config_.op != Operation::read) return {};
  return patternOf(config_, index_, peerOf(config_.role), 0)
      .checkLanded(ring_.memory().peek(0, config_.size));
}

Status Initiator::takeCredit() {
  if (credited_ == kNever || credited_ + creditWorth(peer_.slots) > posted_ + peer_.slots)
    return fail(EPROTO, "the peer gave credit for transfers that were never made");
  credited_ += creditWorth(peer_.slots);
  return {};
}

// How far posting may go, but for the depth of the send queue. The warm-up drains before the clock starts.
u64 Initiator::allowance() const {
  u64 allowed = std::min(meter_.warm() ? total_ : meter_.warmup(), credited_);
  if (config_.validate) allowed = std::min(allowed, backlog_.done + (checksReads() ? ring_.slots() : 0));
  return allowed;
}

Status Initiator::post() {
  if (!started_) return {};
  const u64 allowed = allowance();
  while (posted_ < allowed) {
    const u64 room = completed_ + inFlight_.limit() - posted_;
    const u64 wanted = std::min<u64>(allowed - posted_, config_.postList);
    if (room < wanted && signalledOut_ != 0) break;
    const u64 count = std::min(room, wanted);
    TRY(postBatch(static_cast<u32>(count), count == room || posted_ + count == allowed));
  }
  return {};
}

// `last`: nothing can follow for now, so the batch must end in a completion.
Status Initiator::postBatch(u32 count, bool last) {
  const std::span<WorkRequest> batch = requests_.span().first(count);
  if (config_.validate) aim(batch);

  const u64 now = kp_now_ns();
  const bool endsInRead = echo_ != nullptr && posted_ + count == total_;
  const u32 first = config_.cqMod - 1 - unsignalled_;
  const u32 signallable = endsInRead ? count - 1 : count;
  unsignalled_ += count;
  for (u32 at = first; at < signallable; at += config_.cqMod) {
    signal(batch[at], posted_ + at + 1, now);
    unsignalled_ = count - 1 - at;
  }
  posted_ += count;
  if (last && unsignalled_ != 0 && !endsInRead) {
    signal(batch.back(), posted_, now);
    unsignalled_ = 0;
  }

  TRY(connection_.post(batch));
  for (u32 at = first; at < count; at += config_.cqMod) batch[at].unsignalled();
  batch.back().unsignalled();

  if (endsInRead) {
    WorkRequest read = WorkRequest::read(echo_->local(), peer_.buffer);
    signal(read, posted_, now);
    return connection_.post(read);
  }
  return config_.validate && config_.op == Operation::write ? postNote() : Status();
}

void Initiator::aim(std::span<WorkRequest> batch) {
  u64 transfer = posted_;
  for (WorkRequest& request : batch) {
    const u32 offset = ring_.offsetOf(transfer);
    request.sge = (checksReads() ? ring_.memory().local(offset, config_.size)
                                 : connection_.payload(ring_.memory(), offset, config_.size))
                      .sge;
    request.remote_addr = peer_.buffer.addr + transfer++ % peer_.slots * slotStride(config_);
  }
}

void Initiator::signal(WorkRequest& request, u64 upTo, u64 now) {
  SignalledWr& wr = signalled_[nextSignalled_];
  if (++nextSignalled_ == signalled_.size()) nextSignalled_ = 0;
  ++signalledOut_;
  wr.upTo = upTo;
  wr.postedAt = now;
  request.signalled(wr);
}

// Unsignalled: the next transfer's completion frees its slot.
Status Initiator::postNote() {
  std::array<u8, sizeof posted_> note{};
  WireWriter(note).put(posted_);
  WorkRequest request = notes_.stage(note);
  return connection_.post(request);
}

Status Initiator::onCompleted(const Wc& wc) {
  const SignalledWr& wr = signalled_[oldestSignalled_];
  if (signalledOut_ == 0 || wc.cqe != &wr) [[unlikely]]
    return fail(Symptom::order, "a {} completed out of order: transfer {}'s completion came, not {}'s",
                wr.name, cqeOf<SignalledWr>(wc).upTo, signalledOut_ != 0 ? wr.upTo : posted_ + 1);
  if (++oldestSignalled_ == signalled_.size()) oldestSignalled_ = 0;
  --signalledOut_;

  const u64 now = kp_now_ns();
  const u64 count = wr.upTo - std::exchange(completed_, wr.upTo);
  meter_.count(trafficOf(config_.op), config_.size, count);
  meter_.sample(now - wr.postedAt);
  meter_.complete(now, count * config_.size, count);
  inFlight_.completed(static_cast<u32>(count), now - wr.postedAt);

  // One more transfer, so that the run ends in a completion whatever was posted last.
  if (config_.duration != 0 && meter_.warm() && now - meter_.begin() >= config_.duration)
    total_ = std::min(total_, posted_ + 1);
  return wakeFlow_();
}

u64 Initiator::beginBacklog() {
  return backlog_.begin(
      checksReads() ? completed_ : std::max(backlog_.done, std::min(completed_ + ring_.slots(), total_)));
}

Status Initiator::processData() const {
  for (u64 transfer = backlog_.done; transfer < backlog_.target; ++transfer) {
    if (checksReads())
      TRY(ring_.check(transfer, patternOf(config_, index_, peerOf(config_.role), transfer % peer_.slots)));
    else
      ring_.fill(transfer, patternOf(config_, index_, config_.role, transfer));
  }
  return {};
}

}  // namespace krping::bandwidth
