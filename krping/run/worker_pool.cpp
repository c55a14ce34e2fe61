// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/worker_pool.hpp"

#include "krping/run/placement.hpp"

namespace krping {
namespace {

constexpr size_t kLooksPerTurn = 1024;
// Work takes longer than a look, and a turn must still end soon.
constexpr size_t kFindsPerCheck = 8;
// Between turns the run's thread sends heartbeats and notices a stop.
constexpr u64 kLongestTurn = 20 * kMillisecond;

bool turnIsOver(u64 began) { return kp_now_ns() - began >= kLongestTurn; }

}  // namespace

Status WorkerPool::spawn(Supervisor& supervisor, u64 runId, const Config& config,
                         std::span<Owned<Flow>> flows, u64 tick) {
  tick_ = tick;
  TRY(workers_.allocate(std::min<size_t>(config.threads, flows.size())));
  const size_t flowCount = flows.size();
  for (u32 index = 0; index < workers_.size(); ++index) {
    Worker& worker = workers_[index];
    worker.pool = this;
    worker.flows = flows.first(share(flowCount, workers_.size(), index));
    flows = flows.subspan(worker.flows.size());
    for (const Owned<Flow>& flow : worker.flows) worker.polling |= flow->needsPolling();
    if (config.given(Setting::cpu)) worker.cpu = config.cpu[index];
    // A serving end that dozed off during the peer's pause would add its waking to the peer's figures.
    worker.idler = Idler(config.role == Role::server ? config.delay + Pace(config, 0).interval() : 0);
    TRY(worker.ownWaiter.init());
    worker.waiter = index == 0 ? &supervisor.waiter() : &worker.ownWaiter;
  }

  for (u32 index = 1; index < workers_.size(); ++index) {
    TRY(supervisor.check(kp_now_ns()));
    TRY(workers_[index].charge.add(kBytesPerThread, "a thread"));
    FixedText<16> name;
    name.print("krping/{}:{}", runId, index);
    const int result =
        create(workers_[index].thread, kp_thread_start, name.c_str(), Worker::main, &workers_[index]);
    if (result != 0) return fail(ENOMEM, "no thread for the run: {}", errnoName(-result));
  }
  return workers_[0].cpu ? pinThread(*workers_[0].cpu) : Status();
}

void WorkerPool::start(Connection* alsoPolled) {
  workers_[0].alsoPolled = alsoPolled;
  began_ = kp_now_ns();
  started_ = true;
  wakeAll();
}

void WorkerPool::halt() {
  halting_ = true;
  wakeAll();
  for (Worker& worker : workers_) worker.thread.reset();
}

u64 WorkerPool::cpuTime() const {
  u64 sum = 0;
  for (const Worker& worker : workers_) sum += worker.cpuTime;
  return sum;
}

void WorkerPool::wakeAll() {
  for (const Worker& worker : workers_)
    if (worker.thread) worker.ownWaiter.wake();
}

void WorkerPool::Worker::main(void* context) {
  auto& worker = *static_cast<Worker*>(context);
  worker.pin();
  while (!worker.pool->started_ && !worker.pool->halting_) worker.ownWaiter.wait(kSecond);
  const u64 cpuBefore = kp_thread_cpu_ns();
  while (!worker.pool->halting_.load(std::memory_order_relaxed)) {
    const u64 now = kp_now_ns();
    worker.work(now);
    worker.rest(now, now + worker.pool->tick_);
  }
  worker.cpuTime = kp_thread_cpu_ns() - cpuBefore;
}

void WorkerPool::Worker::pin() const {
  if (!cpu) return;
  const Status pinned = pinThread(*cpu);
  Connection& first = flows[0]->connection();
  const Guard guard(first.lock());
  first.record(pinned);
}

void WorkerPool::Worker::work(u64 now) {
  wakeAt = kNever;
  busy = alsoPolled != nullptr && alsoPolled->poll();
  if (!startFlows(now) || !serveFlows(now))
    wakeAt = now;
  else if (polling && (busy || !idler.dozes(now) || wakeAt <= now))
    spin(now);
}

bool WorkerPool::Worker::startFlows(u64 now) {
  if (started == flows.size()) return true;
  const BhGuard noBottomHalves;
  do {
    flows[started++]->start(*waiter, pool->began_);
  } while (started < flows.size() && !turnIsOver(now));
  return started == flows.size();
}

bool WorkerPool::Worker::serveFlows(u64 now) {
  for (size_t left = flows.size(); left != 0; --left) {
    if (!nextFlow().service(now, wakeAt)) continue;
    busy = true;
    if (left > 1 && turnIsOver(now)) return false;
  }
  return true;
}

// Whatever a spinning thread does between two looks ends up in the latency that it measures.
void WorkerPool::Worker::spin(u64 began) {
  for (size_t idleLooks = 0, finds = 0; idleLooks < kLooksPerTurn;) {
    if (!nextFlow().look()) {
      if (!grip.holds()) return;
      ++idleLooks;
      continue;
    }
    busy = true;
    grip.found();
    if (++finds % kFindsPerCheck != 0) continue;
    // A lone flow that needs service() stops finding work, and so ends the turn.
    if (flows.size() > 1 || turnIsOver(began)) return;
    kp_allow_preemption();
  }
}

Flow& WorkerPool::Worker::nextFlow() {
  Flow& flow = *flows[cursor];
  if (++cursor == flows.size()) cursor = 0;
  return flow;
}

void WorkerPool::Worker::rest(u64 now, u64 until) {
  idler.rest(*waiter, polling, busy, now, std::min(until, wakeAt));
}

}  // namespace krping
