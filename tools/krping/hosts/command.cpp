// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/command.hpp"

#include "krping/command/command.hpp"
#include "krping/command/value.hpp"

namespace krping::tool {
namespace {

using Line = FixedText<4096>;

template <class T>
T require(const Result<T>& result) {
  if (result) return *result;
  throw UsageError("{}", reasonOf(result.error()));
}

}  // namespace

std::string reasonOf(const Error& error) {
  Line reason;
  error.describe(reason);
  return reason.c_str();
}

u64 parseValue(const Option& option, std::string_view typed) {
  return require(parseNumeric(option, trimmed(typed)));
}

Config parseOptions(std::string_view text) {
  Config config;
  if (!text.empty()) require(applyOptions(text, config));
  return config;
}

Config validate(std::string_view command) {
  Config config;
  // What this process's port cannot do, the module's may.
  if (const Status parsed = parseCommand(command, config); !parsed && parsed.error().code() != EOPNOTSUPP)
    require(parsed);
  return config;
}

std::string optionText(const Option& option, std::string_view typed) {
  if (typed.contains(',')) throw UsageError("{} takes one value, without commas", option.name);
  Config scratch;
  require(applyOption(option, trimmed(typed), scratch));
  return fmt::format("{}={}", option.name, trimmed(typed));
}

Config glanceAt(std::string_view command) {
  Config config;
  return applyOptions(command, config) ? config : Config{};
}

std::string addressText(const kp_address& address) {
  Line text;
  printAddress(address, text);
  return text.c_str();
}

std::string valueIn(const Config& config, const Option& option) {
  Line text;
  printValue(option, config, text);
  return text.c_str();
}

std::string givenText(const Config& config) {
  Line text;
  printGiven(config, text);
  return text.c_str();
}

std::string givenText(Config config, Settings settings) {
  config.givenSettings = config.givenSettings & settings;
  return givenText(config);
}

std::string commaJoined(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts)
    if (!part.empty()) text.append(text.empty() ? "" : ",").append(part);
  return text;
}

std::string serverCommandFor(std::string_view client) {
  using enum Setting;
  Config config = parseOptions(client);
  // A scope names an interface of the client's host.
  if (config.addr.scope[0] != '\0') config.forget(addr);
  return commaJoined({"server", givenText(config, {addr, port, tos, timeout, localDmaLkey})});
}

bool timesQueueing(const Config& config) {
  return workloadOf(config).name() == std::string_view("bw") && config.rate == 0;
}

bool isHeadedBy(std::string_view test, Headline headline) {
  const Workload* workload = findWorkload(test);
  return workload != nullptr && workload->headline == headline;
}

}  // namespace krping::tool
