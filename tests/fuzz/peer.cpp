// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Whole runs against a peer that follows the input as its script.
#include "tests/unit/harness/nonsense.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  GTEST_FLAG_SET(break_on_failure, true);
  krping::test::faceNonsense({data, size});
  return 0;
}
