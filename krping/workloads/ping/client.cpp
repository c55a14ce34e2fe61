// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>

#include "krping/workloads/ping/ping.hpp"

namespace krping {
namespace {

constexpr u32 kSourceAccess = KP_ACCESS_REMOTE_READ;
constexpr u32 kSinkAccess = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE;

class PingClient final : public PingFlow {
 public:
  using PingFlow::PingFlow;

  Status prepare() override {
    source_ = TRY(allocate(mrAccess(kSourceAccess), Memory::Keying::managed));
    sink_ = TRY(allocate(mrAccess(kSinkAccess), Memory::Keying::managed));
    std::ranges::fill(sink_->cpu().bytes(), PingText::kPoison);
    if (bindsMws()) {
      sourceMw_ = TRY(connection_.allocateMw(config_.mwType));
      sinkMw_ = TRY(connection_.allocateMw(config_.mwType));
      run_.report().note("mw_type", config_.mwType);
    }
    return openMailbox();
  }

  Status verify() override {
    TRY(source_->checkGuards("the source"));
    return sink_->checkGuards("the sink");
  }

 private:
  enum class Step : u8 { resting, filling, sourceAdvertised, sinkAdvertised, checking };

  bool bindsMws() const { return config_.memMode == MemMode::mw; }
  // The first echo has been through a READ and a WRITE, so it shows a device that lands nothing.
  bool checksEcho() const { return config_.validate || meter_.completed() == 0; }
  // Behind an MW, the MR's own key opens nothing to the peer.
  u32 mrAccess(u32 access) const {
    return bindsMws() ? (access & KP_ACCESS_LOCAL_WRITE) | KP_ACCESS_MW_BIND : access;
  }

  Status iterate(u64 /*now*/) override {
    step_ = Step::filling;
    return offloadMapping(*source_, config_.size);
  }

  Status onMessage(const RemoteBuffer& /*ignored*/, const Wc& wc) override {
    if (step_ != Step::sourceAdvertised && step_ != Step::sinkAdvertised)
      return fail(EPROTO, "the server sent a go-ahead that nothing asked for, in ping {}",
                  meter_.completed());
    meter_.count(Traffic::recv, sizeof(PingMessage));
    return checkInvalidation(wc);
  }

  // The completion decides, not our option: a server may invalidate because its own line says so.
  Status checkInvalidation(const Wc& wc) {
    const bool invalidated = (wc.flags & KP_WC_WITH_INVALIDATE) != 0;
    if (!invalidated && config_.serverInv)
      return fail(olderPeer_ ? EPROTO : EIO, "server_inv: the go-ahead of ping {} invalidated no key",
                  meter_.completed());
    if (!invalidated) return {};
    if (wc.immediate != advertised_.rkey)
      return fail(olderPeer_ ? EPROTO : EIO, "the go-ahead of ping {} invalidated key {x}, not {x}",
                  meter_.completed(), wc.immediate, advertised_.rkey);
    registered_ = nullptr;
    bound_ = nullptr;
    return {};
  }

  Status advance() override {
    if (step_ == Step::sourceAdvertised) return advertise(*sink_, kSinkAccess, Step::sinkAdvertised);
    answeredAt_ = kp_now_ns();
    step_ = Step::checking;
    return offload(checksEcho() ? config_.size : 0);
  }

  Status processData() override {
    const PingText text(meter_.completed());
    if (step_ == Step::filling) {
      text.fill(source_->cpu().bytes());
      if (config_.validate) std::ranges::fill(sink_->cpu().bytes(), PingText::kPoison);
      TRY(source_->mapMrs());
      return sink_->mapMrs();
    }
    if (config_.verbose) logPingData("ping data", sink_->cpu().bytes());
    if (!checksEcho()) return {};
    TRY(text.check(sink_->cpu().bytes()));
    return verify();
  }

  Status resume() override {
    if (step_ == Step::filling) {
      askedAt_ = kp_now_ns();
      return advertise(*source_, kSourceAccess, Step::sourceAdvertised);
    }
    step_ = Step::resting;
    meter_.sample(lateness(askedAt_) + answeredAt_ - askedAt_);
    meter_.complete(answeredAt_, config_.size);
    if (provesRevocation()) TRY(advertiseRevokedKey());
    return proceed(answeredAt_);
  }

  Status advertise(Memory& memory, u32 access, Step next) {
    if (reregisters()) reregister(memory, access);
    advertised_ = bindsMws() ? rebind(memory, access) : memory.advert();
    step_ = next;
    return transmit(mailbox_.stage(encodeAdvert(advertised_)));
  }

  RemoteBuffer rebind(Memory& memory, u32 access) {
    if (bound_ != nullptr) chain_.add(bound_->revocation());
    bound_ = &memory == source_ ? sourceMw_ : sinkMw_;
    chain_.add(bound_->binding(memory.mr(), 0, config_.size, access & ~KP_ACCESS_LOCAL_WRITE));
    return bound_->advert();
  }

  // Unsignalled: the server's verdict says what came of it.
  Status advertiseRevokedKey() {
    connection_.expectErrors();
    WorkRequest advert = mailbox_.stage(encodeAdvert(sourceMw_->advert()));
    return connection_.post(advert);
  }

  const char* awaited() const override {
    if (sending()) return "the advert's SEND to complete";
    return step_ == Step::sourceAdvertised ? "the server's go-ahead after its READ"
                                           : "the server's go-ahead after its WRITE";
  }

  Memory* source_ = nullptr;
  Memory* sink_ = nullptr;
  Mw* sourceMw_ = nullptr;
  Mw* sinkMw_ = nullptr;
  Mw* bound_ = nullptr;
  RemoteBuffer advertised_;
  Step step_ = Step::resting;
  u64 askedAt_ = 0;
  u64 answeredAt_ = 0;
};

}  // namespace

Result<Owned<Flow>> makePingClient(const FlowContext& context) { return makeFlow<PingClient>(context); }

}  // namespace krping
