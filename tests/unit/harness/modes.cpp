// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/harness/modes.hpp"

#include "krping/command/descriptor.hpp"

namespace krping::test {
namespace {

void addModes(const std::string& name, const Workload& workload, std::vector<std::string>& modes) {
  const Keywords& operations = *optionFor(Setting::op).keywords;
  const bool hasOp = workload.uses(Setting::op);
  for (size_t op = 0; op < (hasOp ? operations.count : 1); ++op) {
    modes.push_back(hasOp ? name + ",op=" + operations.words[op].name : name);
    if (workload.uses(Setting::duplex)) modes.push_back(modes.back() + ",duplex");
  }
}

}  // namespace

std::vector<std::string> pairedModes() {
  std::vector<std::string> modes;
  for (const Workload* workload : workloads()) {
    const std::string name = workload->name();
    if (!workload->solo && workload->variants.empty()) addModes(name, *workload, modes);
    for (size_t index = 0; index < workload->variants.size(); ++index)
      addModes(name + "=" + std::to_string(index + 1), workload->variants[index], modes);
  }
  return modes;
}

}  // namespace krping::test
