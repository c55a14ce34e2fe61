// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What `krping recover` can do to the host, how the port must follow, and how it is undone.
#pragma once

#include <memory>

#include "tools/krping/hosts/host.hpp"

namespace krping::tool {

// The driver has not followed.
struct NotFollowed : Trouble {
  using Trouble::Trouble;
};

// Watches a live run of recover.
class Onlooker {
 public:
  // `what` completes "expected ". Throws a NotFollowed if that does not come true in time.
  virtual void expect(const std::string& what, const std::function<bool()>& condition) = 0;
  virtual Report live() = 0;

 protected:
  ~Onlooker() = default;
};

// apply() and undo() throw a Trouble. undo() is called whatever has come of the two before it.
class Upset : Pinned {
 public:
  virtual ~Upset() = default;
  // Why it cannot be done to this port; empty if it can.
  virtual std::string obstacle() const { return {}; }
  // Those that it would cut off.
  virtual Strings interfaces() const = 0;

  virtual void prepare(Onlooker& /*onlooker*/) {}
  virtual void apply() = 0;
  virtual void follow(Onlooker& /*onlooker*/) {}
  virtual void undo() = 0;
  virtual void followBack(Onlooker& /*onlooker*/) {}
};

// Null for a disturbance that the engine makes. `command` is for "run".
std::unique_ptr<Upset> upsetFor(const std::string& name, const Machine& port, const std::string& command);

// Throws a UsageError if it would cut off the default route, or the SSH connection that we were started from.
void refuseLifeline(const std::string& name, const Upset& upset);

}  // namespace krping::tool
