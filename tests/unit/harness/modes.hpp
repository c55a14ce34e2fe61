// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a client can ask for, from the workloads' descriptors.
#pragma once

#include <string>
#include <vector>

namespace krping::test {

// Each workload that takes a server, with each variant, `op` and `duplex` that any device has:
// "bw,op=read,duplex".
std::vector<std::string> pairedModes();
// The rest of them: with atomics, immediate data or datagrams.
std::vector<std::string> modesBeyondIwarp();

}  // namespace krping::test
