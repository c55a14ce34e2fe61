// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// All that the rest of the engine, and the program, see of recover.
#pragma once

#include "krping/run/workload.hpp"

namespace krping {

extern const WorkloadOps kRecoverOps;

// `outside` stands for whatever others do to the link or the device.
enum class Disturbance : u8 { qpError, disconnect, invalidate, outside };
inline constexpr std::array kDisturbanceNames{"qp_error", "disconnect", "invalidate", "outside"};

inline bool expectsOutside(const Config& config) { return sameWord(config.with.data(), "outside"); }

}  // namespace krping
