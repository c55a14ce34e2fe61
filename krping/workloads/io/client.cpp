// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// io's initiator.

#include "krping/workloads/common/in_flight.hpp"
#include "krping/workloads/io/io.hpp"

namespace krping {
namespace {

constexpr u32 kSinkAccess = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE;

class IoClient final : public IoFlow {
 public:
  explicit IoClient(const FlowContext& context)
      : IoFlow(context), random_(config_.seed + index_), quickest_(context.quickest) {
    const bool tries = !config_.validate && context.peerRevision > kFirstRevision;
    writeUntried_ = tries && config_.readPct != 100;
    readUntried_ = tries && config_.readPct != 0;
  }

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

  Status arm(const PeerBuffer& peer) override {
    TRY(checkPeerBuffer(peer, 0));
    const u32 depth = std::min(config_.txdepth, peer.slots);
    run_.report().note("depth", depth);
    inFlight_.emplace(config_, connection_.device(), quickest_, depth);
    for (u32 tag = depth; tag-- > 0;) rest(slots_[tag]);
    return {};
  }

  u32 firstDepth() const override { return inFlight_->limit(); }

 private:
  enum class Step : u8 { idle, filling, asking, invalidating, checking };

  struct Slot : Cqe {
    Memory* memory = nullptr;
    Slot* nextIdle = nullptr;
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

  void rest(Slot& slot) {
    slot.step = Step::idle;
    slot.nextIdle = std::exchange(idle_, &slot);
  }
  Slot& wake() { return *std::exchange(idle_, idle_->nextIdle); }
  bool wantsMore(u64 now) const {
    return !exhausted(now) && (config_.count == 0 || begun_ < meter_.warmup() + quota_);
  }

  // Before the timing, one request of each kind shows that data lands at all.
  Status iterate(u64 now) override {
    if (std::exchange(writeUntried_, false)) return beginTrial(wake(), false);
    if (std::exchange(readUntried_, false)) return beginTrial(wake(), true);
    meter_.start(now);
    return fillQueue(now);
  }

  Status fillQueue(u64 now) {
    while (begun_ - meter_.completed() < inFlight_->limit() && wantsMore(now)) TRY(begin(wake()));
    if (meter_.completed() == begun_) finish();
    return {};
  }

  Status beginTrial(Slot& slot, bool read) {
    slot.command = {.tag = slot.command.tag, .read = read, .trial = true, .buffer = {.length = config_.size}};
    slot.step = Step::filling;
    return defer(slot.command.tag);
  }

  Status begin(Slot& slot) {
    const u32 shortest = config_.minSize != 0 ? config_.minSize : config_.size;
    const auto length = static_cast<u32>(random_.between(shortest, config_.size));
    slot.offset = static_cast<u32>(random_.between(0, config_.size - length));
    slot.command.buffer.length = length;
    slot.command.read = random_.below(100) < config_.readPct;
    slot.command.number = begun_++;
    slot.command.trial = false;
    slot.step = Step::filling;
    return config_.validate || registers() ? defer(slot.command.tag) : ask(slot);
  }

  Status ask(Slot& slot) {
    RemoteBuffer& buffer = slot.command.buffer;
    const RemoteBuffer whole = slot.memory->advert();
    slot.askedAt = kp_now_ns();
    if (registers()) {
      Mr& mr = slot.memory->mr();
      mr.nextKey();
      chain_.add(mr.registration(slot.command.read ? kSinkAccess : u32{KP_ACCESS_REMOTE_READ}));
      buffer = mr.advert();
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

  Status onCommand(const IoCommand& answer, const Wc& wc) override {
    Slot& slot = slots_[answer.tag];
    if (slot.step != Step::asking || slot.answered || answer.number != slot.command.number)
      return fail(EPROTO, "the server answered request {}, which is not waiting for that", answer.number);

    const bool invalidated = (wc.flags & KP_WC_WITH_INVALIDATE) != 0;
    if (!invalidated && config_.serverInv)
      return fail(Symptom::flags, "server_inv: the answer to request {} invalidated no key", answer.number);
    if (invalidated && wc.immediate != slot.command.buffer.rkey)
      return fail(Symptom::flags, "the answer to request {} invalidated key {x}, not {x}", answer.number,
                  wc.immediate, slot.command.buffer.rkey);
    slot.keyIsValid &= !invalidated;
    slot.answered = true;
    return slot.sent ? retireKey(slot) : Status();
  }

  Status onCompleted(const Wc& wc) {
    auto& slot = cqeOf<Slot>(wc);
    if (slot.step == Step::invalidating) return handBack(slot);
    if (slot.step != Step::asking || std::exchange(slot.sent, true))
      return fail(Symptom::extraCompletion, "one {} completed twice", slot.name);
    return slot.answered ? retireKey(slot) : Status();
  }

  Status retireKey(Slot& slot) {
    if (!slot.keyIsValid) return handBack(slot);
    slot.name = "LOCAL_INV";
    slot.step = Step::invalidating;
    return connection_.post(slot.memory->mr().invalidation().signalled(slot));
  }

  Status handBack(Slot& slot) {
    const u64 now = kp_now_ns();
    slot.latency = now - slot.askedAt;
    slot.step = Step::checking;
    return validates(slot.command) ? defer(slot.command.tag) : complete(slot, now);
  }

  // Between requests a buffer is all zeros, which no data is.
  Status work(u32 tag) override {
    const Slot& slot = slots_[tag];
    const IoCommand& command = slot.command;
    if (slot.step == Step::filling && registers()) TRY(slot.memory->map(slot.offset, command.buffer.length));
    if (!validates(command)) return {};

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
    rest(slot);
    if (slot.command.trial) return iterate(now);
    meter_.count(Traffic::send, kIoCommandSize);
    meter_.count(Traffic::recv, kIoCommandSize);
    meter_.sample(slot.latency);
    meter_.complete(now, slot.command.buffer.length);
    inFlight_->completed(1, slot.latency);
    return fillQueue(now);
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
  Counter& quickest_;
  std::optional<InFlightLimit> inFlight_;
  Slot* idle_ = nullptr;
  u64 begun_ = 0;
  bool writeUntried_ = false;
  bool readUntried_ = false;
};

}  // namespace

Result<Owned<Flow>> makeIoClient(const FlowContext& context) { return makeFlow<IoClient>(context); }

}  // namespace krping
