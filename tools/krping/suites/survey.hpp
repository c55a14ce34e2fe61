// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which devices a check is of: the one that was named, or every active one. And their results, as one.
#pragma once

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/results/results.hpp"

namespace krping::tool {

class Survey {
 public:
  explicit Survey(const Invocation& invocation);

  // One for each device, with its address if it has one.
  const std::vector<Invocation>& invocations() const { return invocations_; }
  void add(const Results& device) { results_ = with(device); }
  // The results so far, and after them those of the next device.
  Results with(Results device) const;
  const Results& results() const { return results_; }
  // Empty for a single device, which has given its own.
  std::string verdict() const;

 private:
  std::vector<Invocation> invocations_;
  bool everyDevice_ = false;
  Results results_;
};

}  // namespace krping::tool
