// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where a run's threads and buffers go: by `cpu` and `numa`, else by its writer and its device.
#pragma once

#include "krping/run/report.hpp"

namespace krping {

// For the run's thread, and so for the threads that it starts. Again whenever more is known: a server has its
// device and its `threads` only from its client.
Status place(const Config& config, const Device* device = nullptr);
// For one of a session's threads, if `cpu` was given.
Status pinThread(u16 cpu);
// The most threads that have a CPU each.
u32 cpusAvailable(const Config& config);
// The keys `cpus` and `numa`.
Status notePlacement(const Config& config, const Device& device, Report& report);

}  // namespace krping
