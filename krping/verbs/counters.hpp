// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A driver's own counters, and how far those of errors and retries move in a run.
#pragma once

#include "krping/base/sync.hpp"
#include "krping/verbs/device.hpp"

namespace krping {

// Those whose names match one of the globs.
Status forEachCounter(const Device& device, std::string_view globs,
                      FunctionRef<void(std::string_view name, u64 value)> visit);

// The run's thread reads them. Anybody may print them at any time.
class ErrorCounters : Pinned {
 public:
  // The first look at a port is the start. A driver that cannot tell fails only the cases about that.
  Status look(const Device& device);
  void print(TextWriter& out) const;

 private:
  struct Reading {
    FixedText<48> name;
    u64 last = 0;
    Counter moved;
  };
  struct Port {
    Status take(std::string_view name, u64 value);

    FixedText<64> device;
    u32 number = 0;
    Array<Reading> readings;
    std::atomic<size_t> count = 0;
  };

  std::array<Port, 2> ports_;
};

}  // namespace krping
