// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/completion_thread.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "backends/rdma-core/handles.hpp"
#include "backends/rdma-core/host/clock.hpp"

namespace krping::rdma_core {

CompletionThread::~CompletionThread() {
  stopping_ = true;
  if (thread_) eventfd_write(stopEvent_, 1);
  thread_.reset();
  if (stopEvent_ >= 0) close(stopEvent_);
  if (channel_ != nullptr) ibv_destroy_comp_channel(channel_);
}

int CompletionThread::start(ibv_context* context) {
  channel_ = ibv_create_comp_channel(context);
  if (channel_ == nullptr) return lastError();
  // An event goes with its queue, so the one that poll() saw may be gone.
  if (fcntl(channel_->fd, F_SETFL, O_NONBLOCK) != 0) return lastError();
  stopEvent_ = eventfd(0, EFD_CLOEXEC);
  if (stopEvent_ < 0) return lastError();
  const auto body = [](void* self) { static_cast<CompletionThread*>(self)->run(); };
  return create(thread_, kp_thread_start, "krping-cq", body, this);
}

// A mutex is not fair: a busy thread would take it again before anybody else woke up.
std::unique_lock<std::mutex> CompletionThread::interrupt() {
  ++interrupters_;
  std::unique_lock guard(mutex_);
  --interrupters_;
  return guard;
}

int CompletionThread::watch(kp_cq& cq) {
  const auto guard = interrupt();
  watched_.push_back(&cq);
  watchedCount_ = watched_.size();
  return verbResult(ibv_req_notify_cq(cq.cq.get(), 0));
}

void CompletionThread::forget(kp_cq& cq) {
  const auto guard = interrupt();
  std::erase(watched_, &cq);
  watchedCount_ = watched_.size();
  std::erase_if(busy_, [&](const Busy& busy) { return busy.cq == &cq; });
}

uint64_t CompletionThread::cpuShare() const {
  return cpuClock_ != 0 ? readClock(cpuClock_) / watchedCount_ : 0;
}

// False if there is none. A removed device's channel fails for ever, and is left alone.
bool CompletionThread::awaitEvent(bool mayBlock) const {
  std::array<pollfd, 2> files{{{stopEvent_, POLLIN}, {channel_->fd, POLLIN}}};
  poll(files.data(), files.size(), mayBlock ? -1 : 0);
  if (mayBlock && (files[1].revents & POLLERR) != 0) poll(files.data(), 1, -1);
  return (files[1].revents & POLLIN) != 0;
}

void CompletionThread::takeEvent() {
  ibv_cq* verb = nullptr;
  void* owner = nullptr;
  if (ibv_get_cq_event(channel_, &verb, &owner) != 0) return;
  auto* cq = static_cast<kp_cq*>(static_cast<Events*>(owner));
  const auto known = std::ranges::find(busy_, cq, &Busy::cq);
  if (known != busy_.end())
    known->armed = false;
  else if (std::ranges::find(watched_, cq) != watched_.end())
    busy_.push_back({cq, false});
  ibv_ack_cq_events(verb, 1);
}

// True once the queue is armed and was empty after that.
bool CompletionThread::serve(Busy& busy) {
  if (kp_cq_poll(busy.cq) > 0) return false;
  if (std::exchange(busy.armed, true)) return true;
  ibv_req_notify_cq(busy.cq->cq.get(), 0);
  return false;
}

void CompletionThread::run() {
  if (clockid_t clock = 0; pthread_getcpuclockid(pthread_self(), &clock) == 0) cpuClock_ = clock;
  for (bool idle = true, othersWatched = false; !stopping_;) {
    const bool event = (idle || othersWatched) && awaitEvent(idle);
    while (interrupters_ > 0) kp_yield();
    const std::lock_guard guard(mutex_);
    if (event) takeEvent();
    std::erase_if(busy_, serve);
    idle = busy_.empty();
    othersWatched = watched_.size() > busy_.size();
  }
}

}  // namespace krping::rdma_core
