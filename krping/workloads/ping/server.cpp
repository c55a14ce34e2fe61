// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/workloads/ping/ping.hpp"

namespace krping {
namespace {

class PingServer final : public PingFlow {
 public:
  using PingFlow::PingFlow;

  Status prepare() override {
    const auto managed = config_.localDmaLkey ? Memory::Keying::managedContiguous : Memory::Keying::managed;
    echo_ = TRY(allocate(connection_.device().readSinkAccess(), managed));
    std::ranges::fill(echo_->cpu().bytes(), PingText::kPoison);
    return openMailbox();
  }

  // An older client does not wait for us to be ready.
  Status arm(const PeerBuffer& /*peer*/) override {
    const Guard guard(connection_.lock());
    armed_ = true;
    return advertWaits_ ? advance() : Status();
  }

  Status verify() override { return echo_->checkGuards("the echo buffer"); }
  bool atRest() const override { return step_ == Step::resting && !advertWaits_; }
  bool observesPeer() const override { return true; }

 private:
  enum class Step : u8 { resting, poisoning, reading, measuring, writing, proving };

  Status onMessage(const RemoteBuffer& advert, const Wc& /*wc*/) override {
    if (advertWaits_ || step_ == Step::poisoning || step_ == Step::measuring || step_ == Step::proving)
      return fail(EPROTO, "the client sent an advert before its go-ahead, in ping {}", meter_.completed());
    waiting_ = advert;
    advertWaits_ = true;
    heardClient_ = true;
    return {};
  }

  Status advance() override {
    if (!armed_) return {};
    advert_ = waiting_;
    advertWaits_ = false;
    if (served_ != meter_.completed()) {
      step_ = Step::proving;
      return offloadMapping(*echo_, 0);
    }
    meter_.count(Traffic::recv, sizeof(PingMessage));
    if (step_ == Step::reading) {
      step_ = Step::measuring;
      return offloadMapping(*echo_, length_);
    }

    if (advert_.length == 0 || advert_.length > config_.size)
      return fail(EPROTO, "the client advertised {} bytes, where size allows 1 to {}", advert_.length,
                  config_.size);
    length_ = advert_.length;
    step_ = Step::poisoning;
    return offloadMapping(*echo_, config_.validate ? length_ : 0);
  }

  Status processData() override {
    TRY(echo_->mapMrs());
    if (step_ == Step::measuring) return measure();
    if (step_ == Step::poisoning && config_.validate)
      std::ranges::fill(echo_->cpu(0, length_).bytes(), PingText::kPoison);
    return {};
  }

  // The echo ends with the first NUL.
  Status measure() {
    const CpuAccess cpu = echo_->cpu(0, length_);
    if (config_.verbose) logPingData("server ping data", cpu.bytes());
    if (meter_.completed() == 0) TRY(checkFirstLanded(cpu.bytes()));
    if (config_.validate) TRY(validate(cpu.bytes()));
    length_ = static_cast<u32>(std::min<size_t>(asText(cpu.bytes()).find('\0'), length_ - 1) + 1);
    return {};
  }

  // An older client may never look at the echo. Whatever its text, that is not all poison.
  Status checkFirstLanded(ConstBytes bytes) const {
    if (!olderPeer_ || asText(bytes).find_first_not_of(char(PingText::kPoison)) != std::string_view::npos)
      return {};
    return fail(EILSEQ,
                "data mismatch in iteration 0: the READ of {} bytes completed, and none of them landed",
                bytes.size());
  }

  // A foreign client may echo any text. One whose first ping is the usual text is held to it.
  Status validate(ConstBytes bytes) {
    const Status usual = PingText(meter_.completed()).check(bytes);
    if (olderPeer_ && meter_.completed() == 0 && !usual) {
      knowsText_ = false;
      run_.report().note("validated", "guards");
    }
    if (knowsText_) TRY(usual);
    return verify();
  }

  Status resume() override {
    if (step_ == Step::proving) return readRevoked();
    return step_ == Step::poisoning ? read() : write();
  }

  // The fenced LOCAL_INV straight after the READ is deliberate: that chain once exposed a fence bug in mlx5.
  Status read() {
    if (reregisters()) reregister(*echo_, connection_.device().readSinkAccess());
    WorkRequest& request = chain_.add(WorkRequest::read(echo_->local(0, length_), advert_));
    if (config_.readInv && connection_.device().offers(KP_OP_READ_WITH_INV))
      request.opcode = KP_OP_READ_WITH_INV;
    else if (reregisters())
      chain_.add(echo_->mr().invalidation()).fenced();
    registered_ = nullptr;
    step_ = Step::reading;
    return transmit(goAhead().fenced());
  }

  Status write() {
    if (advert_.length < length_)
      return fail(EPROTO, "the client advertised a sink of {} bytes for an echo of {}", advert_.length,
                  length_);
    if (reregisters() && !config_.localDmaLkey) reregister(*echo_, 0);
    const bool unregistered = reregisters() && config_.localDmaLkey;
    chain_.add(
        WorkRequest::write(unregistered ? echo_->byDmaKey(0, length_) : echo_->local(0, length_), advert_));
    step_ = Step::writing;
    return transmit(goAhead());
  }

  // One byte shows as much as all of them.
  Status readRevoked() {
    proof_ = Cqe("the READ of a revoked window", Callback::to<&PingServer::onRevokedRead>(this));
    proof_.mayFail = true;
    connection_.expectErrors();
    echo_->cpu(0, 1).bytes()[0] = PingText::kPoison;
    if (reregisters()) reregister(*echo_, connection_.device().readSinkAccess());
    chain_.add(WorkRequest::read(echo_->local(0, 1), advert_)).signalled(proof_);
    return connection_.post(chain_.take());
  }

  // An iWARP peer refuses by closing the connection, which leaves the status to the driver.
  Status onRevokedRead(const Wc& wc) {
    const u32 status = wc.status;
    if (status == KP_WC_SUCCESS || echo_->peek(0, 1)[0] != PingText::kPoison)
      return fail(Symptom::accepted,
                  "the client has revoked window key {x}, but a READ still gets through it", advert_.rkey);
    if (!connection_.device().iwarp() && (status < KP_WC_REM_INV_REQ_ERR || status > KP_WC_REM_OP_ERR))
      return fail(symptomOfStatus(status), "{} completed with status {}, which is no refusal", proof_.name,
                  kp_status_name(status));
    run_.report().note("revoked_key", "refused");
    run_.report().note("revoked_key_status", status);
    served_ += 1;
    return {};
  }

  WorkRequest goAhead() {
    WorkRequest request = mailbox_.stage(PingMessage{});
    if (config_.serverInv) {
      request.opcode = KP_OP_SEND_WITH_INV;
      request.rkey = advert_.rkey;
    }
    return request;
  }

  void onTransmitted() override {
    if (step_ == Step::reading) return meter_.count(Traffic::read, length_);
    meter_.count(Traffic::write, length_);
    meter_.complete(kp_now_ns(), length_);
    if (!provesRevocation()) served_ += 1;  // else the session must wait for the proof
    step_ = Step::resting;
  }

  // Our own clients have heartbeats. An older one that tests fast registration never sends anything.
  bool watched() const override { return olderPeer_ && (heardClient_ || config_.given(Setting::timeout)); }

  const char* awaited() const override {
    if (sending()) return step_ == Step::reading ? "the READ to complete" : "the WRITE to complete";
    return step_ == Step::reading ? "the client to advertise its sink" : "the client to advertise its source";
  }

  Memory* echo_ = nullptr;
  Cqe proof_;
  RemoteBuffer waiting_;
  RemoteBuffer advert_;
  u32 length_ = 0;
  Step step_ = Step::resting;
  bool armed_ = false;
  bool advertWaits_ = false;
  bool knowsText_ = true;
  std::atomic<bool> heardClient_ = false;
};

}  // namespace

Result<Owned<Flow>> makePingServer(const FlowContext& context) { return makeFlow<PingServer>(context); }

}  // namespace krping
