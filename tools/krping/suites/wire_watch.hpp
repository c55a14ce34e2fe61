// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Whether the traffic between two ports of one host has left it, by the ports' counters.
#pragma once

#include "tools/krping/results/results.hpp"

namespace krping::tool {

class WireWatch {
 public:
  explicit WireWatch(const Results& results) : ports_{results.client, results.server}, before_(received()) {}

  // Of each run between the two.
  void add(const Report& report);
  // A skip, if it has not: nothing has failed, but the wire was not tested.
  Case judge() const;

 private:
  u64 received() const;

  std::array<Machine, 2> ports_;
  u64 before_;
  u64 sent_ = 0;  // at least
};

}  // namespace krping::tool
