// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// fr=1, 2 and 4: a few requests at a time, each waited for.

#include "krping/workloads/fr/fast_reg.hpp"

namespace krping {
namespace {

class FastRegScript final : public FastRegFlow {
 public:
  explicit FastRegScript(const FlowContext& context)
      : FastRegFlow(context),
        registered_("REG_MR", Callback::to<&FastRegScript::onRegistered>(this)),
        peerHolds_(peersPattern()) {}

  Status prepare() override {
    first_ = TRY(allocateMr());
    second_ = TRY(allocateMr());
    return FastRegFlow::prepare();
  }

  Status perform() override {
    do {
      TRY(round());
      const Guard guard(connection_.lock());
      meter_.complete(kp_now_ns(), 0);
    } while (!exhausted(kp_now_ns()));
    finish();
    return {};
  }

  Status finale() override {
    if (config_.fr == 4) return expectDeadKey(*first_);
    if (config_.fr != 2) return {};
    WorkRequest again = TRY(nextRegistration(*first_));
    return expectFailure("the second registration of a valid region", {&again, 1});
  }

 private:
  Status round() {
    switch (config_.fr) {
      case 1: return registerTwo();
      case 2: return registerAndProve(*first_);
      default: return invalidateUnsignalled();
    }
  }

  Status registerTwo() {
    const u64 before = connection_.completions();
    std::array chain{TRY(nextRegistration(*first_)).signalled(registered_),
                     TRY(nextRegistration(*second_)).signalled(registered_)};
    TRY(postAndAwait(chain, 2));
    TRY(expectCompletions(before, 2));
    for (Memory* memory : {first_, second_}) TRY(prove(*memory));
    for (Memory* memory : {first_, second_}) TRY(invalidate(*memory));
    return {};
  }

  // The witness's registration completes only when the queue is past the unsignalled request.
  Status invalidateUnsignalled() {
    TRY(registerAndProve(*first_));
    TRY(invalidate(*first_));

    const u64 before = connection_.completions();
    std::array chain{TRY(nextRegistration(*first_)).signalled(registered_), first_->mr().invalidation()};
    TRY(postAndAwait(chain, 1));
    Memory& witness = *second_;
    TRY(endpoint_.execute(connection_, TRY(nextRegistration(witness))));
    TRY(expectCompletions(before, 2));
    return invalidate(witness);
  }

  Status registerAndProve(Memory& memory) {
    TRY(endpoint_.execute(connection_, TRY(nextRegistration(memory))));
    return prove(memory);
  }

  Status invalidate(Memory& memory) { return endpoint_.execute(connection_, memory.mr().invalidation()); }

  Result<WorkRequest> nextRegistration(Memory& memory) const {
    TRY(memory.mr().mapAgain());
    memory.mr().nextKey();
    return memory.mr().registration(mrAccess());
  }

  // The first READ brings what this MR has never held, so two errors cannot cancel.
  Status prove(const Memory& memory) {
    if (olderPeer_) return {};
    TRY(fetch(memory));
    peerHolds_ = patternOf(config_, index_, config_.role, ++writes_);
    peerHolds_.fill(memory.cpu().bytes());
    TRY(transfer(Traffic::write, WorkRequest::write(memory.local(), peer_)));
    return fetch(memory);
  }

  Status fetch(const Memory& memory) {
    std::ranges::fill(memory.cpu().bytes(), 0);
    TRY(transfer(Traffic::read, WorkRequest::read(memory.local(), peer_)));
    return peerHolds_.check(memory.cpu().bytes(), meter_.completed());
  }

  Status transfer(Traffic kind, const WorkRequest& request) {
    TRY(endpoint_.execute(connection_, request));
    const Guard guard(connection_.lock());
    meter_.count(kind, config_.size);
    return {};
  }

  Status postAndAwait(std::span<WorkRequest> chain, u32 registrations) {
    {
      const Guard guard(connection_.lock());
      registering_ = registrations;
      TRY(connection_.post(chain));
    }
    return endpoint_.await("completion of a REG_MR", [&] { return registering_ == 0; });
  }

  Status onRegistered(const Wc& /*wc*/) {
    if (registering_ == 0) return fail(Symptom::extraCompletion, "one REG_MR completed twice");
    --registering_;
    run_.waiter().wake();
    return {};
  }

  Status expectCompletions(u64 before, u64 expected) const {
    TRY(connection_.health());
    const u64 found = connection_.completions() - before;
    if (found == expected) return {};
    return fail(EIO, "{} signalled requests gave {} completions", expected, found);
  }

  Memory* first_ = nullptr;
  Memory* second_ = nullptr;
  Cqe registered_;
  std::atomic<u32> registering_ = 0;
  Pattern peerHolds_;
  u64 writes_ = 0;
};

}  // namespace

Result<Owned<Flow>> makeFastRegScript(const FlowContext& context) { return makeFlow<FastRegScript>(context); }

}  // namespace krping
