// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <krping/engine.h>

#include <algorithm>
#include <optional>

#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"
#include "krping/command/value.hpp"

namespace krping {
namespace {

bool spansLines(std::string_view text) { return text.find_first_of("\r\n") != std::string_view::npos; }

const char* hintAt(std::string_view unknown) {
  if (unknown.contains(' ')) return ", and commas separate options";
  return unknown.find_first_of("0123456789") == 0 ? ", and a comma ends an option: + joins a list" : "";
}

Status chooseTest(const Option& option, Config& config) {
  const auto test = static_cast<Test>(option.choice);
  if (config.given(Setting::test) && config.test != test)
    return fail(EINVAL, "{} and {} contradict: a command runs one test", nameOf(config.test), option.name);
  config.test = test;
  config.give(Setting::test);
  return {};
}

Status choose(const Option& option, bool chosen, Config& config) {
  const bool held = option.get(config) == option.choice;
  if (!chosen) {
    if (held) option.reset(config);
    return {};
  }
  if (option.choosesTest()) return chooseTest(option, config);
  if (option.setting() == Setting::role && config.given(Setting::role) && !held)
    return fail(EINVAL, "server and client contradict: a command takes one of them");
  option.set(config, option.choice);
  config.give(option.setting());
  return {};
}

Result<u64> numericOrBare(const Option& option, std::optional<std::string_view> typed, const Config& config) {
  if (!typed && option.kind == Kind::numberedTest) return defaultOf(option, config);
  if (!typed && (option.kind == Kind::flag || option.kind == Kind::choice)) return 1;
  return parseNumeric(option, typed.value_or(""));
}

Status applyNumeric(const Option& option, std::optional<std::string_view> typed, Config& config) {
  const u64 value = TRY(numericOrBare(option, typed, config));
  if (option.kind == Kind::choice) return choose(option, value != 0, config);
  if (option.kind == Kind::numberedTest) TRY(chooseTest(option, config));
  option.set(config, value);
  config.give(option.setting());
  return {};
}

Status parseOther(const Option& option, std::string_view typed, Config& config) {
  switch (option.kind) {
    case Kind::address: return parseAddress(option, typed, option.in<kp_address>(config));
    case Kind::cpus: return parseCpus(option, typed, option.in<CpuList>(config));
    default: return parseText(option, typed, {&option.in<char>(config), option.field.size});
  }
}

Status applyItem(std::string_view item, Config& config) {
  const size_t equals = item.find('=');
  const std::string_view name = trimmed(item.substr(0, equals));
  std::optional<std::string_view> value;
  if (equals != std::string_view::npos) value = trimmed(item.substr(equals + 1));

  if (spansLines(name) || spansLines(value.value_or("")))
    return fail(EINVAL, "a second command begins at the line break in '{}': a write is one command", item);
  const Option* option = findOption(name);
  if (option == nullptr)
    return fail(EINVAL, "unknown option '{}'; the nearest is {}{}", name.empty() ? item : name,
                nearestName(name), hintAt(name));
  return applyOption(*option, value, config);
}

}  // namespace

Status applyOption(const Option& option, std::optional<std::string_view> value, Config& config) {
  if (option.holdsNumber()) return applyNumeric(option, value, config);
  TRY(parseOther(option, value.value_or(""), config));
  if (option.setting() == Setting::addr) config.ipv6Only = option.least == KP_FAMILY_IPV6;
  config.give(option.setting());
  return {};
}

Status applyOptions(std::string_view text, Config& config) {
  if (text.size() > KRPING_COMMAND_MAX)
    return fail(E2BIG, "a command may have {} bytes, not {}", KRPING_COMMAND_MAX, text.size());
  bool empty = true;
  for (text = withoutWrapping(text); !text.empty();) {
    const size_t comma = std::min(text.find(','), text.size());
    const std::string_view item = trimmed(text.substr(0, comma));
    text.remove_prefix(std::min(comma + 1, text.size()));
    if (item.empty()) continue;
    empty = false;
    TRY(applyItem(item, config));
  }
  if (empty) return fail(EINVAL, "the command is empty: it needs at least server, or client and addr=");
  return {};
}

Status parseCommand(std::string_view text, Config& config) {
  config.seed = kp_random() >> 32;  // short enough to type, and exact in JSON
  config.give(Setting::seed);
  TRY(applyOptions(text, config));
  return settle(config);
}

}  // namespace krping
