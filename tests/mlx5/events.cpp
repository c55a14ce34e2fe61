// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Asynchronous events: see ibv_get_async_event(3).
#include <algorithm>
#include <condition_variable>

#include "tests/mlx5/double.hpp"

using namespace krping::mlx5;

namespace {

auto& channels = *new std::map<const ibv_context*, Channel<ibv_async_event>>;
auto& unacknowledged = *new std::multiset<const void*>;
auto& eventAcknowledged = *new std::condition_variable_any;

}  // namespace

void krping::mlx5::openEvents(ibv_context& context) { context.async_fd = channels[&context].file; }

void krping::mlx5::closeEvents(ibv_context& context) { channels.erase(&context); }

void krping::mlx5::raiseEvent(ibv_context* context, const ibv_async_event& event) {
  channels.at(context).push(event);
}

void krping::mlx5::retireEvents(ibv_context* context, const void* object) {
  std::erase_if(channels.at(context).items,
                [&](const ibv_async_event& event) { return event.element.qp == object; });
  eventAcknowledged.wait(Locked::mutex, [&] { return !unacknowledged.contains(object); });
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  const Locked locked;
  const auto next = channels.at(context).pop();
  if (!next) return -1;
  *event = *next;
  unacknowledged.insert(event->element.qp);
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  const Locked locked;
  unacknowledged.erase(unacknowledged.find(event->element.qp));
  eventAcknowledged.notify_all();
}

bool krping::mlx5::eventsAreNoted() {
  const Locked locked;
  return unacknowledged.empty() &&
         std::ranges::all_of(channels, [](const auto& one) { return one.second.items.empty(); });
}

const char* ibv_event_type_str(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_CQ_ERR: return "CQ error";
    case IBV_EVENT_QP_ACCESS_ERR: return "QP access error";
    case IBV_EVENT_DEVICE_FATAL: return "device fatal error";
    case IBV_EVENT_PORT_ERR: return "port error";
    case IBV_EVENT_SRQ_ERR: return "SRQ error";
    default: return "unknown";
  }
}
