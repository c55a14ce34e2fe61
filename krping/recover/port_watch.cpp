// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/recover/port_watch.hpp"

#include <krping/query.h>

namespace krping::recover {
namespace {

constexpr u64 kLookPeriod = 20 * kMillisecond;
constexpr u64 kQueryPeriod = 250 * kMillisecond;
constexpr u32 kPortDown = 1;

constexpr std::pair<kp_event, const char*> kEventKeys[] = {{KP_EVENT_PORT_ERR, "event_port_err"},
                                                           {KP_EVENT_PORT_ACTIVE, "event_port_active"},
                                                           {KP_EVENT_GID_CHANGE, "event_gid_change"},
                                                           {KP_EVENT_DEVICE_FATAL, "event_device_fatal"}};

}  // namespace

// A device that comes back may have another name.
void PortWatch::follow(const Device& device) {
  name_.clear();
  name_.append(device.name());
  port_ = device.info().port;
  lookedAt_ = queriedAt_ = 0;
  look();
}

void PortWatch::look() {
  const u64 now = kp_now_ns();
  if (port_ == 0 || (lookedAt_ != 0 && now < lookedAt_ + kLookPeriod)) return;
  lookedAt_ = now;
  if (!device_.isOpen()) {
    down_ = false;
    if (!device_.open(name_.c_str(), port_, false, {})) return device_.close();
  }

  Report& report = run_.report();
  for (const auto& [event, key] : kEventKeys)
    if ((device_.events() & bitOf(event)) != 0) report.note(key, 1);
  if (device_.lost()) {
    report.note("devices_lost", ++removals_);
    return device_.close();
  }
  // The kernel logs each query of a port whose speed it does not know.
  if (device_.events() == queriedAfter_ && now < queriedAt_ + kQueryPeriod && !down_) return;
  queriedAfter_ = device_.events();
  queriedAt_ = now;
  kp_port_attr port{};
  const bool known = kp_port_query(device_.get(), &port) == 0;
  down_ = known && port.state == kPortDown;
  if (known) report.note("active_mtu", port.active_mtu);
}

}  // namespace krping::recover
