// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/base/wire.hpp"
#include "krping/workloads/bw/bandwidth.hpp"

namespace krping::bandwidth {

Initiator::Initiator(const FlowContext& context, const Pace& pace, const Clock& clock, Mailbox& notes,
                     FunctionRef<Status()> wakeFlow)
    : config_(context.config),
      connection_(context.connection),
      meter_(context.meter),
      index_(context.index),
      pace_(pace),
      clock_(clock),
      notes_(notes),
      wakeFlow_(wakeFlow),
      requests_(config_, connection_, index_),
      inFlight_(config_, connection_.device(), context.quickest, config_.txdepth),
      total_(config_.count != 0 ? meter_.warmup() + context.quota : kNever) {
  meter_.standsFor(trafficOf(config_.op), config_.size);
}

Status Initiator::prepare() {
  const Device& device = connection_.device();
  TRY(ring_.allocate(connection_, config_, dataSlots(config_, device),
                     fetches(config_.op) ? device.readSinkAccess() : 0));
  if (!fetches(config_.op)) ring_.fill(0, patternOf(config_, index_, config_.role, 0));
  if (config_.op == Operation::write && device.iwarp() && !config_.validate)
    echo_ = TRY(connection_.allocate(1, device.readSinkAccess()));

  TRY(requests_.allocate(config_.validate ? config_.postList : 1));
  TRY(batch_.allocate(config_.postList));
  TRY(signalled_.allocate(config_.txdepth));
  for (SignalledWr& wr : signalled_) {
    wr.name = nameOf(opcodeOf(config_.op));
    wr.callback = Callback::to<&Initiator::onCompleted>(this);
  }
  return {};
}

Status Initiator::arm(const PeerBuffer& peer) {
  const u64 lastSlot = config_.validate && peer.slots != 0 ? peer.slots - 1 : 0;
  TRY(checkPeerBuffer(peer, isSend(config_.op) ? 0 : lastSlot * slotStride(config_) + config_.size));
  peer_ = peer;
  if (needsCredits(config_)) credited_ = peer.slots;
  if (config_.validate) return {};

  std::ranges::fill(batch_, request(0, 0));
  repeats_ = connection_.attr().repeats;
  cruises_ = !pace_ && config_.postList <= repeats_ && config_.cqMod == config_.postList;
  const Guard guard(connection_.lock());
  return connection_.stage(batch_[0]);
}

WorkRequest Initiator::request(u32 place, u64 transfer) const {
  const RemoteBuffer slot{peer_.buffer.addr + transfer % peer_.slots * slotStride(config_),
                          peer_.buffer.rkey};
  return requests_.make(place, transfer, ring_.memory(), ring_.offsetOf(transfer), slot);
}

Status Initiator::checkLanding() const {
  if (!fetches(config_.op)) return {};
  const ConstBytes sink = ring_.memory().peek(0, config_.size);
  if (isAtomic(config_.op)) return checkFetched(config_, sink, completed_ - 1, posted_ - 1);
  return patternOf(config_, index_, peerOf(config_.role), 0).checkLanded(sink);
}

Status Initiator::takeCredit() {
  if (credited_ == kNever || credited_ + creditWorth(peer_.slots) > posted_ + peer_.slots)
    return fail(EPROTO, "the peer gave credit for transfers that were never made");
  credited_ += creditWorth(peer_.slots);
  return {};
}

// How far posting may go, but for the depth of the send queue. The warm-up drains before the clock starts.
inline u64 Initiator::allowance() {
  u64 allowed = std::min(meter_.warm() ? total_ : meter_.warmup(), credited_);
  if (config_.validate) allowed = std::min(allowed, backlog_.done + (checksResults() ? ring_.slots() : 0));
  return pace_ ? release(allowed) : allowed;
}

// No more than there is room for, since a long stall leaves any number due.
u64 Initiator::release(u64 allowed) {
  const u64 now = clock_.now();
  const u64 most = completed_ + config_.txdepth + 1;
  while (released_ < most && pace_.due(released_) <= now) ++released_;
  // The last transfer must be known as such when it is posted.
  if (config_.duration != 0 && meter_.warm() && pace_.due(released_) > meter_.begin() + config_.duration)
    total_ = std::min(total_, std::max(released_, posted_ + 1));
  return std::min(allowed, released_);
}

std::optional<u64> Initiator::nextDue() const {
  if (!started_ || !pace_ || posted_ != released_ || posted_ >= total_) return {};
  return pace_.due(released_);
}

Status Initiator::post(u64 now) {
  if (!started_) return {};
  const u64 allowed = allowance();
  const u64 full = completed_ + inFlight_.limit();
  const u64 end = std::min(allowed, full);
  const u32 length = config_.postList;
  while (posted_ < end) {
    // Whole batches that another follows, and that have no signal, need nothing else decided.
    if (length <= repeats_) {
      for (const u64 until = std::min(end, posted_ + config_.cqMod - unsignalled_); posted_ + length < until;
           now = 0) {
        posted_ += length;
        unsignalled_ += length;
        TRY(connection_.repeat(length, nullptr));
      }
    }
    const u64 wanted = std::min<u64>(allowed - posted_, length);
    if (full - posted_ < wanted && signalledOut_ != 0) break;
    const u64 count = std::min(full - posted_, wanted);
    TRY(postBatch(static_cast<u32>(count), posted_ + count == end, std::exchange(now, 0)));
  }
  return {};
}

// `last`: nothing can follow for now, so the batch must end in a completion.
inline Status Initiator::postBatch(u32 count, bool last, u64 now) {
  const u32 untilSignal = config_.cqMod - unsignalled_;
  if (count > repeats_ || count > untilSignal || (echo_ != nullptr && posted_ + count == total_)) [[unlikely]]
    return postVaried(count, last);

  posted_ += count;
  const bool signals = last || count == untilSignal;
  unsignalled_ = signals ? 0 : unsignalled_ + count;
  return connection_.repeat(count, signals ? &signal(posted_, now) : nullptr);
}

// For a batch whose requests differ in more than a signal on the last.
[[gnu::noinline]] Status Initiator::postVaried(u32 count, bool last) {
  const std::span<WorkRequest> batch = batch_.span().first(count);
  for (u32 place = 0; place < count && config_.validate; ++place)
    batch[place] = request(place, posted_ + place);

  const u64 now = clock_.now();
  const bool endsInRead = echo_ != nullptr && posted_ + count == total_;
  const u32 first = config_.cqMod - 1 - unsignalled_;
  const u32 signallable = endsInRead ? count - 1 : count;
  unsignalled_ += count;
  for (u32 at = first; at < signallable; at += config_.cqMod) {
    batch[at].signalled(signal(posted_ + at + 1, now));
    unsignalled_ = count - 1 - at;
  }
  posted_ += count;
  if (last && unsignalled_ != 0 && !endsInRead) {
    batch.back().signalled(signal(posted_, now));
    unsignalled_ = 0;
  }

  TRY(connection_.post(batch));
  for (u32 at = first; at < count; at += config_.cqMod) batch[at].unsignalled();
  batch.back().unsignalled();

  if (endsInRead)
    return connection_.post(WorkRequest::read(echo_->local(), peer_.buffer).signalled(signal(posted_, now)));
  return needsNotes(config_) ? postNote() : Status();
}

inline Initiator::SignalledWr& Initiator::signal(u64 upTo, u64 now) {
  SignalledWr& wr = signalled_[nextSignalled_];
  if (++nextSignalled_ == signalled_.size()) nextSignalled_ = 0;
  ++signalledOut_;
  wr.upTo = upTo;
  wr.since = pace_ ? pace_.due(upTo - 1) : now != 0 ? now : clock_.now();
  return wr;
}

// Unsignalled: the next transfer's completion frees its slot.
Status Initiator::postNote() {
  std::array<u8, sizeof posted_> note{};
  WireWriter(note).put(posted_);
  WorkRequest request = notes_.stage(note);
  return connection_.post(request);
}

// The steady state, in which post() has nothing to decide.
inline bool Initiator::hasRoomForOneBatch() const {
  const u64 end = posted_ + config_.postList;
  return cruises_ && end == completed_ + inFlight_.limit() && end < std::min(total_, credited_) &&
         unsignalled_ == 0 && meter_.warm();
}

[[gnu::always_inline]] inline Status Initiator::onCompleted(const Wc& wc) {
  const SignalledWr& wr = signalled_[oldestSignalled_];
  if (signalledOut_ == 0 || wc.cqe != &wr) [[unlikely]]
    return fail(Symptom::order, "a {} completed out of order: transfer {}'s completion came, not {}'s",
                wr.name, cqeOf<SignalledWr>(wc).upTo, signalledOut_ != 0 ? wr.upTo : posted_ + 1);
  if (++oldestSignalled_ == signalled_.size()) oldestSignalled_ = 0;
  --signalledOut_;

  const u64 now = clock_.now();
  const u64 count = wr.upTo - std::exchange(completed_, wr.upTo);
  const u64 latency = now - wr.since;
  meter_.completeTimed(now, latency, count);
  inFlight_.completed(static_cast<u32>(count), latency);

  // One more transfer, so that the run ends in a completion whatever was posted last.
  if (config_.duration != 0 && meter_.warm() && now >= meter_.begin() + config_.duration)
    total_ = std::min(total_, posted_ + 1);
  if (hasRoomForOneBatch()) [[likely]] {
    posted_ += config_.postList;
    return connection_.repeat(config_.postList, &signal(posted_, now));
  }
  return config_.validate || pace_ || completed_ == total_ ? wakeFlow_() : post(now);
}

u64 Initiator::beginBacklog() {
  return backlog_.begin(
      checksResults() ? completed_ : std::max(backlog_.done, std::min(completed_ + ring_.slots(), total_)));
}

Status Initiator::processData() const {
  for (u64 transfer = backlog_.done; transfer < backlog_.target; ++transfer) {
    if (isAtomic(config_.op)) {
      const CpuAccess result = ring_.cpu(transfer);
      TRY(checkFetched(config_, result.bytes(), transfer, transfer));
    } else if (checksResults()) {
      TRY(ring_.check(transfer, patternOf(config_, index_, peerOf(config_.role), transfer % peer_.slots)));
    } else {
      const CpuAccess source = ring_.cpu(transfer);
      patternOf(config_, index_, config_.role, transfer).fill(source.bytes());
      if (const Stamp stamp(config_.size); usesDatagrams(config_))
        stamp.write(&source.bytes()[stamp.offset()], stamp.of(transfer));
    }
  }
  return {};
}

}  // namespace krping::bandwidth
