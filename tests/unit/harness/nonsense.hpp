// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A peer that follows a script of arbitrary bytes. Most scripts are nearly the protocol, so they get far.
#pragma once

#include "tests/unit/harness/world.hpp"

namespace krping::test {

// Runs a server or a client against that peer, in a World of its own. Whatever the script, the run must end
// once the peer has gone, with a documented verdict.
Outcome faceNonsense(ConstBytes script);

}  // namespace krping::test
