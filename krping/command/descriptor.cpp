// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/descriptor.hpp"

namespace krping {

const Workload* findWorkload(u64 number) {
  for (const Workload* workload : workloads())
    if (workload->keyword.choice == number) return workload;
  return nullptr;
}

const Workload* findWorkload(std::string_view name) {
  for (const Workload* workload : workloads())
    if (workload->name() == name) return workload;
  return nullptr;
}

const Workload& workloadOf(const Config& config) {
  const Workload* found = findWorkload(static_cast<u8>(config.test));
  const Workload& workload = found != nullptr ? *found : *workloads().front();
  return workload.variants.empty() ? workload : workload.variants[workload.keyword.get(config) - 1];
}

}  // namespace krping
