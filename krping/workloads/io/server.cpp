// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// io's target. In the module it moves data with rdma_rw, which allocates, so the thread starts each transfer.

#include <krping/rw.h>

#include <optional>

#include "krping/workloads/io/io.hpp"

namespace krping {
namespace {

class IoServer final : public IoFlow {
 public:
  using IoFlow::IoFlow;

  Status prepare() override {
    TRY(slots_.allocate(config_.txdepth));
    for (Slot& slot : slots_) {
      slot.transfer.callback = Callback::to<&IoServer::onFetched>(this);
      slot.transfer.tag = static_cast<u32>(&slot - slots_.begin());
      slot.answer = {{"the answer's SEND", Callback::to<&IoServer::onAnswered>(this)}, slot.transfer.tag};
      slot.memory = TRY(connection_.allocate(config_.size, connection_.device().readSinkAccess(),
                                             usesRw_ ? Memory::Keying::unmapped : Memory::Keying::lasting));
    }
    run_.report().note("data_path", usesRw_ ? "rdma_rw" : "verbs");
    return openMailbox();
  }

  PeerBuffer bufferForPeer() const override { return {.slots = config_.txdepth}; }
  bool observesPeer() const override { return true; }

 private:
  enum class Step : u8 { idle, preparing, fetching, checking, answering };

  struct Tagged : Cqe {
    u32 tag = 0;
  };

  struct Slot {
    Tagged transfer;
    Tagged answer;
    Memory* memory = nullptr;
    IoCommand command;
    std::optional<IoCommand> next;  // it may overtake the completion of the last answer
    Step step = Step::idle;
  };

  Status onCommand(const IoCommand& command, const Wc& /*wc*/) override {
    if (command.buffer.length == 0 || command.buffer.length > config_.size)
      return fail(EPROTO, "the client asked for {} bytes, where size allows 1 to {}", command.buffer.length,
                  config_.size);
    Slot& slot = slots_[command.tag];
    if (slot.next || (slot.step != Step::idle && slot.step != Step::answering))
      return fail(EPROTO, "the client used buffer {} again before its answer", command.tag);
    slot.next = command;
    return slot.step == Step::idle ? begin(slot) : Status();
  }

  Status begin(Slot& slot) {
    slot.command = *std::exchange(slot.next, std::nullopt);
    slot.step = Step::preparing;
    return usesRw_ || validates(slot.command) ? defer(slot.command.tag) : move(slot);
  }

  Status work(u32 tag) override {
    const Slot& slot = slots_[tag];
    const IoCommand& command = slot.command;
    const u32 length = command.buffer.length;
    if (slot.step == Step::checking)
      return patternFor(command).check(slot.memory->cpu(0, length).bytes(), command.number);

    if (validates(command) && command.read) patternFor(command).fill(slot.memory->cpu(0, length).bytes());
    if (validates(command) && !command.read) std::ranges::fill(slot.memory->cpu(0, length).bytes(), 0);
    if (!usesRw_) return {};
    const kp_rw_transfer transfer{slot.memory->extent(0, length, 0), command.buffer.addr, command.buffer.rkey,
                                  !command.read};
    return checkCall(kp_rw_prepare(connection_.qp(), tag, &transfer), "rdma_rw_ctx_init");
  }

  Status worked(u32 tag) override {
    Slot& slot = slots_[tag];
    return slot.step == Step::checking ? answer(slot) : move(slot);
  }

  // An answer follows its WRITE in one chain, but waits for its READ to complete.
  Status move(Slot& slot) {
    const IoCommand& command = slot.command;
    slot.step = command.read ? Step::answering : Step::fetching;
    slot.transfer.name = command.read ? "WRITE" : "READ";
    if (usesRw_) {
      const WorkRequest next = command.read ? answerTo(slot) : WorkRequest();
      const int result =
          kp_rw_post(connection_.qp(), command.tag, &slot.transfer, command.read ? &next : nullptr);
      return result == 0 ? Status() : postRefused(result, "post_send", slot.transfer.name);
    }

    const Payload local = slot.memory->local(0, command.buffer.length);
    if (command.read) {
      chain_.add(WorkRequest::write(local, command.buffer));
      chain_.add(answerTo(slot));
    } else {
      chain_.add(WorkRequest::read(local, command.buffer)).signalled(slot.transfer);
    }
    return connection_.post(chain_.take());
  }

  Status onFetched(const Wc& wc) {
    Slot& slot = slots_[cqeOf<Tagged>(wc).tag];
    if (slot.step != Step::fetching)
      return fail(Symptom::extraCompletion, "a {} gave a completion that was not asked for",
                  slot.transfer.name);
    if (usesRw_) kp_rw_finish(connection_.qp(), slot.command.tag);
    slot.step = Step::checking;
    return validates(slot.command) ? defer(slot.command.tag) : answer(slot);
  }

  Status answer(Slot& slot) {
    slot.step = Step::answering;
    WorkRequest request = answerTo(slot);
    return connection_.post(request);
  }

  WorkRequest answerTo(Slot& slot) {
    WorkRequest request = stage(slot.command);
    if (config_.serverInv) {
      request.opcode = KP_OP_SEND_WITH_INV;
      request.rkey = slot.command.buffer.rkey;
    }
    return request.signalled(slot.answer);
  }

  Status onAnswered(const Wc& wc) {
    Slot& slot = slots_[cqeOf<Tagged>(wc).tag];
    const IoCommand& command = slot.command;
    if (std::exchange(slot.step, Step::idle) != Step::answering)
      return fail(Symptom::extraCompletion, "one SEND completed twice");
    if (usesRw_ && command.read) kp_rw_finish(connection_.qp(), command.tag);
    if (!command.trial) account(command);
    return slot.next ? begin(slot) : Status();
  }

  void account(const IoCommand& command) {
    meter_.count(Traffic::recv, kIoCommandSize);
    meter_.count(command.read ? Traffic::write : Traffic::read, command.buffer.length);
    meter_.count(Traffic::send, kIoCommandSize);
    meter_.complete(kp_now_ns(), command.buffer.length);
    served_ += 1;
  }

  const bool usesRw_ = kp_rw_available();
  Array<Slot> slots_;
  Chain<2> chain_;
};

}  // namespace

Result<Owned<Flow>> makeIoServer(const FlowContext& context) { return makeFlow<IoServer>(context); }

}  // namespace krping
