// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What holds between options: which have an effect, what the others default to, and what contradicts.
#pragma once

#include "krping/command/descriptor.hpp"

namespace krping {

// By any workload that has a client and a server.
bool usedInPairs(Setting setting);
// Whatever the role. A server that was given no test may yet be asked for any.
bool affectsTest(const Option& option, const Config& config);
// A value of `op` or `transport` that the first release had, and so let this test ignore.
bool isForAnotherTest(const Option& option, const Config& config);
bool hasEffect(const Option& option, const Config& config);
// A server opens its PD to the global key before it knows whether the test has a use for that.
bool precedesTest(const Option& option, const Config& server);
// Of what a server was given, once its client has told it the rest.
bool affectsServer(const Option& option, const Config& agreed);
// Whether `validate` at one end depends on what the other does for it.
bool validatesAtBothEnds(const Config& config);
// Takes back an option that was given, and remembers that.
void ignore(const Option& option, Config& config);

// For an option that holdsNumber().
u64 defaultOf(const Option& option, const Config& config);
// Ignores what has no effect, and gives the default to all that was not given.
void fillDefaults(Config& config);

// Of a test's amounts, once all are known.
Status checkAmounts(const Config& config);
Status checkServerInv(MemMode clientMode, u8 mwType);
Status checkReadInv(const Config& server);

// From what was typed to a valid Config.
Status settle(Config& config);

}  // namespace krping
