// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What storage and file systems rely on: ib_drain_qp(), rdma_rw, and verbs from several threads.

#include <krping/rw.h>

#include "krping/conform/bare.hpp"
#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

// A broken driver never returns from the call, so it has a thread of its own.
class KernelDrain : Pinned {
 public:
  KernelDrain(const Waiter& waiter, Qp& qp, u32 queues) : waiter_(waiter), qp_(qp.qp()), queues_(queues) {
    qp.lend(busy_);
  }

  Status start() {
    busy_ = true;
    if (create(thread_, kp_thread_start, "krping/drain", body, this) == 0) return {};
    busy_ = false;
    return outOfMemory();
  }
  bool busy() const { return busy_; }

 private:
  static void body(void* context) {
    auto& drain = *static_cast<KernelDrain*>(context);
    kp_qp_drain(drain.qp_, drain.queues_);
    drain.busy_ = false;
    drain.waiter_.wake();
  }

  const Waiter& waiter_;
  kp_qp* const qp_;
  const u32 queues_;
  std::atomic<bool> busy_ = false;
  Thread thread_;
};

// On InfiniBand the requests are stuck behind a SEND without a receive. The second drain finds the QP
// stopped.
template <u32 queues>
Status drainGivesAllBack(Fixture& test) {
  const MrRange buffer = TRY(test.requester.registered(kWord));
  QpAttr attr = test.usualAttr();
  attr.cqMode = KP_CQ_SOFTIRQ;
  TRY(test.connect(attr));
  test.expectErrors();
  std::array<const TrackedWr*, 2> last{};
  for (u32 count = 0; count < 5; ++count) {
    if ((queues & KP_RECV_QUEUE) != 0) last[0] = TRY(test.requester.postReceive(buffer));
    if ((queues & KP_SEND_QUEUE) == 0) continue;
    Step& send = *TRY(test.requester.queue(KP_OP_SEND, {}, {}));
    if (!test.device().iwarp()) send.withoutReceive();
    last[1] = TRY(test.requester.postAndForget());
  }
  for (u32 round = 0; round < 2; ++round) {
    KernelDrain& drain =
        *TRY(test.loopback().keep<KernelDrain>(test.run().waiter(), test.requester.connection(), queues));
    test.doing().append("draining");
    TRY(drain.start());
    TRY(test.loopback().await("return from the drain", [&] { return !drain.busy(); }));
    for (const TrackedWr* tracked : last)
      if (tracked != nullptr && !tracked->back())
        return fail(Symptom::order, "expected every {} back when the drain returns, found one missing",
                    tracked->name);
  }
  return {};
}

// Makes and destroys QPs, and keeps the number of the one that it holds where the others can see it.
struct Maker {
  static void body(void* context) {
    auto& maker = *static_cast<Maker*>(context);
    for (u32 round = 0; round < maker.rounds && maker.outcome; ++round) maker.outcome = maker.makeOne();
  }

  Status makeOne() {
    Cq cq;
    TRY(createIdleCq(*device, cq));
    BareQp qp;
    TRY(checkCall(createBareQp(*device, cq, KP_QP_RC, kLeastCap, qp), "create_qp"));
    const u32 number = held = kp_qp_number(qp.get());
    kp_yield();
    const auto holders = std::ranges::count_if(all, [&](const Maker& maker) { return maker.held == number; });
    held = ~0U;
    return holders == 1 ? Status()
                        : fail(Symptom::other,
                               "expected each QP to have a number of its own, found two with {}", number);
  }

  const Device* device = nullptr;
  std::span<const Maker> all;
  u32 rounds = 0;
  std::atomic<u32> held = ~0U;
  Status outcome;
  Thread thread;
};

// As a target does when many hosts reconnect, while one connection goes on.
Status verbsFromManyThreads(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  Array<Maker> makers;
  TRY(makers.allocate(3));
  Status outcome;
  for (Maker& maker : makers) {
    maker.device = &test.device();
    maker.all = makers.span();
    maker.rounds = test.thorough() ? 1000 : 40;
    if (create(maker.thread, kp_thread_start, "krping/maker", Maker::body, &maker) != 0)
      outcome = outOfMemory();
  }
  for (u32 round = 0; round < 40 && outcome; ++round)
    outcome = test.requester.transfer(KP_OP_SEND, near, far);
  for (Maker& maker : makers) maker.thread.reset();
  TRY(outcome);
  test.doing().append("making QPs in three threads");
  for (const Maker& maker : makers) TRY(maker.outcome);
  return {};
}

struct RwShape {
  u32 offset;
  u32 length;
  u32 skip = 0;
};

Status moveByRw(Fixture& test, const MrRange& near, const MrRange& far, u32 skip) {
  Step step;
  TRY(step.prepare(test.opcode(), near.last(near.length - skip), far.first(near.length - skip),
                   test.random().next()));
  test.doing().print("rdma_rw's {} of {} bytes at offset {}, less the first {}", nameOf(test.opcode()),
                     near.length, near.offset, skip);
  kp_qp* qp = test.requester.connection().qp();
  const kp_rw_transfer transfer{near.shadow->buffer().extent(near.offset, near.length), far.address, far.rkey,
                                test.tries(kRead), skip};
  TRY(checkCall(kp_rw_prepare(qp, 0, &transfer), "rdma_rw_ctx_init"));
  TrackedWr& done = *TRY(test.requester.qp().issue(nameOf(test.opcode())));
  {
    const Guard guard(test.requester.connection().lock());
    if (const int result = kp_rw_post(qp, 0, &done, nullptr); result != 0)
      return postRefused(result, "post_send", done.name);
  }
  TRY(test.awaitStatus(done, KP_WC_SUCCESS));
  kp_rw_finish(qp, 0);
  TRY(test.requester.barrier());
  step.expectEffect();
  return test.checkMemory(false);
}

Status moveEachByRw(Fixture& test, u32 sges, std::initializer_list<RwShape> shapes) {
  if (!kp_rw_available()) return unsupported("it needs the kernel's rdma_rw");
  const u32 longest = std::ranges::max(shapes, {}, &RwShape::length).length;
  const MrRange far = TRY(test.responder.registered(longest));
  ShadowBuffer* pages = TRY(test.requester.shadow(longest + page(), KP_BUFFER_UNMAPPED));
  QpAttr attr = test.usualAttr();
  attr.sendSges = sges;
  attr.rwContexts = 1;
  attr.rwPages = pages->size() / page();
  attr.sendDepth += attr.rwPages;
  TRY(test.connect(attr, test.usualAttr()));
  for (const RwShape shape : shapes)
    TRY(moveByRw(test, {.shadow = pages, .offset = shape.offset, .length = shape.length}, far, shape.skip));
  return {};
}

// One SGE, one full list, and one page more. A READ's list may be shorter than the QP's.
Status rwAtItsEdges(Fixture& test) {
  const u32 sges = std::min(test.device().info().max_send_sge, 16U);
  const u32 full =
      (test.tries(kRead) ? std::clamp(test.device().info().max_read_sge, 1U, sges) : sges) * page();
  return moveEachByRw(test, sges,
                      {{7, 1}, {0, page()}, {page() - 1, 2}, {0, full}, {1, full}, {0, 2 * full + 1}});
}

// On iWARP a READ's sink is registered, and this takes two MRs.
Status rwOverOneMr(Fixture& test) {
  const u32 pages = std::min(KP_RW_MR_PAGES, test.device().info().max_mr_pages);
  return moveEachByRw(test, test.usualAttr().sendSges,
                      {{page() - 1, (pages - 1) * page() + 2}, {0, 3 * page()}});
}

// As the NFS and iSER servers take up a list in its middle.
Status rwFromAnOffset(Fixture& test) {
  return moveEachByRw(test, test.usualAttr().sendSges,
                      {{0, page(), 128}, {0, 3 * page(), page()}, {0, 6 * page(), page() + 256}});
}

constexpr u16 kDrains = kKernelVerbs | kLateFlush | kCleanRecord;

constexpr Case kConsumerCases[] = {
    {"drain_qp", drainGivesAllBack<KP_SEND_QUEUE | KP_RECV_QUEUE>, 0, kDrains},
    {"drain_sq", drainGivesAllBack<KP_SEND_QUEUE>, 0, kDrains},
    {"drain_rq", drainGivesAllBack<KP_RECV_QUEUE>, 0, kDrains},
    {"threads", verbsFromManyThreads, 0, kCleanRecord},
    {"rw_edges", rwAtItsEdges, kWrite | kRead, kFastReg},
    {"rw_long", rwOverOneMr, kWrite | kRead, kFastReg},
    {"rw_offset", rwFromAnOffset, kWrite | kRead, kFastReg},
};

}  // namespace

constinit const Family kConsumers{"consumers", kConsumerCases};

}  // namespace krping::conform
