// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The krping program, as a shell runs it.
#pragma once

#include <gmock/gmock.h>

#include "process.hpp"

namespace krping::test {

struct Ran {
  int status;
  std::string out;
  std::string err;
};

void PrintTo(const Ran& ran, std::ostream* out);

// A path in a folder that goes away with this process.
std::string scratch(const std::string& name);
std::string scratchFile(const std::string& name, const std::string& text);

Ran runShell(const std::string& line);
inline Ran tool(const std::string& arguments) { return runShell("krping " + arguments); }
// With a terminal for its output.
Ran onTerminal(const std::string& line);

// What real parsers make of a text, without the last newline. They throw if it is malformed.
std::string jq(const std::string& json, const std::string& filter);
std::string xpath(const std::string& xml, const std::string& expression);
void validateJunit(const std::string& xml);
// What the kernel's kunit.py counts in it, as "Ran 3 tests: passed: 2, skipped: 1".
std::string kunitTotals(const std::string& ktap, const std::string& kernel);

// The exit status, and words in either stream.
testing::Matcher<const Ran&> Exits(int status, const std::string& words = "");

}  // namespace krping::test
