// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/events.hpp"

namespace krping {
namespace {

struct Event {
  kp_event event;
  const char* name;
};

constexpr Event kGravestFirst[] = {
    {KP_EVENT_DEVICE_FATAL, "DEVICE_FATAL"}, {KP_EVENT_CQ_ERR, "CQ_ERR"},
    {KP_EVENT_SRQ_ERR, "SRQ_ERR"},           {KP_EVENT_QP_FATAL, "QP_FATAL"},
    {KP_EVENT_QP_REQ_ERR, "QP_REQ_ERR"},     {KP_EVENT_QP_ACCESS_ERR, "QP_ACCESS_ERR"},
    {KP_EVENT_PATH_MIG_ERR, "PATH_MIG_ERR"}, {KP_EVENT_PORT_ERR, "PORT_ERR"},
    {KP_EVENT_LID_CHANGE, "LID_CHANGE"},     {KP_EVENT_PKEY_CHANGE, "PKEY_CHANGE"},
    {KP_EVENT_GID_CHANGE, "GID_CHANGE"},
};

}  // namespace

Failure eventRaised(u32 events) {
  for (const Event& known : kGravestFirst)
    if ((events & bitOf(known.event)) != 0) return fail(Symptom::event, "the device raised {}", known.name);
  return fail(Symptom::event, "the device raised the events {x}", events);
}

void appendEvents(u32 events, TextWriter& reason) {
  const char* lead = "; the device raised ";
  for (const Event& known : kGravestFirst)
    if ((events & bitOf(known.event)) != 0 && !reason.view().contains(known.name))
      reason.print("{}{}", std::exchange(lead, " and "), known.name);
}

}  // namespace krping
