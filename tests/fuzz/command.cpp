// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Any text is refused with a reason, or accepted; and then its effective form means the same.
#include <cstdlib>

#include "tests/unit/parsed.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using krping::test::Parsed;
  const Parsed given(std::string(reinterpret_cast<const char*>(data), size));
  const bool sound = given.error != 0 ? !given.reason.empty() && !given.reason.contains('\n')
                                      : Parsed(given.command()).command() == given.command();
  if (!sound) std::abort();
  return 0;
}
