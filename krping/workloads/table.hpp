// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The tests of this folder, which table.cpp lists. Each is defined in the file of its name.
#pragma once

#include "krping/run/workload.hpp"

namespace krping {

extern const Workload kPing;
extern const Workload kWriteLatency;
extern const Workload kReadLatency;
extern const Workload kSendLatency;
extern const Workload kBandwidth;
extern const Workload kRoundTrip;
extern const Workload kFastRegScript;
extern const Workload kFastRegRate;
extern const Workload kFastRegTraffic;
extern const Workload kIo;
extern const Workload kChurn;

}  // namespace krping
