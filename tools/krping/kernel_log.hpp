// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the kernel has logged since this object was made.
#pragma once

#include "tools/krping/system.hpp"

namespace krping::tool {

class KernelLog {
 public:
  KernelLog();

  // Reading the log may take a privilege.
  bool readable() const { return static_cast<bool>(kmsg_); }
  // Each message is given once, by either of these.
  Strings newMessages();
  // The first report of a warning, a bug or a stall; empty if there is none.
  std::string newWarning();

 private:
  File kmsg_;
};

}  // namespace krping::tool
