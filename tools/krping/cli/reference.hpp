// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The option table, in words.
#pragma once

#include "krping/command/descriptor.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

// "N", "TIME" or "write|read|send"; empty for a flag.
std::string placeholderOf(const Option& option);
// Its range, its default and where it has an effect: "0 to 100; default 50; io; not a server".
std::string notesOn(const Option& option);

}  // namespace krping::tool
