// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/side.hpp"

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kMargin = 64;
constexpr u64 kRefusalPatience = 2 * kSecond;
// A made-up address has bits in both halves, and is aligned to any page size.
constexpr u64 kBaseBits = 0x0000'3fff'fff0'0000;
constexpr u64 kLeastBase = 0x0000'4000'0000'0000;

Slice wholeOf(Region& region, Area& area, u64 address, size_t offset, size_t length) {
  return {&area,
          &region,
          address,
          static_cast<u32>(offset),
          static_cast<u32>(length),
          region.local(0, 0).sge.lkey,
          region.advert().rkey};
}

}  // namespace

void Side::attach(End& end) {
  end_ = &end;
  completionsDue_ = end.connection().completions();
  steps_.clear();
}

Result<Area*> Side::area(size_t length, bool contiguous) {
  Area* area = TRY(fixture_.loopback().keep<Area>());
  TRY(area->allocate(end_->device(), memoryName_, length, contiguous, fixture_.random().next()));
  fixture_.watch(*area);
  return area;
}

Result<Slice> Side::registered(size_t length) { return registered(length, fixture_.everyRight()); }

Result<Slice> Side::registered(size_t length, u32 access, size_t offset) {
  return registered(*TRY(area(offset + length + kMargin)), offset, length, access);
}

Result<Slice> Side::registered(Area& area, size_t offset, size_t length, u32 access) {
  if (!portHas(KP_FEATURE_FAST_REG)) {
    Region* plain = TRY(fixture_.loopback().keep<Region>());
    TRY(plain->registerNow(end_->device(), area.buffer(), offset, length, access));
    return wholeOf(*plain, area, plain->advert().addr, offset, length);
  }
  Region* fast = TRY(region(divideRoundingUp(offset % kp_page_size() + length, kp_page_size())));
  Slice slice = TRY(map(*fast, area, offset, length));
  TRY(registerMapped(slice, access));
  return slice;
}

Result<Slice> Side::byDmaKey(size_t length) {
  Area* pages = TRY(area(length, true));
  const u32 key = end_->device().info().local_dma_lkey;
  return Slice{pages, nullptr, pages->buffer().dmaAddress(0), 0, static_cast<u32>(length), key, key};
}

Result<Region*> Side::region(size_t pages) {
  if (pages > end_->device().info().max_region_pages)
    return fixture_.skip("it needs more pages than max_fast_reg_page_list_len");
  Region* region = TRY(fixture_.loopback().keep<Region>());
  TRY(region->allocate(end_->device(), static_cast<u32>(pages)));
  return region;
}

u64 Side::freshBase() { return kLeastBase | (fixture_.random().next() & kBaseBits); }

Result<Slice> Side::map(Region& region, Area& area, size_t offset, size_t length, std::optional<u64> base) {
  fixture_.doing().print("mapping {} bytes at offset {}", length, offset);
  const kp_extent extent = area.buffer().extent(offset, length, base ? *base : freshBase());
  TRY(checkCall(kp_mr_map(region.get(), &extent), "map_mr_sg"));
  return wholeOf(region, area, extent.iova, offset, length);
}

Result<Slice> Side::map(Region& region, Area& area, std::initializer_list<Piece> pieces, u32 taken,
                        u32 skip) {
  Array<kp_extent> list;
  TRY(list.allocate(pieces.size()));
  const u64 base = freshBase();
  std::ranges::transform(pieces, list.begin(),
                         [&](Piece piece) { return area.buffer().extent(piece.offset, piece.length, base); });
  u32 length = 0;
  for (const Piece& piece : std::span(pieces).first(taken)) length += piece.length;
  length -= skip;

  fixture_.doing().print("mapping a scatterlist of {} entries", list.size());
  u32 entries = 0;
  u64 bytes = 0;
  const int result =
      kp_mr_map_list(region.get(), list.begin(), static_cast<u32>(list.size()), skip, &entries, &bytes);
  TRY(checkCall(result, "map_mr_sg"));
  if (entries != taken || bytes != length)
    return fail(EIO, "expected {} entries and {} bytes, found {} and {}", taken, length, entries, bytes);
  return wholeOf(region, area, list[0].iova + skip, pieces.begin()->offset + skip, length);
}

Result<Step*> Side::queueRegistration(Slice& slice, u32 access) {
  slice.region->nextKey();
  slice = wholeOf(*slice.region, *slice.area, slice.address, slice.offset, slice.length);
  return queue(slice.region->registration(access));
}

Status Side::registerMapped(Slice& slice, u32 access) {
  TRY(queueRegistration(slice, access));
  return run();
}

Status Side::invalidate(const Slice& slice) {
  TRY(queueInvalidation(slice.rkey));
  return run();
}

Result<Slice> Side::reregister(const Slice& slice, const Slice& place, u32 access) {
  TRY(invalidate(slice));
  Slice renewed = TRY(map(*slice.region, *place.area, place.offset, place.length));
  TRY(registerMapped(renewed, access));
  return renewed;
}

Result<Step*> Side::queue(kp_opcode opcode, Slices near, Slices far) {
  Owned<Step> step = TRY(make<Step>());
  TRY(step->prepare(opcode, near, far, fixture_.random().next()));
  // An iWARP READ names its sink on the wire, even an empty one.
  if (step->isRead() && fixture_.device().iwarp())
    step->request.num_sge = std::max<u16>(step->request.num_sge, 1);
  return &steps_.push(std::move(step));
}

Result<Step*> Side::queue(const WorkRequest& request) {
  Step& step = steps_.push(TRY(make<Step>()));
  step.request = request;
  step.request.flags |= KP_SEND_SIGNALED;
  return &step;
}

Result<Ticket*> Side::postReceive(std::span<const kp_sge> sges) {
  ++completionsDue_;
  return end_->postReceive(sges);
}

Result<Ticket*> Side::postReceive(const Slice& buffer) {
  const kp_sge sge{buffer.address, buffer.length, buffer.lkey};
  return postReceive({&sge, 1});
}

Status Side::postReceive(Step& peersStep) {
  peersStep.received = TRY(postReceive(peersStep.receiveList()));
  return {};
}

Status Side::post() {
  Array<WorkRequest> chain;
  TRY(chain.allocate(steps_.size()));
  size_t length = 0;
  for (Step& step : steps_) {
    if (step.sent != nullptr) continue;
    step.describe(fixture_.doing());
    if (step.wantsReceive()) TRY(peer_.postReceive(step));
    step.sent = TRY(end_->track(step.request));
    completionsDue_ += step.signalled() ? 1 : 0;
    chain[length++] = step.request;
  }
  return end_->post(chain.span().first(length));
}

Status Side::prepareBarrier(End& end) {
  TRY(end.connection().allocate(1, end.device().readSinkAccess() | KP_ACCESS_REMOTE_READ));
  return end.endpoint().registerMemory(end.connection());
}

Result<Ticket*> Side::postBarrier() {
  const Memory& sink = *end_->connection().memory().begin();
  const Memory& source = *peer_.end_->connection().memory().begin();
  WorkRequest read = WorkRequest::read(sink.local(), source.advert());
  read.flags = KP_SEND_SIGNALED;
  Ticket* ticket = TRY(end_->track(read));
  ticket->name = "the closing READ";
  ++completionsDue_;
  TRY(end_->post({&read, 1}));
  return ticket;
}

Status Side::barrier() { return fixture_.awaitStatus(*TRY(postBarrier()), KP_WC_SUCCESS); }

Status Side::finishStep(const Step& step) {
  step.describe(fixture_.doing());
  if (step.signalled()) {
    TRY(fixture_.await(*step.sent));
    // A flush only says that something ahead of it has failed.
    for (const Step& earlier : steps_) {
      if (&earlier == &step || step.sent->completion.status == KP_WC_SUCCESS) break;
      if (earlier.sent->back()) TRY(expectStatus(*earlier.sent, KP_WC_SUCCESS));
    }
    TRY(step.checkSent());
  }
  if (step.received != nullptr) {
    TRY(fixture_.await(*step.received));
    TRY(step.checkReceived());
  }
  step.expectEffect();
  return {};
}

Status Side::finish() {
  // Whether a READ may be overtaken by other kinds is a case of its own.
  const Ticket* lastRead = nullptr;
  const Ticket* lastOther = nullptr;
  const Ticket* lastReceive = nullptr;
  const auto follow = [](const Ticket*& last, const Ticket* ticket) {
    const Ticket* earlier = std::exchange(last, ticket);
    return earlier != nullptr ? expectOrder(*earlier, *ticket) : Status();
  };

  bool unconfirmed = false;
  for (const Step& step : steps_) {
    TRY(finishStep(step));
    if (step.signalled()) TRY(follow(step.isRead() ? lastRead : lastOther, step.sent));
    if (step.received != nullptr) TRY(follow(lastReceive, step.received));
    unconfirmed |= !step.signalled() || step.opcode() == KP_OP_WRITE;
  }
  if (unconfirmed) TRY(barrier());

  for (const Step& step : steps_) {
    if (step.signalled() || !step.sent->back()) continue;
    step.describe(fixture_.doing());
    return fail(EIO, "expected no completion, found one with '{}'",
                kp_status_name(step.sent->completion.status));
  }
  if (steps_.size() > 1) fixture_.doing().print("a chain of {} requests", steps_.size());
  steps_.clear();
  // The peer's own steps may be changing memory yet.
  return peer_.steps_.empty() ? fixture_.checkChangedMemory() : Status();
}

Status Side::run() {
  TRY(post());
  return finish();
}

Status Side::transfer(kp_opcode opcode, Slices near, Slices far) {
  TRY(queue(opcode, near, far));
  return run();
}

// iWARP completes a WRITE or a SEND before the peer has seen it. Its refusal ends the connection.
Status Side::awaitRefusal(const Step& step) {
  TRY(fixture_.await(*step.sent));
  const bool early = fixture_.device().iwarp() && (step.isWrite() || step.isSend());
  if (!early || step.sent->completion.status != KP_WC_SUCCESS) return expectFailure(*step.sent);

  // The READ is the last resort: siw may complete one twice if it is posted while the connection ends.
  const auto ended = [&] { return end_->connection().peerLeft(); };
  if (end_->endpoint().linger(ended, kRefusalPatience)) return {};
  const Result<Ticket*> read = postBarrier();
  if (!read) return read.error().isSecondary() ? Status() : Failure(read.error());
  TRY(fixture_.await(**read));
  return (*read)->completion.status != KP_WC_SUCCESS ? Status() : expectFailure(*step.sent);
}

Status Side::runRefused() {
  fixture_.expectErrors();
  TRY(post());
  for (const Step& step : steps_)
    if (step.next == nullptr) TRY(awaitRefusal(step));
  return {};
}

Result<bool> Side::idle() const {
  const u64 completions = end_->connection().completions();
  if (completions > completionsDue_)
    return fail(EIO, "expected {} completions on the connection, found {}", completionsDue_, completions);
  return completions == completionsDue_;
}

}  // namespace krping::conform
