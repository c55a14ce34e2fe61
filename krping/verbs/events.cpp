// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/events.hpp"

#include <bit>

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
  if ((events & bitOf(KP_EVENT_MISADDRESSED)) != 0)
    return fail(Symptom::event, "the device raised an event that named a wrong device or object");
  return fail(Symptom::event, "the device raised \"{}\"",
              kp_event_name(static_cast<kp_event>(std::countr_zero(events))));
}

void appendEvents(u32 events, TextWriter& reason) {
  const char* lead = "; the device raised ";
  for (const kp_event event : kGravestFirst)
    if ((events & bitOf(event)) != 0 && !reason.view().contains(kp_event_name(event)))
      reason.print("{}\"{}\"", std::exchange(lead, " and "), kp_event_name(event));
}

}  // namespace krping
