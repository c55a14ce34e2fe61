// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/harness/modes.hpp"

#include "krping/command/command.hpp"
#include "krping/command/descriptor.hpp"

namespace krping::test {
namespace {

constexpr auto kOperations = static_cast<u8>(Operation::sendImm) + 1;

void addMode(const std::string& mode, const Workload& workload, std::vector<std::string>& modes) {
  modes.push_back(mode);
  if (workload.uses(Setting::duplex)) modes.push_back(mode + ",duplex");
}

void addModes(const std::string& name, const Workload& workload, std::vector<std::string>& modes) {
  if (!workload.uses(Setting::op)) return addMode(name, workload, modes);
  for (const Operation op : {Operation::write, Operation::read, Operation::send})
    if (workload.operations.has(op)) addMode(name + ",op=" + nameOf(op), workload, modes);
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

std::vector<std::string> modesBeyondIwarp() {
  std::vector<std::string> modes;
  for (const Workload* workload : workloads()) {
    for (u8 number = 0; number < kOperations; ++number) {
      const auto op = static_cast<Operation>(number);
      if (!workload->operations.has(op)) continue;
      const std::string mode = std::string(workload->name()) + ",op=" + nameOf(op);
      if (op > Operation::send) addMode(mode, *workload, modes);
      if (isSend(op) && workload->transports.has(Transport::ud))
        addMode(mode + ",transport=ud", *workload, modes);
    }
  }
  return modes;
}

}  // namespace krping::test
