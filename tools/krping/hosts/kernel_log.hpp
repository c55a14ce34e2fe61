// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the kernel has logged since this object was made.
#pragma once

#include "tools/krping/util/system.hpp"

namespace krping::tool {

class KernelLog {
 public:
  struct Message {
    // The first line of a warning, a bug or a stall.
    bool isWarning() const;

    std::string text;
    bool debug = false;
    bool followsGap = false;  // those before it were overwritten before we could read them
  };

  KernelLog();

  // Reading the log may take a privilege.
  bool readable() const { return static_cast<bool>(kmsg_); }
  // Each message is given once.
  std::optional<Message> next();

 private:
  File kmsg_;
};

}  // namespace krping::tool
