// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Whatever is made and destroyed again and again uses up no limit, and no memory.

#include "krping/conform/bare.hpp"
#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

using Round = FunctionRef<Status()>;

class LeakWatch {
 public:
  LeakWatch(Fixture& test, Round round) : test_(test), round_(round) {}

  Status expectNone(int limit) {
    TRY(work());
    TRY(outlast(limit));
    std::int64_t bytes = 0;
    return kp_kernel_memory(&bytes) == 0 ? expectNoGrowth() : Status();
  }

 private:
  // Running out is the driver's fault only on a host that has memory.
  Status work() {
    constexpr u64 kPlenty = 64 * kMiB;
    const u64 scale = test_.thorough() ? 32 : 1;
    const u64 start = kp_now_ns();
    for (lately_ = 0, took_ = 0; lately_ < scale * 512 && took_ < scale * 40 * kMillisecond; ++lately_) {
      test_.doing().print("round {}", ++rounds_);
      const Status status = round_();
      if (!status && status.error().code() == ENOMEM && kp_memory_available() > kPlenty)
        return secondary(Failure(status.error()));
      TRY(status);
      TRY(test_.run().check(kp_now_ns()));
      kp_allow_preemption();
      took_ = kp_now_ns() - start;
    }
    return {};
  }

  // If there is time for as many rounds as the device has such objects.
  Status outlast(int limit) {
    const u64 patience = test_.thorough() ? 30 * kSecond : 500 * kMillisecond;
    if (limit <= 0 || took_ / lately_ * limit > patience) return {};
    while (std::cmp_less_equal(rounds_, limit)) TRY(work());
    return {};
  }

  static Result<std::int64_t> growthDuring(Round activity) {
    std::int64_t before = 0;
    std::int64_t after = 0;
    TRY(checkCall(kp_kernel_memory(&before), "measuring memory"));
    TRY(activity());
    TRY(checkCall(kp_kernel_memory(&after), "measuring memory"));
    return after - before;
  }

  // The whole kernel's memory is all that can be seen. So it must grow in each of many spells of work, and
  // each time by far more than in a rest of the same length.
  Status expectNoGrowth() {
    constexpr u32 kSpells = 16;
    // In bytes a round. The kernel grows by up to 48 under a sound driver whose queues are from vmalloc().
    constexpr u64 kLeastLeak = 128;
    std::int64_t total = 0;
    const u64 first = rounds_;
    for (u32 spell = 0; spell < kSpells; ++spell) {
      const std::int64_t working = TRY(growthDuring([&] { return work(); }));
      if (std::cmp_less(working, std::max<u64>(u64{2} * page(), kLeastLeak * lately_))) return {};
      if (2 * TRY(growthDuring([&] { return test_.pause(took_); })) > working) return {};
      total += working;
    }
    return fail(Symptom::noMemory,
                "expected the kernel's memory to stay level, found it growing by {} bytes a round",
                static_cast<u64>(total) / (rounds_ - first));
  }

  Fixture& test_;
  Round round_;
  u64 rounds_ = 0;
  u64 lately_ = 0;  // rounds in the last spell
  u64 took_ = 0;
};

Status expectNoLeak(Fixture& test, int kp_device_attr::* limit, Round round) {
  return LeakWatch(test, round).expectNone(limit != nullptr ? TRY(test.queryDevice()).*limit : 0);
}

Status ofPds(Fixture& test) {
  return expectNoLeak(test, &kp_device_attr::max_pd, [&] {
    kp_device_info info{};
    Handle<kp_device, kp_device_close> device;
    return checkCall(
        create(device, kp_device_open, test.device().name(), test.device().info().port, false, &info),
        "alloc_pd");
  });
}

Status ofCqs(Fixture& test) {
  return expectNoLeak(test, &kp_device_attr::max_cq,
                      [&] { return checkCall(tryCq(test.device(), 16), "create_cq"); });
}

Status ofSrqs(Fixture& test) {
  TRY(Srq().create(test.responder.device(), 1));
  return expectNoLeak(test, &kp_device_attr::max_srq,
                      [&] { return checkCall(trySrq(test.responder.device(), 16, 1), "create_srq"); });
}

Status ofQps(Fixture& test) {
  Cq cq;
  TRY(createIdleCq(test.device(), cq));
  return expectNoLeak(test, &kp_device_attr::max_qp,
                      [&] { return checkCall(tryQp(test.device(), cq, kLeastCap), "create_qp"); });
}

// Each is connected twice, and destroyed in RTS.
template <kp_qp_type type>
Status ofConnectedQps(Fixture& test) {
  TRY(test.createPair(type));
  Cq cq;
  TRY(createIdleCq(test.device(), cq));
  return expectNoLeak(test, &kp_device_attr::max_qp, [&]() -> Status {
    BareQp qp;
    TRY(checkCall(createBareQp(test.device(), cq, type, kLeastCap, qp), "create_qp"));
    for (const kp_qp_state state :
         {KP_QPS_INIT, KP_QPS_RTR, KP_QPS_RTS, KP_QPS_RESET, KP_QPS_INIT, KP_QPS_RTR, KP_QPS_RTS}) {
      test.requester.attr().qp_state = state;
      TRY(checkCall(kp_qp_modify(qp.get(), &test.requester.attr(),
                                 KP_QP_STATE | test.requester.qp().byHand().maskFor(state)),
                    "modify_qp"));
    }
    return {};
  });
}

// A driver unwinds what it has made by the time that it finds the fault. Whether it does is a case of its
// own.
Status ofRefusals(Fixture& test) {
  constexpr u32 kCheapMrPages = 512;
  const kp_device_info& info = test.device().info();
  const u32 srqSges = TRY(test.queryDevice()).max_srq_sge;
  Cq cq;
  TRY(createIdleCq(test.device(), cq));
  return expectNoLeak(test, &kp_device_attr::max_qp, [&] {
    tryQp(test.device(), cq, {1, 1, info.max_send_sge + 1, 1, 0});
    tryQp(test.device(), cq, {1, 1, 1, info.max_recv_sge + 1, 0});
    // These may be refused or not.
    for (const kp_qp_cap& empty : {kp_qp_cap{1, 0, 1, 0}, kp_qp_cap{0, 1, 0, 1}})
      tryQp(test.device(), cq, empty);
    tryQp(test.device(), cq, {1, 1, 1, 1, 4 * kKiB});
    BareQp unreliable;
    createBareQp(test.device(), cq, KP_QP_UC, kLeastCap, unreliable);
    if (info.max_srq_wr != 0) trySrq(test.device(), 1, srqSges + 1);
    if (backendHas(KP_FEATURE_FAST_REG) && test.device().hasMrs()) {
      if (info.max_mr_pages <= kCheapMrPages) tryMr(test.device(), info.max_mr_pages + 1);
      tryMr(test.device(), 1, kp_mr_allocate_for_gaps);
    }
    return checkCall(tryQp(test.device(), cq, kLeastCap), "create_qp");
  });
}

Status ofAhs(Fixture& test) {
  TRY(test.createPair(KP_QP_UD));
  return expectNoLeak(test, &kp_device_attr::max_ah,
                      [&] { return Ah().create(test.device(), test.requester.attr().ah_attr); });
}

Status ofGroups(Fixture& test) {
  TRY(test.connectByHand(KP_QP_UD));
  // Always the same one: rxe leaves each group's address on the netdev.
  constexpr kp_port_address kGroup{.gid = {0xff, 0x12, 'k', 'r'}, .lid = 0xc0de};
  const auto round = [&]() -> Status {
    TRY(test.responder.connection().attach(kGroup));
    return test.responder.connection().detach();
  };
  return LeakWatch(test, round)
      .expectNone(static_cast<int>(test.responder.device().info().max_multicast_groups));
}

Status execute(const TestQp& qp, const WorkRequest& request) {
  return qp.qp().endpoint().execute(qp.connection(), request);
}

// Every second one is destroyed while it is valid.
Status ofMrs(Fixture& test) {
  constexpr u32 kPageCount = 8;
  const Buffer& buffer = TRY(test.requester.shadow(kPageCount * page()))->buffer();
  TRY(test.connect());
  bool invalidates = false;
  return expectNoLeak(test, &kp_device_attr::max_mr, [&]() -> Status {
    Mr mr;
    if (!backendHas(KP_FEATURE_FAST_REG))
      return mr.registerNow(test.device(), buffer, 0, buffer.length(), test.allAccess());
    TRY(mr.allocate(test.device(), kPageCount));
    TRY(mr.map(buffer, 0, buffer.length()));
    Status done = execute(test.requester, mr.registration(test.allAccess()));
    invalidates = !invalidates && test.device().offers(KP_OP_LOCAL_INV);
    if (done && invalidates) done = execute(test.requester, mr.invalidation());
    if (!done) *TRY(test.loopback().keep<Mr>()) = std::move(mr);  // a request may still name it
    return done;
  });
}

// After the first, each moves the same bytes again.
Status ofTransfers(Fixture& test) {
  const auto [near, far] = TRY(test.registered(test.mtu() + 1));
  TRY(test.connect());
  const WorkRequest request = TRY(test.requester.queue(test.opcode(), near, far))->request;
  TRY(test.requester.run());
  return expectNoLeak(test, nullptr, [&] { return execute(test.requester, request); });
}

constexpr Case kLeakCases[] = {
    {"pd", ofPds},
    {"cq", ofCqs},
    {"srq", ofSrqs, 0, kSharedReceives},
    {"qp", ofQps},
    {"rc", ofConnectedQps<KP_QP_RC>, 0, kInfiniBand},
    {"ud", ofConnectedQps<KP_QP_UD>, 0, kInfiniBand},
    {"ah", ofAhs, 0, kInfiniBand},
    {"group", ofGroups, 0, kInfiniBand | kGroups},
    {"mr", ofMrs, 0, kMrs},
    {"transfers", ofTransfers, kWrite | kRead},
    {"refused", ofRefusals, 0, kCleanRecord},
};

}  // namespace

constinit const Family kLeaks{"leaks", kLeakCases};

}  // namespace krping::conform
