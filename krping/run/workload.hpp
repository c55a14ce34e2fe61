// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a workload runs, and what all of them share in planning.
#pragma once

#include "krping/command/descriptor.hpp"
#include "krping/run/flow.hpp"

namespace krping {

struct WorkloadOps {
  // Refuses what the device cannot do, and fills in the settings that come from its limits.
  Result<QpAttr> (*plan)(Config& config, const Device& device) = nullptr;
  Result<Owned<Flow>> (*createFlow)(const FlowContext& context) = nullptr;
  // In place of those two, for a solo workload: it makes its own connections.
  Run::Body standalone = nullptr;

  bool countsRounds = false;    // each connection does all of `count`, not its share
  bool singleFlow = false;      // whatever `qps` says: the flow makes those connections itself
  bool movesNoPayload = false;  // an iteration does not stand for `size` bytes
  bool logsDelta = false;       // the older module's closing line, which harnesses grep for
};

template <class T, class... Args>
Result<Owned<Flow>> makeFlow(const FlowContext& context, Args... args) {
  return Owned<Flow>(TRY(make<T>(context, args...)));
}

// What any test asks of its backend and its host.
Status checkBackend(const Config& config);
// Refuses a glob that matches none of the names, which is taken for a typing error. `example` is a literal.
Status checkGlobs(const Selection& selection, NameLister forEachName, const char* example);
// A test that registers for each transfer only by default does not, on a device that cannot.
Status chooseKeys(Config& config, const Device& device);
// The parts of a QP that options set directly. `inlineUpTo` is the default for `inline`.
QpAttr basicQpAttr(const Config& config, u32 inlineUpTo);
MemoryPolicy memoryPolicy(const Config& config);
Route routeTo(const Config& config);

}  // namespace krping
