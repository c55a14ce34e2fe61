// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <krping/device.h>

namespace krping::rdma_core {

// For the thread's next kp_memlock_query().
void noteRefusedRegistration(const kp_device& device, const void* start, size_t length);

}  // namespace krping::rdma_core
