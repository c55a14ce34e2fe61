// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Asynchronous events: one thread notes them for every open device of the process.
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <set>

#include "backends/rdma-core/handles.hpp"

using namespace krping::rdma_core;

static_assert(int{KP_EVENT_CQ_ERR} == IBV_EVENT_CQ_ERR &&
              int{KP_EVENT_QP_ACCESS_ERR} == IBV_EVENT_QP_ACCESS_ERR &&
              int{KP_EVENT_DEVICE_FATAL} == IBV_EVENT_DEVICE_FATAL &&
              int{KP_EVENT_SRQ_ERR} == IBV_EVENT_SRQ_ERR && int{KP_EVENT_GID_CHANGE} == IBV_EVENT_GID_CHANGE);

namespace {

// An event may name what is already gone: once its device is removed, nothing waits for the acknowledgement.
struct Watched {
  std::mutex mutex;
  std::set<kp_device*> devices;
  std::set<Events*> objects;
  int poller = -1;
};

// It and its thread last as long as the process.
Watched& watched = *new Watched;

void noteOfQueue(kp_device& device, void* owner, uint32_t bit) {
  device.events |= bit;
  auto* events = static_cast<Events*>(owner);
  if (!watched.objects.contains(events)) return;
  if (bit == 1U << KP_EVENT_SRQ_LIMIT_REACHED) ++events->limitsReached;
  events->raised |= bit;
}

// uverbs reports a removal as a fatal event too, when the device is no longer listed.
void noteFatal(kp_device& device) {
  if (countDevices([&](const ibv_device* listed) { return listed == device.context->device; }) == 0)
    device.removed = true;
  else
    device.events |= 1U << KP_EVENT_DEVICE_FATAL;
}

void note(kp_device& device, const ibv_async_event& event) {
  if (event.event_type > IBV_EVENT_GID_CHANGE) return;
  const uint32_t bit = 1U << event.event_type;
  switch (event.event_type) {
    case IBV_EVENT_DEVICE_FATAL: return noteFatal(device);
    case IBV_EVENT_CQ_ERR: return noteOfQueue(device, event.element.cq->cq_context, bit);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR: return noteOfQueue(device, event.element.qp->qp_context, bit);
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED: return noteOfQueue(device, event.element.srq->srq_context, bit);
    default:
      if (event.element.port_num == device.port) device.events |= bit;
  }
}

void serveEvents(void*) {
  for (epoll_event ready{};;) {
    if (epoll_wait(watched.poller, &ready, 1, -1) != 1) continue;
    auto* device = static_cast<kp_device*>(ready.data.ptr);
    const std::lock_guard guard(watched.mutex);
    if (!watched.devices.contains(device)) continue;
    for (ibv_async_event event; ibv_get_async_event(device->context.get(), &event) == 0;) {
      note(*device, event);
      ibv_ack_async_event(&event);
    }
  }
}

int startServing() {
  if ((watched.poller = epoll_create1(EPOLL_CLOEXEC)) < 0) return lastError();
  kp_thread* thread = nullptr;
  const int result = kp_thread_start("krping-events", serveEvents, nullptr, &thread);
  if (result == 0)
    kp_thread_detach(thread);
  else
    close(std::exchange(watched.poller, -1));
  return result;
}

}  // namespace

int krping::rdma_core::watchEvents(kp_device& device) {
  const std::lock_guard guard(watched.mutex);
  if (watched.poller < 0)
    if (const int result = startServing()) return result;
  // By the edge, since a removed device's file is ready for ever.
  epoll_event wanted{EPOLLIN | EPOLLET, {.ptr = &device}};
  const int file = device.context->async_fd;
  if (fcntl(file, F_SETFL, O_NONBLOCK) != 0 || epoll_ctl(watched.poller, EPOLL_CTL_ADD, file, &wanted) != 0)
    return lastError();
  watched.devices.insert(&device);
  return 0;
}

void krping::rdma_core::forgetEvents(kp_device& device) {
  const std::lock_guard guard(watched.mutex);
  if (watched.devices.erase(&device) != 0)
    epoll_ctl(watched.poller, EPOLL_CTL_DEL, device.context->async_fd, nullptr);
}

Events::Events() {
  const std::lock_guard guard(watched.mutex);
  watched.objects.insert(this);
}

Events::~Events() {
  const std::lock_guard guard(watched.mutex);
  watched.objects.erase(this);
}

void krping::rdma_core::markRemoved(const ibv_device* device) {
  const std::lock_guard guard(watched.mutex);
  for (kp_device* open : watched.devices)
    if (open->context->device == device) open->removed = true;
}

bool kp_device_removed(const kp_device* device) { return device->removed.load(std::memory_order_relaxed); }

uint32_t kp_device_events(const kp_device* device) { return device->events.load(std::memory_order_relaxed); }

uint32_t kp_cq_events(const kp_cq* cq) { return cq->raised.load(std::memory_order_relaxed); }

uint32_t kp_qp_events(const kp_qp* qp) { return qp->raised.load(std::memory_order_relaxed); }

uint32_t kp_srq_events(const kp_srq* srq) { return srq->raised.load(std::memory_order_relaxed); }

uint32_t kp_srq_limits_reached(const kp_srq* srq) { return srq->limitsReached; }

const char* kp_event_name(kp_event event) { return ibv_event_type_str(static_cast<ibv_event_type>(event)); }
