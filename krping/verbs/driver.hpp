// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Drivers by enum rdma_driver_id, which the module and user space both see and nobody can rewrite.
#pragma once

#include "krping/base/text.hpp"

namespace krping {

// As expectations and reports have it: "rxe", "mlx5", or "id21" for a driver of a later kernel.
struct DriverName : FixedText<16> {
  DriverName() = default;
  explicit DriverName(u32 id) { assign(id); }
  void assign(u32 id);
};

// "rdma_rxe", "mlx5_ib"; empty if the driver is not known.
const char* driverModule(u32 id);

}  // namespace krping
