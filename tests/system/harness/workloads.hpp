// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the tests of faults put through each fault: the samples in the workloads' descriptors.
#pragma once

#include <vector>

#include "krping/command/command.hpp"
#include "krping/command/descriptor.hpp"

namespace krping::test {

inline const Workload& workloadIn(const char* options) {
  Config config;
  return applyOptions(options, config) ? workloadOf(config) : *workloads().front();
}

inline std::vector<Sample> samplesFor(Sample::Taker taker, bool solo = false) {
  std::vector<Sample> samples;
  for (const Workload* workload : workloads())
    for (const Sample& sample : workload->samples)
      if ((sample.takers & taker) != 0 && workload->solo == solo) samples.push_back(sample);
  return samples;
}

inline std::vector<const char*> guestsOptions(bool solo, bool once) {
  std::vector<const char*> commands;
  for (const Sample& sample : samplesFor(Sample::kGuests, solo))
    if ((workloadIn(sample.client).defaults.count == 1) == once) commands.push_back(sample.client);
  return commands;
}

// Clients' options, for tests that repeat for any count.
inline const std::vector<const char*> kWorkloads = guestsOptions(false, false);
// Tests that run once.
inline const std::vector<const char*> kSingleShots = guestsOptions(false, true);
// Tests that make both ends themselves, and go on for seconds at least.
inline const std::vector<const char*> kSoloWorkloads = guestsOptions(true, false);

// A count that no run reaches.
inline constexpr const char* kEndless = ",count=1000000000000";

}  // namespace krping::test
