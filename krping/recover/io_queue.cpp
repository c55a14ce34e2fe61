// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/recover/io_queue.hpp"

#include <algorithm>

namespace krping::recover {
namespace {

constexpr u32 kMessageRoom = Buffer::kGuardBytes;
constexpr u32 kWritable = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE;
constexpr u32 kHostsRequests = 3;  // for each command
static_assert(sizeof(Command) <= kMessageRoom);

Result<bool> hasSucceeded(const TrackedWr& tracked) {
  if (!tracked.back()) return false;
  const Wc& wc = tracked.wc;
  if (wc.status == KP_WC_SUCCESS) return true;
  return fail(symptomOfStatus(wc.status), "{} completed with status {} ({}, vendor code {x})", tracked.name,
              kp_status_name(wc.status), wc.status, wc.vendor_error);
}

u64 digestOf(ConstBytes bytes) {
  u64 digest = 0;
  for (const u8 byte : bytes) digest = digest * 257 + byte;
  return digest;
}

}  // namespace

Status IoQueue::End::open(LoopbackQp& on, u32 depth) {
  qp = &on;
  TRY(receives.allocate(depth));
  messages = TRY(connection().allocate(size_t{2} * depth * kMessageRoom, KP_ACCESS_LOCAL_WRITE,
                                       Memory::Keying::postable));
  TRY(qp->endpoint().registerMemory(connection()));
  posted = connection().completions();
  for (size_t index = 0; index < depth; ++index) TRY(postReceive(index));
  return {};
}

Status IoQueue::End::post(WorkRequest request, TrackedWr& tracked) {
  qp->reissue(tracked, nameOf(static_cast<kp_opcode>(request.opcode)));
  TRY(qp->post({&request.signalled(tracked), 1}));
  ++posted;
  return {};
}

Status IoQueue::End::postReceive(size_t index) {
  qp->reissue(receives[index], "RECV");
  receives[index].isReceive = true;
  const kp_sge room = messages->local(index * kMessageRoom, kMessageRoom).sge;
  const Guard guard(connection().lock());
  TRY(connection().post(kp_recv_wr{&receives[index], &room, 1}));
  ++posted;
  return {};
}

// Both ends are one program, so a command travels as it is.
WorkRequest IoQueue::End::stage(const Command& command) const {
  const size_t offset = (receives.size() + command.tag) * kMessageRoom;
  __builtin_memcpy(messages->cpu(offset, sizeof(command)).bytes().data(), &command, sizeof(command));
  return WorkRequest::send(messages->local(offset, sizeof(command)));
}

Result<std::optional<Command>> IoQueue::End::peek() const {
  const size_t index = consumed % receives.size();
  if (!TRY(hasSucceeded(receives[index]))) return std::nullopt;
  Command command;
  if (const u32 length = receives[index].wc.byte_length; length != sizeof(command))
    return fail(Symptom::byteLen, "a RECV of {} bytes completed with byte_len {}", sizeof(command), length);
  __builtin_memcpy(&command, messages->peek(index * kMessageRoom, sizeof(command)).data(), sizeof(command));
  return command;
}

Status IoQueue::End::consume(bool reposts) {
  const size_t index = consumed++ % receives.size();
  receives[index].times = 0;
  std::ranges::fill(messages->cpu(index * kMessageRoom, sizeof(Command)).bytes(), 0);
  return reposts ? postReceive(index) : Status();
}

Status IoQueue::open(Loopback& loopback) {
  const Config& config = run_.config();
  const QpAttr attr{.sendDepth = kHostsRequests * config.txdepth,
                    .recvDepth = config.txdepth,
                    .cqMode = static_cast<kp_cq_mode>(config.cq)};
  pair_ = TRY(loopback.connect(attr, attr));
  registers_ = registersKeys(loopback.device());
  TRY(slots_.allocate(config.txdepth));
  for (Slot& slot : slots_) {
    slot.hostData = TRY(pair_->requester.connection().allocate(
        config.size, kWritable | KP_ACCESS_REMOTE_READ,
        registers_ ? Memory::Keying::managed : Memory::Keying::lasting));
    slot.targetData =
        TRY(pair_->responder.connection().allocate(config.size, pair_->responder.device().readSinkAccess()));
  }
  TRY(host_.open(pair_->requester, config.txdepth));
  return target_.open(pair_->responder, config.txdepth);
}

Status IoQueue::ask(Slot& slot, Command& command) {
  {
    const CpuAccess cpu = slot.hostData->cpu(0, command.length);
    if (command.read)
      std::ranges::fill(cpu.bytes(), 0);
    else
      patternOf(command).fill(cpu.bytes());
  }
  if (registers_) {
    TRY(slot.hostData->map(0, command.length));
    Mr& mr = slot.hostData->mr();
    mr.nextKey();
    TRY(host_.post(mr.registration(command.read ? kWritable : u32{KP_ACCESS_REMOTE_READ}),
                   slot.registration));
  }
  command.buffer = slot.hostData->advert();
  slot.host = Slot::Stage::working;
  return host_.post(host_.stage(command), slot.command);
}

Result<bool> IoQueue::takeCommand() {
  if (halted_) return false;
  const std::optional<Command> command = TRY(target_.peek());
  if (!command) return false;
  const Command* sent = command->tag < slots_.size() ? &commands_[command->tag] : nullptr;
  if (sent == nullptr || !sent->pending || sent->number != command->number ||
      slots_[sent->tag].served.number == sent->number)
    return fail(EPROTO, "the target received command {} twice, or damaged", command->number);
  Slot& slot = slots_[sent->tag];
  if (slot.target != Slot::Stage::idle) return false;  // its last answer has yet to complete
  TRY(target_.consume(true));

  slot.served = *sent;
  {
    const CpuAccess cpu = slot.targetData->cpu(0, sent->length);
    if (sent->read)
      patternOf(*sent).fill(cpu.bytes());
    else
      std::ranges::fill(cpu.bytes(), 0);
  }
  victimMovedLate_ |= &slot == victim_ && victimsDigest_.has_value();
  const Payload data = slot.targetData->local(0, sent->length);
  TRY(target_.post(WorkRequest(sent->read ? KP_OP_WRITE : KP_OP_READ, data, sent->buffer), slot.transfer));
  slot.target = sent->read ? Slot::Stage::closing : Slot::Stage::working;
  if (sent->read) TRY(target_.post(target_.stage(*sent), slot.answer));
  return true;
}

Result<bool> IoQueue::stepTarget(Slot& slot) {
  if (slot.target == Slot::Stage::idle || !TRY(hasSucceeded(slot.transfer))) return false;
  if (slot.target == Slot::Stage::closing) {
    if (!TRY(hasSucceeded(slot.answer))) return false;
    slot.target = Slot::Stage::idle;
    return true;
  }
  const Command& command = slot.served;
  TRY(patternOf(command).check(slot.targetData->cpu(0, command.length).bytes(), command.number));
  slot.target = halted_ ? Slot::Stage::idle : Slot::Stage::closing;
  if (!halted_) TRY(target_.post(target_.stage(command), slot.answer));
  return true;
}

Result<bool> IoQueue::takeAnswer() {
  const std::optional<Command> answer = TRY(host_.peek());
  if (!answer) return false;
  Command* command = answer->tag < slots_.size() ? &commands_[answer->tag] : nullptr;
  if (command == nullptr || !command->pending || command->number != answer->number)
    return fail(EPROTO, "the host received the answer to command {} twice, or damaged", answer->number);
  Slot& slot = slots_[command->tag];
  TRY(patternOf(*command).check(slot.hostData->peek(0, command->length), command->number));
  command->pending = false;
  Meter& meter = run_.report().meter(0);
  meter.count(command->read ? Traffic::write : Traffic::read, command->length);
  for (const Traffic kind : {Traffic::send, Traffic::recv}) meter.count(kind, sizeof(Command), 2);

  slot.host = Slot::Stage::closing;
  TRY(host_.consume(!halted_));
  if (registers_ && !halted_ && &slot != victim_)
    TRY(host_.post(slot.hostData->mr().invalidation(), slot.invalidation));
  return true;
}

Result<bool> IoQueue::stepHost(Slot& slot, Command& command) {
  if (halted_) return false;
  if (slot.host == Slot::Stage::idle) {
    if (command.pending) TRY(ask(slot, command));
    return command.pending;
  }
  const bool registered = !registers_ || TRY(hasSucceeded(slot.registration));
  const bool sent = TRY(hasSucceeded(slot.command));
  if (slot.host != Slot::Stage::closing || !registered || !sent || &slot == victim_ ||
      (registers_ && !TRY(hasSucceeded(slot.invalidation))))
    return false;
  slot.host = Slot::Stage::idle;
  return true;
}

Result<bool> IoQueue::advance() {
  noteInvalidation();
  bool moved = TRY(takeAnswer());
  moved |= TRY(takeCommand());
  for (size_t tag = 0; tag < slots_.size(); ++tag) {
    moved |= TRY(stepTarget(slots_[tag]));
    moved |= TRY(stepHost(slots_[tag], commands_[tag]));
  }
  return moved;
}

bool IoQueue::idle() const {
  return std::ranges::all_of(slots_, [](const Slot& slot) {
    return slot.host == Slot::Stage::idle && slot.target == Slot::Stage::idle;
  });
}

Result<bool> IoQueue::invalidateInFlight(u64 choice) {
  for (size_t turn = 0; turn < slots_.size() && victim_ == nullptr; ++turn)
    if (Slot& slot = slots_[(choice + turn) % slots_.size()]; slot.host == Slot::Stage::working)
      victim_ = &slot;
  if (victim_ == nullptr) return false;
  TRY(host_.post(victim_->hostData->mr().invalidation(), victim_->invalidation));
  return true;
}

void IoQueue::noteInvalidation() {
  if (victim_ != nullptr && !victimsDigest_ && hasSucceeded(victim_->invalidation).value_or(false))
    victimsDigest_ = digestOf(victim_->hostData->peek(0, victim_->hostData->length()));
}

bool IoQueue::outranInvalidation() const { return victimsDigest_ && victim_->host == Slot::Stage::closing; }

// iWARP completes a WRITE before the peer has seen it.
Status IoQueue::judgeInvalidation() const {
  if (!victimsDigest_) return {};
  const Command& command = victim_->served;
  if (digestOf(victim_->hostData->peek(0, victim_->hostData->length())) != *victimsDigest_)
    return fail(EILSEQ, "data mismatch: the buffer of command {} changed after its LOCAL_INV had completed",
                command.number);
  const bool judged = victimMovedLate_ && !(command.read && target_.qp->device().iwarp());
  if (judged && hasSucceeded(victim_->transfer).value_or(false))
    return fail(Symptom::accepted, "the {} for command {} succeeded, though its key had been invalidated",
                victim_->transfer.name, command.number);
  return {};
}

void IoQueue::halt() {
  halted_ = true;
  for (const End* end : {&host_, &target_}) {
    end->connection().expectErrors();
    end->connection().cm().disconnect();
    std::ignore = end->connection().setError();  // the flush tells whether it worked
  }
}

Status IoQueue::End::account(const char* side) const {
  const auto completed = [&] { return connection().completions() - connection().markersBack(); };
  if (const Status health = connection().health();
      !health && health.error().symptom() == Symptom::extraCompletion)
    return health;
  if (completed() < posted)
    return fail(ETIMEDOUT, "{} of the {}'s {} requests have never completed", posted - completed(), side,
                posted);
  // What comes twice comes before the drain's markers.
  connection().disconnect();
  if (!qp->endpoint().linger([&] { return connection().drained(); }, kSecond)) return {};
  const Guard guard(connection().lock());
  if (completed() == posted) return {};
  return fail(Symptom::extraCompletion, "the {}'s {} requests gave {} completions", side, posted,
              completed());
}

Status IoQueue::account() {
  const auto unlessFlush = [](const Result<bool>& step) -> Result<bool> {
    return step || step.error().symptom() < Symptom::statusBase ? step : false;
  };
  for (Slot& slot : slots_) TRY(unlessFlush(stepTarget(slot)));
  while (TRY(unlessFlush(takeAnswer()))) continue;
  TRY(judgeInvalidation());
  for (const End* end : {&host_, &target_})
    for (const Memory& memory : end->connection().memory()) TRY(memory.checkGuards("a buffer"));
  TRY(host_.account("host"));
  return target_.account("target");
}

}  // namespace krping::recover
