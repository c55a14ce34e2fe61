// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/test_qp.hpp"

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kMargin = 64;
constexpr u64 kRefusalPatience = 2 * kSecond;
// A made-up address has bits in both halves, and is aligned to any page size.
constexpr u64 kBaseBits = 0x0000'3fff'fff0'0000;
constexpr u64 kLeastBase = 0x0000'4000'0000'0000;

// A barrier's memory, in the order of its allocation.
const Memory& landingOf(const LoopbackQp& qp) { return *qp.connection().memory().begin(); }
const Memory* peerBufferOf(const LoopbackQp& qp) { return landingOf(qp).next; }

}  // namespace

Status placePieces(const MrRange& whole, std::span<const Piece> pieces, Array<MrRange>& places) {
  TRY(places.allocate(pieces.size()));
  std::ranges::transform(pieces, places.begin(), [&](Piece piece) {
    return MrRange{whole.shadow, whole.mr, whole.address, piece.offset, piece.length, whole.lkey, whole.rkey};
  });
  return {};
}

Result<kp_device_attr> TestQp::queryDevice() const {
  kp_device_attr attr{};
  TRY(checkCall(kp_device_query(device().get(), &attr), "query_device"));
  return attr;
}

Result<kp_port_attr> TestQp::queryPort() const {
  kp_port_attr attr{};
  TRY(checkCall(kp_port_query(device().get(), &attr), "query_port"));
  return attr;
}

Status TestQp::advanceTo(kp_qp_state state) const {
  fixture_.doing().print("taking a QP to {}", stateName(state));
  return qp_->byHand().advanceTo(state);
}

Status TestQp::moveTo(kp_qp_state state, u32 mask) const {
  fixture_.doing().print("moving a QP to {}", stateName(state));
  return qp_->byHand().moveTo(state, mask);
}

void TestQp::giveUpSoon() const {
  constexpr u8 kAckTimeout17ms = 12;
  attr().timeout = kAckTimeout17ms;
  attr().retry_cnt = 1;
}

void TestQp::attach(LoopbackQp& qp) {
  qp_ = &qp;
  completionsDue_ = qp.connection().completions();
  steps_.clear();
}

Result<ShadowBuffer*> TestQp::shadow(size_t length, kp_buffer_kind kind) {
  auto* shadow = TRY(fixture_.loopback().keep<ShadowBuffer>());
  TRY(shadow->allocate(device(), memoryName_, divideRoundingUp(length, page()) * page(), kind,
                       fixture_.shadows()));
  shadow->fill(0, shadow->size(), Pattern(fixture_.random().next(), 0, 0));
  return shadow;
}

Result<MrRange> TestQp::registered(size_t length) { return registered(length, fixture_.allAccess()); }

Result<MrRange> TestQp::registered(size_t length, u32 access, size_t offset) {
  if (!device().hasMrs())
    return TRY(shadow(offset + length + kMargin, KP_BUFFER_CONTIGUOUS))->byDmaKeys(offset, length);
  return registered(*TRY(shadow(offset + length + kMargin)), offset, length, access);
}

Result<MrRange> TestQp::registered(ShadowBuffer& shadow, size_t offset, size_t length, u32 access) {
  if (!backendHas(KP_FEATURE_FAST_REG)) {
    Mr* plain = TRY(fixture_.loopback().keep<Mr>());
    TRY(plain->registerNow(device(), shadow.buffer(), offset, length, access));
    return shadow.byMr(*plain, offset, length);
  }
  Mr* fast = TRY(mr(divideRoundingUp(offset % kp_page_size() + length, kp_page_size())));
  MrRange range = TRY(map(*fast, shadow, offset, length));
  TRY(registerMapped(range, access));
  return range;
}

Result<MrRange> TestQp::byDmaKey(size_t length) {
  return TRY(shadow(length, KP_BUFFER_CONTIGUOUS))->byLocalDmaKey(0, length);
}

Result<Mr*> TestQp::mr(size_t pages) {
  TRY(device().require(KP_OP_REG_MR));
  if (pages > device().info().max_mr_pages)
    return unsupported("it needs more pages than max_fast_reg_page_list_len");
  Mr* mr = TRY(fixture_.loopback().keep<Mr>());
  TRY(mr->allocate(device(), static_cast<u32>(pages)));
  return mr;
}

u64 TestQp::freshBase() { return kLeastBase | (fixture_.random().next() & kBaseBits); }

Result<MrRange> TestQp::map(Mr& mr, ShadowBuffer& shadow, size_t offset, size_t length,
                            std::optional<u64> base) {
  fixture_.doing().print("mapping {} bytes at offset {}", length, offset);
  TRY(mr.map(shadow.buffer(), offset, length, base));
  return shadow.byMr(mr, offset, length);
}

Result<MrRange> TestQp::map(Mr& mr, ShadowBuffer& shadow, std::initializer_list<Piece> pieces, u32 taken,
                            u32 skip, u32 pageSize) {
  Array<kp_extent> list;
  TRY(list.allocate(pieces.size()));
  std::ranges::transform(pieces, list.begin(),
                         [&](Piece piece) { return shadow.buffer().extent(piece.offset, piece.length); });
  u32 length = 0;
  for (const Piece& piece : std::span(pieces).first(taken)) length += piece.length;
  length -= skip;

  TextWriter& doing = fixture_.doing();
  doing.print("mapping a scatterlist of {} entries", list.size());
  if (pageSize != 0) doing.print(" in pages of {}", pageSize);
  const u32 entries = TRY(mr.mapList(list.span(), skip, pageSize));
  const u32 bytes = mr.advert().length;
  if (entries != taken || bytes != length)
    return fail(Symptom::mapping, "expected {} entries and {} bytes, found {} and {}", taken, length, entries,
                bytes);
  return shadow.byMr(mr, pieces.begin()->offset + skip, length);
}

Result<Step*> TestQp::queueRegistrationAsKeyed(MrRange& range, u32 access) {
  TRY(range.mr->mapAgain());
  range = range.shadow->byMr(*range.mr, range.offset, range.length);
  return queue(range.mr->registration(access));
}

Result<Step*> TestQp::queueRegistration(MrRange& range, u32 access) {
  range.mr->nextKey();
  return queueRegistrationAsKeyed(range, access);
}

Status TestQp::registerMapped(MrRange& range, u32 access) {
  TRY(queueRegistration(range, access));
  return run();
}

Status TestQp::invalidate(const MrRange& range) {
  TRY(queueInvalidation(range.rkey));
  return run();
}

Result<MrRange> TestQp::reregister(const MrRange& range, const MrRange& place, u32 access) {
  TRY(invalidate(range));
  MrRange renewed = TRY(map(*range.mr, *place.shadow, place.offset, place.length));
  TRY(registerMapped(renewed, access));
  return renewed;
}

Result<Step*> TestQp::queue(kp_opcode opcode, MrRanges near, MrRanges far) {
  TRY(device().require(opcode));
  Owned<Step> step = TRY(make<Step>());
  TRY(step->prepare(opcode, near, far, fixture_.random().next()));
  step->number = steps_.size() + 1;
  if (connection().attr().type == KP_QP_UD) step->makeDatagram(connection());
  // An iWARP READ names its sink on the wire, even an empty one.
  if (step->reads() && fixture_.device().iwarp())
    step->request.num_sge = std::max<u16>(step->request.num_sge, 1);
  return &steps_.push(std::move(step));
}

Result<Step*> TestQp::queue(const WorkRequest& request) {
  TRY(device().require(static_cast<kp_opcode>(request.opcode)));
  Step& step = steps_.push(TRY(make<Step>()));
  step.request = request;
  step.request.flags |= KP_SEND_SIGNALED;
  return &step;
}

Result<TrackedWr*> TestQp::postReceive(std::span<const kp_sge> sges) {
  ++completionsDue_;
  return qp_->postReceive(sges);
}

Result<TrackedWr*> TestQp::postReceive(const MrRange& buffer) {
  const kp_sge sge{buffer.address, buffer.length, buffer.lkey};
  return postReceive({&sge, 1});
}

Status TestQp::postReceive(Step& peersStep) {
  peersStep.received = TRY(postReceive(peersStep.receiveList()));
  return {};
}

Status TestQp::postReceives(std::span<Step* const> peersSteps, u32& taken) {
  std::array<kp_recv_wr, KP_LONGEST_RECV_CHAIN> chain{};
  size_t length = 0;
  for (Step* step : peersSteps) {
    step->received = TRY(qp_->issueReceive());
    chain[length++] = {step->received, step->receiveList().data(),
                       static_cast<u32>(step->receiveList().size())};
  }
  fixture_.doing().print("a chain of {} receives", length);
  completionsDue_ += length;
  const Guard guard(connection().lock());
  return connection().post(std::span<const kp_recv_wr>(chain).first(length), taken);
}

Result<const TrackedWr*> TestQp::postAndForget() {
  const Status posted = post();
  const TrackedWr* first = (*steps_.begin()).sent;
  forget();
  TRY(posted);
  return first;
}

Status TestQp::post() {
  Array<WorkRequest> chain;
  TRY(chain.allocate(steps_.size()));
  size_t length = 0;
  Step* first = nullptr;
  for (Step& step : steps_) {
    if (step.sent != nullptr) continue;
    step.describe(fixture_.doing());
    if (const Status posted = step.wantsReceive() ? peer_.postReceive(step) : Status(); !posted) {
      if (!isRefusedPost(posted) || !fixture_.refusalOf(step).receiveMayFailAtThePost) return posted;
      step.refusedAtThePost = true;
      break;
    }
    step.sent = TRY(qp_->track(step.request));
    completionsDue_ += step.signalled() ? 1 : 0;
    if (length == 0) first = &step;
    chain[length++] = step.request;
  }
  const Status posted = length != 0 ? qp_->post(chain.span().first(length)) : Status();
  if (!isRefusedPost(posted)) return posted;

  Step* refused = first;
  for (u32 taken = connection().taken(); taken != 0; --taken) refused = refused->next;
  refused->describe(fixture_.doing());
  refused->refusedAtThePost = fixture_.refusalOf(*refused).sendMayFailAtThePost;
  return refused->refusedAtThePost ? Status() : posted;
}

Status TestQp::prepareBarrier(LoopbackQp& qp, bool mayRead) {
  Connection& connection = qp.connection();
  if (!mayRead || !qp.device().offers(KP_OP_READ)) {
    TRY(connection.allocate(kGrhBytes + 1, KP_ACCESS_LOCAL_WRITE, Memory::Keying::postable));
    return {};
  }
  TRY(connection.allocate(1, qp.device().readSinkAccess()));
  TRY(connection.allocate(1, KP_ACCESS_REMOTE_READ));
  return qp.endpoint().registerMemory(connection);
}

Result<TrackedWr*> TestQp::postBarrier() {
  const Payload near = landingOf(*qp_).local(0, 1);
  const Memory* source = peerBufferOf(*peer_.qp_);
  WorkRequest request = source != nullptr ? WorkRequest::read(near, source->advert())
                                          : WorkRequest::datagram(near, connection().target());
  request.flags = KP_SEND_SIGNALED;
  TrackedWr* tracked = TRY(qp_->track(request));
  tracked->name = source != nullptr ? "the closing READ" : "the closing SEND";
  ++completionsDue_;
  if (source == nullptr) {
    const kp_sge landing = landingOf(*peer_.qp_).local().sge;
    barrierReceive_ = TRY(peer_.postReceive({&landing, 1}));
  }
  TRY(qp_->post({&request, 1}));
  return tracked;
}

Status TestQp::barrier() {
  TRY(fixture_.awaitStatus(*TRY(postBarrier()), KP_WC_SUCCESS));
  const TrackedWr* received = std::exchange(barrierReceive_, nullptr);
  return received != nullptr ? fixture_.awaitStatus(*received, KP_WC_SUCCESS) : Status();
}

Status TestQp::awaitReceive(const Step& step) {
  TRY(fixture_.awaitStatus(*step.received, KP_WC_SUCCESS));
  return expectFields(*step.received, step.findWrongReceiveField(device().quirks()));
}

Status TestQp::finishReceive(const Step& step) {
  TRY(awaitReceive(step));
  step.expectEffect();
  return {};
}

Status TestQp::finishStep(const Step& step) {
  step.describe(fixture_.doing());
  if (step.signalled()) {
    TRY(fixture_.await(*step.sent));
    // A flush only says that something ahead of it has failed.
    for (const Step& earlier : steps_) {
      if (&earlier == &step || step.sent->wc.status == KP_WC_SUCCESS) break;
      if (earlier.sent->back()) TRY(expectStatus(*earlier.sent, KP_WC_SUCCESS));
    }
    TRY(expectStatus(*step.sent, KP_WC_SUCCESS));
    TRY(expectFields(*step.sent, step.findWrongSendField(device().quirks())));
  }
  if (step.received != nullptr) TRY(peer_.awaitReceive(step));
  for (const Step& earlier : steps_) {
    if (&earlier == &step) break;
    // Whether a READ may be overtaken without a fence is a case of its own.
    if (const auto wrong = step.findOvertaking(earlier, true))
      return expectOrder(*wrong->earlier, *wrong->later);
  }
  step.expectEffect();
  return {};
}

Status TestQp::finish() {
  bool unconfirmed = false;
  for (const Step& step : steps_) {
    TRY(finishStep(step));
    unconfirmed |= !step.signalled() || step.opcode() == KP_OP_WRITE;
  }
  if (unconfirmed) TRY(barrier());

  for (const Step& step : steps_) {
    if (step.signalled() || !step.sent->back()) continue;
    step.describe(fixture_.doing());
    return fail(Symptom::extraCompletion, "expected no completion, found one with '{}'",
                kp_status_name(step.sent->wc.status));
  }
  if (steps_.size() > 1) fixture_.doing().print("a chain of {} requests", steps_.size());
  steps_.clear();
  // The peer's own steps may be changing memory yet.
  return peer_.steps_.empty() ? fixture_.checkMemory(false) : Status();
}

Status TestQp::run() {
  TRY(post());
  return finish();
}

Status TestQp::transfer(kp_opcode opcode, MrRanges near, MrRanges far) {
  TRY(queue(opcode, near, far));
  return run();
}

Status TestQp::awaitNotice(const Step& step, Refusal::Notice notice) {
  if (notice == Refusal::Notice::none) return {};
  TRY(fixture_.await(*step.sent));
  if (notice == Refusal::Notice::failure || step.sent->wc.status != KP_WC_SUCCESS)
    return expectFailure(*step.sent);

  // The READ is the last resort: siw may complete one twice if it is posted while the connection ends.
  const auto ended = [&] { return connection().peerLeft(); };
  if (qp_->endpoint().linger(ended, kRefusalPatience)) return {};
  const Result<TrackedWr*> read = postBarrier();
  if (!read) return isRefusedPost(read) ? Status() : Failure(read.error());
  TRY(fixture_.await(**read));
  return (*read)->wc.status != KP_WC_SUCCESS ? Status() : expectFailure(*step.sent);
}

Status TestQp::runRefused(Violation violation, Place flawed) {
  TRY(fixture_.needSoundLink());
  fixture_.expectErrors();
  Step* last = nullptr;
  for (Step& step : steps_) last = &step;
  last->violating(violation, flawed);
  TRY(post());
  if (last->refusedAtThePost) return {};

  const Refusal refusal = fixture_.refusalOf(*last);
  TRY(awaitNotice(*last, refusal.notice));
  if (refusal.receiveFails) {
    TRY(fixture_.await(*last->received));
    TRY(expectFailure(*last->received));
  }
  refusal.acceptPartialEffect();
  return refusal.status ? expectStatus(*last->sent, *refusal.status) : Status();
}

Status TestQp::runImpossible() {
  TRY(fixture_.needSoundLink());
  fixture_.expectErrors();
  const Result<const TrackedWr*> sent = postAndForget();
  if (!sent) return isRefusedPost(sent) ? Status() : Failure(sent.error());
  TRY(fixture_.await(**sent));
  return expectFailure(**sent);
}

Result<bool> TestQp::idle() const {
  const u64 completions = connection().completions();
  if (completions > completionsDue_)
    return fail(Symptom::extraCompletion, "expected {} completions on the connection, found {}",
                completionsDue_, completions);
  return completions == completionsDue_;
}

}  // namespace krping::conform
