// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Commands as strings, checked by the engine's own parser.
#pragma once

#include <string_view>

#include "krping/command/descriptor.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

std::string reasonOf(const Error& error);

// These throw a UsageError with the engine's reason.
u64 parseValue(const Option& option, std::string_view typed);
// What was given, without defaults or a check of the whole.
Config parseOptions(std::string_view text);
// With its defaults.
Config validate(std::string_view command);
// "name=value", which is sure to be one option however the value was typed.
std::string optionText(const Option& option, std::string_view typed);

// The engine judges a command; this only looks for what helps to run it, and finds nothing in a bad one.
Config glanceAt(std::string_view command);

std::string addressText(const kp_address& address);
// As a command has it.
std::string valueIn(const Config& config, const Option& option);
std::string givenText(const Config& config);
std::string givenText(Config config, Settings settings);                 // only of those
std::string commaJoined(std::initializer_list<std::string_view> parts);  // leaves out empty ones

// The server for a client's command: its address and port, and what each side decides for itself.
std::string serverCommandFor(std::string_view client);

// A bw without a rate times each request from its post, so mostly while it waits behind the others.
bool timesQueueing(const Config& config);
// False for a test of a later release.
bool isHeadedBy(std::string_view test, Headline headline);

}  // namespace krping::tool
