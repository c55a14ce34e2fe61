// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP number that belongs to no QP. The connection manager takes a second connection under
// one number for a stale one, and DC has many connections to each QP.
#pragma once

#include <infiniband/mlx5dv.h>

#include <optional>

#include "krping/base/types.hpp"

namespace krping::rdma_core {

class ReservedNumber : Pinned {
 public:
  // Older adapters have none to give.
  explicit ReservedNumber(ibv_context* context) : context_(context) {
    if (uint32_t number = 0; mlx5dv_reserved_qpn_alloc(context, &number) == 0) number_ = number;
  }
  ~ReservedNumber() {
    if (number_) mlx5dv_reserved_qpn_dealloc(context_, *number_);
  }

  std::optional<uint32_t> get() const { return number_; }

 private:
  ibv_context* context_;
  std::optional<uint32_t> number_;
};

}  // namespace krping::rdma_core
