// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A change to the guest, which is undone when the test ends.
#pragma once

#include "tool.hpp"

namespace krping::test {

class Arrangement {
 public:
  Arrangement(const std::string& make, std::string undo) : undo_(std::move(undo)) { shell(make); }
  Arrangement(const Arrangement&) = delete;
  ~Arrangement() { EXPECT_EQ(runShell(undo_).status, 0) << undo_; }

 private:
  std::string undo_;
};

}  // namespace krping::test
