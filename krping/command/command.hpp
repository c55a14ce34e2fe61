// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The command language: text to a Config, and back.
#pragma once

#include <optional>

#include "krping/base/error.hpp"
#include "krping/command/config.hpp"

namespace krping {

struct Option;

// Fills a default Config, and always gives it a seed. An Error may quote `text`.
Status parseCommand(std::string_view text, Config& config);

// For a command that is put together piece by piece: no defaults, and no check of the whole.
Status applyOptions(std::string_view text, Config& config);
Status applyOption(const Option& option, std::optional<std::string_view> value, Config& config);
void printGiven(const Config& config, TextWriter& out);

// The effective command: it parses to the same Config, less `dry_run` and what was ignored.
void printCommand(const Config& config, TextWriter& out);
// The names of the options that have no effect, separated by commas.
void printIgnored(const Config& config, TextWriter& out);
// With its scope. No address at all prints as "any".
void printAddress(const kp_address& address, TextWriter& out);

const char* nameOf(Role role);
const char* nameOf(Test test);
const char* nameOf(Operation op);
const char* nameOf(Transport transport);
const char* nameOf(MemMode mode);
const char* nameOf(CqMode mode);

}  // namespace krping
