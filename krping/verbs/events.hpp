// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A device's asynchronous events, as the backend gives them: a bit for each kind.
#pragma once

#include <krping/device.h>

#include "krping/base/error.hpp"

namespace krping {

constexpr u32 bitOf(kp_event event) { return 1U << event; }

// What a refused request may raise, at either end.
inline constexpr u32 kQpErrorEvents =
    bitOf(KP_EVENT_QP_FATAL) | bitOf(KP_EVENT_QP_REQ_ERR) | bitOf(KP_EVENT_QP_ACCESS_ERR);
// What nothing that we do may raise.
inline constexpr u32 kRuinEvents = bitOf(KP_EVENT_DEVICE_FATAL) | bitOf(KP_EVENT_CQ_ERR) |
                                   bitOf(KP_EVENT_SRQ_ERR) | bitOf(KP_EVENT_MISADDRESSED);

// Names the gravest of them.
Failure eventRaised(u32 events);
// Adds those that could explain a failure to its reason, unless that names them already.
void appendEvents(u32 events, TextWriter& reason);

}  // namespace krping
