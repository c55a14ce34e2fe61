// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What every function of the simulated fabric does first.
#pragma once

#include <cerrno>

#include "tests/unit/fabric/fabric.hpp"

namespace krping::fake {

void violation(const std::string& what);
// Something changed that a spinning thread may be waiting for.
void noteActivity();

// The engine has entered the backend, where it may be preempted.
class Call : Unwatched {
 public:
  enum Kind { kAtomic, kMaySleep };

  explicit Call(Kind kind, const char* name = __builtin_FUNCTION());

  // Whether the test wants this call to fail.
  bool fails() const;
  int error(int usual) const { return fabric.faults.failWith != 0 ? -fabric.faults.failWith : -usual; }
  void require(bool rule, const char* otherwise) const;

 private:
  const char* name_;
};

// The backend calls the engine. Everything done to `object` so far happened before, and this happens before
// whatever is done to it next.
class Upcall : Pinned {
 public:
  explicit Upcall(const void* object) : object_(object) {
    happensAfter(object_);
    watchAccesses(true);
  }
  ~Upcall() {
    watchAccesses(false);
    happensBefore(object_);
  }

 private:
  const void* object_;
};

// A member that shows in Fabric::leaks().
class Counted : Pinned {
 public:
  Counted(const char* kind) : kind_(kind) { ++fabric.live[kind_]; }
  ~Counted() { --fabric.live[kind_]; }

 private:
  const char* kind_;
};

}  // namespace krping::fake
