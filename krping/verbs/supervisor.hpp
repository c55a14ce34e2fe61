// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Whoever an endpoint's thread works for.
#pragma once

#include "krping/verbs/recorder.hpp"

namespace krping {

class Supervisor {
 public:
  virtual const Waiter& waiter() const = 0;
  virtual Recorder& recorder() = 0;
  // The text of the expectations that came with the command.
  virtual std::string_view usersRows() const = 0;
  // From any thread.
  virtual bool stopRequested() const = 0;
  // Called on every turn of a wait, and at least once a tick. A failure ends the wait.
  virtual Status check(u64 now) = 0;
  // For work that must go on whatever check() would say: shows that the thread is not stuck in a driver.
  virtual void pulse(u64 now) = 0;
  // For a failure that such work meets, and the events that explain it.
  virtual void blame(const Error& error, u32 events) = 0;

 protected:
  ~Supervisor() = default;
};

}  // namespace krping
