// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// io's initiator.

#include "krping/workloads/io.hpp"

namespace krping {
namespace {

constexpr u32 kSinkAccess = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE;

class IoClient final : public IoFlow {
 public:
  explicit IoClient(const FlowContext& context) : IoFlow(context), random_(config_.seed + index_) {}

  Status prepare() override {
    TRY(slots_.allocate(config_.txdepth));
    const auto keying = registers() ? Memory::Keying::managed : Memory::Keying::lasting;
    for (Slot& slot : slots_) {
      slot.callback = Callback::to<&IoClient::onCompleted>(this);
      slot.command.tag = static_cast<u32>(&slot - slots_.begin());
      slot.memory = TRY(connection_.allocate(config_.size, kSinkAccess | KP_ACCESS_REMOTE_READ, keying));
    }
    return openMailbox();
  }

  Status arm(const Offer& peer) override {
    depth_ = std::min(config_.txdepth, peer.slots);
    run_.report().note("depth", depth_);
    return checkOffer(peer, 0);
  }

 private:
  enum class Step : u8 { idle, filling, asking, invalidating, checking };

  struct Slot : Request {
    Memory* memory = nullptr;
    IoCommand command;
    u32 offset = 0;
    u64 askedAt = 0;
    u64 latency = 0;
    Step step = Step::idle;
    // While asking. The answer may overtake the SEND's completion.
    bool sent = false;
    bool answered = false;
    bool keyIsValid = false;
  };

  bool registers() const { return config_.memMode == MemMode::reg; }

  Status iterate(u64 now) override {
    for (Slot& slot : slots_.span().first(depth_)) TRY(begin(slot, now));
    return {};
  }

  Status begin(Slot& slot, u64 now) {
    if (exhausted(now) || (config_.count != 0 && begun_ == meter_.warmup() + quota_)) {
      slot.step = Step::idle;
      if (meter_.completed() == begun_) finish();
      return {};
    }
    const u32 shortest = config_.minSize != 0 ? config_.minSize : config_.size;
    const auto length = static_cast<u32>(random_.between(shortest, config_.size));
    slot.offset = static_cast<u32>(random_.between(0, config_.size - length));
    slot.command.buffer.length = length;
    slot.command.read = random_.below(100) < config_.readPct;
    slot.command.number = begun_++;
    slot.step = Step::filling;
    return config_.validate ? defer(slot.command.tag) : ask(slot);
  }

  Status ask(Slot& slot) {
    RemoteBuffer& buffer = slot.command.buffer;
    const RemoteBuffer whole = slot.memory->advert();
    slot.askedAt = kp_now_ns();
    if (registers()) {
      Region& region = slot.memory->region();
      TRY(region.map(*slot.memory, slot.offset, buffer.length));
      region.nextKey();
      chain_.add(region.registration(slot.command.read ? kSinkAccess : u32{KP_ACCESS_REMOTE_READ}));
      buffer = region.advert();
    } else {
      buffer = {whole.addr + slot.offset, whole.rkey, buffer.length};
    }
    slot.name = "SEND";
    slot.step = Step::asking;
    slot.sent = slot.answered = false;
    slot.keyIsValid = registers();
    chain_.add(stage(slot.command)).signalled(slot);
    return connection_.post(chain_.take());
  }

  Status onCommand(const IoCommand& answer, const Completion& completion) override {
    Slot& slot = slots_[answer.tag];
    if (slot.step != Step::asking || slot.answered || answer.number != slot.command.number)
      return fail(EPROTO, "the server answered request {}, which is not waiting for that", answer.number);

    const bool invalidated = (completion.flags & KP_WC_WITH_INVALIDATE) != 0;
    if (!invalidated && config_.serverInv)
      return fail(EIO, "server_inv: the answer to request {} invalidated no key", answer.number);
    if (invalidated && completion.immediate != slot.command.buffer.rkey)
      return fail(EIO, "the answer to request {} invalidated key {x}, not {x}", answer.number,
                  completion.immediate, slot.command.buffer.rkey);
    slot.keyIsValid &= !invalidated;
    slot.answered = true;
    return slot.sent ? retireKey(slot) : Status();
  }

  Status onCompleted(const Completion& completion) {
    auto& slot = requestOf<Slot>(completion);
    if (slot.step == Step::invalidating) return handBack(slot);
    if (slot.step != Step::asking || std::exchange(slot.sent, true))
      return fail(EIO, "one {} completed twice", slot.name);
    return slot.answered ? retireKey(slot) : Status();
  }

  Status retireKey(Slot& slot) {
    if (!slot.keyIsValid) return handBack(slot);
    slot.name = "LOCAL_INV";
    slot.step = Step::invalidating;
    return connection_.post(slot.memory->region().invalidation().signalled(slot));
  }

  Status handBack(Slot& slot) {
    const u64 now = kp_now_ns();
    slot.latency = now - slot.askedAt;
    slot.step = Step::checking;
    return config_.validate ? defer(slot.command.tag) : complete(slot, now);
  }

  // Between requests a buffer is all zeros, which no data is.
  Status work(u32 tag) override {
    const Slot& slot = slots_[tag];
    const IoCommand& command = slot.command;
    const CpuAccess cpu = slot.memory->cpu();
    const Bytes data = cpu.bytes().subspan(slot.offset, command.buffer.length);
    if (slot.step == Step::filling) {
      if (!command.read) patternFor(command).fill(data);
      return {};
    }
    TRY(patternFor(command).check(data, command.number));
    std::ranges::fill(data, 0);
    TRY(checkBlank(cpu.bytes().first(slot.offset), 0, command));
    return checkBlank(cpu.bytes().subspan(slot.offset + data.size()), slot.offset + data.size(), command);
  }

  static Status checkBlank(ConstBytes bytes, size_t offset, const IoCommand& command) {
    const size_t stray = asText(bytes).find_first_not_of('\0');
    if (stray == std::string_view::npos) return {};
    return fail(EILSEQ, "data mismatch beside the data of request {}, at offset {}: expected 0x0, found {x}",
                command.number, offset + stray, bytes[stray]);
  }

  Status worked(u32 tag) override {
    Slot& slot = slots_[tag];
    return slot.step == Step::filling ? ask(slot) : complete(slot, kp_now_ns());
  }

  Status complete(Slot& slot, u64 now) {
    meter_.count(Traffic::send, kIoCommandSize);
    meter_.count(Traffic::recv, kIoCommandSize);
    meter_.sample(slot.latency);
    meter_.complete(now, slot.command.buffer.length);
    return begin(slot, now);
  }

  const char* awaited() const override {
    for (const Slot& slot : slots_) {
      if (slot.step == Step::invalidating) return "a LOCAL_INV to complete";
      if (slot.step == Step::asking && !slot.sent) return "a command's SEND to complete";
    }
    return "the server's answer";
  }

  Array<Slot> slots_;
  Chain<2> chain_;
  Random random_;
  u32 depth_ = 0;
  u64 begun_ = 0;
};

}  // namespace

Result<Owned<Flow>> makeIoClient(const FlowContext& context) { return makeFlow<IoClient>(context); }

}  // namespace krping
