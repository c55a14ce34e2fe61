// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/bystanders.hpp"

namespace krping::stress {
namespace {

constexpr std::array kBystanders{Aside::srq, Aside::uc, Aside::ud};

Status unlessLacking(const Status& status) { return verdictOf(status) == Verdict::skip ? Status() : status; }

}  // namespace

Status Bystanders::allocate() {
  const std::array devices = loopback_.devices();
  for (size_t index = 0; index < sides_.size(); ++index) {
    auto& [shadow, mr, whole] = sides_[index];
    TRY(shadow.allocate(*devices[index], "a bystander's memory", size_t{kLongestBurst} * slotBytes(),
                        KP_BUFFER_CONTIGUOUS, shadows_));
    if (!backendHas(KP_FEATURE_FAST_REG))
      TRY(mr.registerNow(*devices[index], shadow.buffer(), 0, shadow.size(), KP_ACCESS_LOCAL_WRITE));
    whole = mr.get() != nullptr ? shadow.byMr(mr, 0, shadow.size()) : shadow.byLocalDmaKey(0, shadow.size());
  }
  return {};
}

Status Bystanders::connect(kp_cq_mode mode) {
  pairs_ = {};
  underWay_ = 0;
  loopback_.responder().destroySharedCqs();
  srq_.destroy();
  if (std::ranges::none_of(kBystanders, [&](Aside kind) { return repertoire_.has(kind); })) return {};
  for (Side& side : sides_) side.shadow.fill(0, side.shadow.size(), Pattern(random_.next(), 0, 0));

  const QpAttr attr{.sendDepth = kLongestBurst,
                    .recvDepth = kLongestBurst,
                    .sendSges = std::min(2U, loopback_.device().info().max_send_sge),
                    .cqMode = mode};
  SharedCq* cq = TRY(loopback_.responder().createCq(
      {.entries = static_cast<u32>(kBystanders.size()) * Qp::cqEntries(attr), .mode = mode}));
  if (repertoire_.has(Aside::srq))
    TRY(unlessLacking(srq_.create(loopback_.responder().device(), kLongestBurst)));
  for (const Aside kind : kBystanders) TRY(unlessLacking(connect(kind, attr, cq)));
  return {};
}

Status Bystanders::connect(Aside kind, QpAttr sender, SharedCq* cq) {
  if (!repertoire_.has(kind) || (kind == Aside::srq && srq_.get() == nullptr)) return {};
  sender.type = kind == Aside::srq ? KP_QP_RC : kind == Aside::uc ? KP_QP_UC : KP_QP_UD;
  QpAttr receiver = sender;
  receiver.cq = cq;
  receiver.srq = kind != Aside::uc ? srq_.get() : nullptr;
  pairOf(kind) = TRY(loopback_.connect(sender, receiver));
  return {};
}

void Bystanders::compose(Message& message, u32 slot) {
  QpPair& pair = *pairOf(kind_);
  const u32 mtu = loopback_.device().info().mtu;
  const bool immediate = repertoire_.mayPost(KP_OP_SEND_WITH_IMM) && random_.below(2) == 0;
  message.reset(immediate ? KP_OP_SEND_WITH_IMM : KP_OP_SEND);
  message.request.flags = KP_SEND_SIGNALED;
  message.number = slot + 1;
  message.request.immediate = static_cast<u32>(random_.next());
  const u32 most = kind_ == Aside::ud ? mtu : 2 * mtu;
  const auto length = static_cast<u32>(
      random_.below(2) == 0 ? random_.between(1, 64) : most - random_.below(most) / 64 * random_.below(65));
  message.length = length;

  const auto [source, sink] = std::array{sides_[0].whole, sides_[1].whole};
  const MrRange from = source.part(u64{slot} * slotBytes() + random_.below(64), length);
  from.shadow->fill(from.offset, length, Pattern(random_.next(), 0, 0));
  const u64 cut = pair.requester.connection().attr().sendSges > 1 ? random_.below(length) : 0;
  if (cut != 0) message.add(Place::local, from.first(cut));
  message.add(Place::local, from.last(length - cut));
  message.add(Place::receive, sink.part(u64{slot} * slotBytes() + random_.below(64), kGrhBytes + length));
  message.aim();
  if (kind_ == Aside::ud) message.makeDatagram(pair.requester.connection());

  pair.requester.reissue(*(message.sent = &message.trackedSend), nameOf(message.opcode()));
  pair.responder.reissue(*(message.received = &message.trackedReceive), "RECV");
  message.received->isReceive = true;
  message.request.cqe = message.sent;
}

Status Bystanders::perhapsStart() {
  kind_ = kBystanders[random_.below(kBystanders.size())];
  QpPair* pair = pairOf(kind_);
  if (random_.below(2) != 0 || pair == nullptr) return {};
  underWay_ = static_cast<u32>(random_.between(1, kLongestBurst));
  for (u32 slot = 0; slot < underWay_; ++slot) {
    Message& message = messages_[slot];
    compose(message, slot);
    const Guard guard(pair->responder.connection().lock());
    TRY(pair->responder.connection().post(kp_recv_wr{message.received, message.receiveList().data(), 1}));
  }
  for (Message& message : std::span(messages_).first(underWay_))
    TRY(pair->requester.post({&message.request, 1}));
  return {};
}

Status Bystanders::judge(const Message& message, const Message* earlier) const {
  for (const TrackedWr* tracked : {message.sent, message.received}) {
    TRY(loopback_.await("completion of a bystander's message", [&] { return tracked->back(); }));
    if (tracked->wc.status != KP_WC_SUCCESS)
      return fail(symptomOfStatus(tracked->wc.status), "a bystander's {} of {} bytes completed with '{}'",
                  tracked->name, message.length, kp_status_name(tracked->wc.status));
  }
  const auto [sender, receiver] = loopback_.devices();
  for (const auto wrong :
       {message.findWrongSendField(sender->quirks()), message.findWrongReceiveField(receiver->quirks())})
    if (wrong)
      return fail(wrong->symptom, "a bystander's message completed with {} {}, not {}", wrong->name,
                  wrong->found, wrong->expected);
  if (earlier != nullptr && message.findOvertaking(*earlier, false))
    return fail(Symptom::order, "a bystander's message completed ahead of the one before it");
  message.expectEffect();
  return {};
}

Status Bystanders::finish() {
  const u32 count = std::exchange(underWay_, 0);
  for (u32 slot = 0; slot < count; ++slot)
    TRY(judge(messages_[slot], slot != 0 ? &messages_[slot - 1] : nullptr));
  return count != 0 ? sides_[1].shadow.check() : Status();
}

}  // namespace krping::stress
