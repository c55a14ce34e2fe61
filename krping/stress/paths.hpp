// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How the walk's connections are made: through rdma_cm, or by hand with random attributes.
#pragma once

#include "krping/stress/repertoire.hpp"

namespace krping::stress {

class Paths {
 public:
  Paths(Loopback& loopback, const Repertoire& repertoire, u64 seed)
      : loopback_(loopback), repertoire_(repertoire), random_(seed) {}

  Result<QpPair*> connect(QpAttr attr);
  // Now and then takes a pair that was connected by hand through RESET. It must be idle.
  Status perhapsRenew(QpPair& pair);

 private:
  Status bringUp(QpPair& pair);

  Loopback& loopback_;
  const Repertoire& repertoire_;
  Random random_;
};

}  // namespace krping::stress
