// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every workload, by the name of the descriptor that its folder defines.
#include "krping/command/descriptor.hpp"

// clang-format off
#define EACH_WORKLOAD(row) \
  row(kPing) \
  row(kWriteLatency) \
  row(kReadLatency) \
  row(kSendLatency) \
  row(kBandwidth) \
  row(kRoundTrip) \
  row(kFastReg) \
  row(kConform) \
  row(kStress) \
  row(kIo) \
  row(kChurn) \
  row(kRecover) \
  /* the end */
// clang-format on

namespace krping {

#define DECLARE(descriptor) extern const Workload descriptor;
#define POINT_TO(descriptor) &(descriptor),

EACH_WORKLOAD(DECLARE)

std::span<const Workload* const> workloads() {
  static constexpr std::array kAll{EACH_WORKLOAD(POINT_TO)};
  static_assert(kAll.size() <= kMostWorkloads);
  return kAll;
}

}  // namespace krping
