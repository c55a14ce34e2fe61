// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <algorithm>

#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/workloads.hpp"

namespace krping::test {

// Both ends of every workload, connected and going on for long. All at once, so that their waits overlap.
inline std::vector<Job> startEveryWorkload(const std::string& options = "") {
  const std::string common = fmt::format("addr={},{}", guest::addr(), options);
  std::vector<Job> ends;
  for (const char* workload : kWorkloads) {
    const int port = guest::freshPort();
    ends.push_back(listen(fmt::format("server,port={},{}", port, common)));
    ends.emplace_back(fmt::format("client,port={},{}{},{}", port, workload, kEndless, common));
  }
  // Any case may be the one that meets the fault, and this one's failure changes how the run ends.
  for (const std::string workload : kSoloWorkloads)
    ends.emplace_back(
        fmt::format("{},{}{}", workload, workload == "conform" ? "skip=basic.drain," : "", common));
  await("every run to be connected",
        [&] { return std::ranges::count(rows(), guest::device(), &Row::device) == std::ssize(ends); });
  return ends;
}

}  // namespace krping::test
