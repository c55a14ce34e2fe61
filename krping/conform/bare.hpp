// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The verbs' objects as the backend makes them, with none of the engine's checks of the device's limits.
#pragma once

#include <krping/mr.h>

#include "krping/verbs/cq.hpp"

namespace krping::conform {

using BareQp = Handle<kp_qp, kp_qp_destroy>;

inline constexpr kp_qp_cap kLeastCap{1, 1, 1, 1, 0};

// For QPs that post nothing.
Status createIdleCq(const Device& device, Cq& cq);
int createBareQp(const Device& device, const Cq& cq, kp_qp_type type, const kp_qp_cap& cap, BareQp& qp);

// These destroy what they have made.
int tryQp(const Device& device, const Cq& cq, const kp_qp_cap& cap);
int tryCq(const Device& device, u32 entries, kp_cq_mode mode = KP_CQ_DIRECT);
int trySrq(const Device& device, u32 depth, u32 sges);
int tryMr(const Device& device, u32 pages, decltype(kp_mr_allocate) allocate = kp_mr_allocate);

}  // namespace krping::conform
