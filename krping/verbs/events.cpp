// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/events.hpp"

namespace krping {
namespace {

constexpr kp_event kGravestFirst[] = {
    KP_EVENT_DEVICE_FATAL, KP_EVENT_CQ_ERR,        KP_EVENT_SRQ_ERR,      KP_EVENT_QP_FATAL,
    KP_EVENT_QP_REQ_ERR,   KP_EVENT_QP_ACCESS_ERR, KP_EVENT_PATH_MIG_ERR, KP_EVENT_PORT_ERR,
    KP_EVENT_LID_CHANGE,   KP_EVENT_PKEY_CHANGE,   KP_EVENT_GID_CHANGE,
};

}  // namespace

Failure eventRaised(u32 events) {
  for (const kp_event event : kGravestFirst)
    if ((events & bitOf(event)) != 0)
      return fail(Symptom::event, "the device raised \"{}\"", kp_event_name(event));
  return fail(Symptom::event, "the device raised the events {x}", events);
}

void appendEvents(u32 events, TextWriter& reason) {
  const char* lead = "; the device raised ";
  for (const kp_event event : kGravestFirst)
    if ((events & bitOf(event)) != 0 && !reason.view().contains(kp_event_name(event)))
      reason.print("{}\"{}\"", std::exchange(lead, " and "), kp_event_name(event));
}

}  // namespace krping
