// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The verdict where there is no control connection, as with rping and the older krping: a disconnect is all
// that such a peer ever says.
#pragma once

#include "krping/run/flow.hpp"

namespace krping {

class OlderPeer {
 public:
  // `served` is the flow that serves it, if it is a client and has got that far.
  OlderPeer(Run& run, Endpoint& endpoint, Flow* served)
      : run_(run), endpoint_(endpoint), connection_(*endpoint.connections().begin()), served_(served) {}

  // Waits up to `patience` for what explains a secondary failure.
  Status explain(const Status& failure, u64 patience);

 private:
  bool leftAtRest() const;
  Status judgeItsPings();

  Run& run_;
  Endpoint& endpoint_;
  const Connection& connection_;
  Flow* const served_;
};

// A disconnect can overtake the completions of what came before it.
inline constexpr u64 kOvertaking = 50 * kMillisecond;

}  // namespace krping
