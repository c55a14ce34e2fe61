// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/run/live_runs.hpp"

namespace krping {
namespace {

constinit std::atomic<u64> lastId{0};
constinit kp_lock* lock = nullptr;
constinit Run* first = nullptr;

}  // namespace

Status LiveRuns::init() {
  lock = kp_lock_create(KP_LOCK_REGISTRY);
  if (lock == nullptr) return outOfMemory();
  return {};
}

void LiveRuns::exit() { kp_lock_destroy(std::exchange(lock, nullptr)); }

u64 LiveRuns::nextId() { return ++lastId; }

Status LiveRuns::add(Run& run) {
  const Guard guard(lock);
  Run** link = &first;
  u32 count = 0;
  for (; *link != nullptr; link = &(*link)->nextLive_) ++count;
  if (count >= kLimit) return fail(ENOMEM, "the limit of {} runs at once has been reached", kLimit);
  *link = &run;
  return {};
}

void LiveRuns::remove(Run& run) {
  const Guard guard(lock);
  Run** link = &first;
  while (*link != nullptr && *link != &run) link = &(*link)->nextLive_;
  if (*link != nullptr) *link = run.nextLive_;
}

Run* LiveRuns::take(auto fits) {
  const Guard guard(lock);
  Run* run = first;
  while (run != nullptr && !fits(*run)) run = run->nextLive_;
  if (run != nullptr) ++run->references_;
  return run;
}

void LiveRuns::watch() {
  while (Run* run = take([](const Run& each) { return each.stuckInDriver(); })) {
    run->giveUp();
    run->unreference();
  }
}

void LiveRuns::failThoseIn(u32 deletedNetwork) {
  const auto goesOn = [=](const Run& each) {
    return each.network_ == deletedNetwork && !each.stopRequested();
  };
  while (Run* run = take(goesOn)) {
    run->report_.conclude(fail(ENODEV, "the network namespace was deleted"));
    run->stop();
    run->unreference();
  }
}

void LiveRuns::printStatus(TextWriter& out) {
  const Guard guard(lock);
  for (const Run* run = first; run != nullptr; run = run->nextLive_) {
    out.print("run_id={} state={}", run->id(), run->stateName());
    run->report().printStatus(out);
    out.append("\n");
  }
}

void LiveRuns::print(TextWriter& out) {
  const Guard guard(lock);
  for (const Run* run = first; run != nullptr; run = run->nextLive_) {
    const Run::State state = run->state();
    if (state == Run::State::running) {
      out.print("{}-", run->id());
      run->report().printCounters(out);
      out.append("\n");
    } else {
      out.print("{} {}\n", run->id(), state == Run::State::listening ? "listen" : "connecting");
    }
  }
}

}  // namespace krping
