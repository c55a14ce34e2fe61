// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/address.hpp"
#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"
#include "krping/command/value.hpp"

namespace krping {
namespace {

// Of the rows for one setting.
bool speaksFor(const Option& option, const Config& config) {
  if (option.kind == Kind::choice) return option.get(config) == option.choice;
  if (option.setting() != Setting::addr) return true;
  // Only on the wildcard do the two differ.
  const bool narrowed = config.ipv6Only && isWildcard(config.addr);
  return narrowed == (option.least == KP_FAMILY_IPV6);
}

void printSettings(const Config& config, Settings settings, TextWriter& out) {
  const char* separator = "";
  for (const Option& option : options()) {
    if (!settings.has(option.setting()) || !speaksFor(option, config)) continue;
    settings.remove(option.setting());
    out.print("{}{}", std::exchange(separator, ","), option.name);
    if (option.kind == Kind::choice || (option.kind == Kind::flag && option.get(config) != 0)) continue;
    out.append("=");
    printValue(option, config, out);
  }
}

template <class Enum>
const char* keywordOf(Setting setting, Enum value) {
  return optionFor(setting).keywords->words[static_cast<u8>(value)].name;
}

}  // namespace

void printGiven(const Config& config, TextWriter& out) { printSettings(config, config.givenSettings, out); }

void printCommand(const Config& config, TextWriter& out) {
  Settings settings = config.givenSettings - Settings{Setting::dryRun};
  for (const Option& option : options())
    if (!hasEffect(option, config)) settings.remove(option.setting());
  printSettings(config, settings, out);
}

void printIgnored(const Config& config, TextWriter& out) {
  const char* separator = "";
  for (const Option& option : options())
    if (config.ignoredSettings.has(option.setting()) && &optionFor(option.setting()) == &option)
      out.print("{}{}", std::exchange(separator, ","), option.name);
}

void printAddress(const kp_address& address, TextWriter& out) {
  if (address.family == KP_FAMILY_NONE) return out.append("any");
  char text[KP_ADDRESS_TEXT_SIZE];
  kp_address_format(&address, text);
  out.print("{}{}{}", text, address.scope[0] != '\0' ? "%" : "", address.scope);
}

const char* nameOf(Role role) {
  if (role == Role::both) return "both";
  return role == Role::server ? "server" : "client";
}

const char* nameOf(Test test) {
  const Workload* workload = findWorkload(static_cast<u8>(test));
  return workload != nullptr ? workload->name() : "unknown";
}

const char* nameOf(Operation op) { return keywordOf(Setting::op, op); }
const char* nameOf(Transport transport) { return keywordOf(Setting::transport, transport); }
const char* nameOf(MemMode mode) { return keywordOf(Setting::memMode, mode); }
const char* nameOf(CqMode mode) { return keywordOf(Setting::cq, mode); }

}  // namespace krping
