// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a client can ask for, from the workloads' descriptors.
#pragma once

#include <string>
#include <vector>

namespace krping::test {

// Each workload that takes a server, with each variant, `op` and `duplex` that it has: "bw,op=read,duplex".
std::vector<std::string> pairedModes();

}  // namespace krping::test
