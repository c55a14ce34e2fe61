// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/value.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "krping/base/address.hpp"
#include "krping/command/command.hpp"

namespace krping {
namespace {

struct Unit {
  std::string_view suffix;
  u64 scale;
};

constexpr Unit kNoUnits[] = {{"", 1}};
constexpr Unit kByteUnits[] = {{"", 1}, {"k", kKiB}, {"kib", kKiB}, {"m", kMiB}, {"mib", kMiB}};
constexpr Unit kTimeUnits[] = {{"", kSecond},  {"us", kMicrosecond}, {"ms", kMillisecond},
                               {"s", kSecond}, {"m", 60 * kSecond},  {"h", 3600 * kSecond}};
constexpr Keywords kTruths{{"0"}, {"1"}, {"no"}, {"yes"}, {"off"}, {"on"}, {"false"}, {"true"}};
constexpr Keywords kNodeWords{{"device"}, {"any"}};
static_assert(kDevicesNode + 1 == kAnyNode);

bool isDigit(char character) { return character >= '0' && character <= '9'; }
// What may stand in a name or a glob, and still be one value when the command is printed and parsed again.
bool isPlain(char character) { return character > ' ' && character <= '~' && character != ','; }
bool hasLeadingZero(std::string_view text) { return text.size() > 1 && text[0] == '0' && isDigit(text[1]); }

std::optional<u64> findKeyword(const Keywords& keywords, std::string_view typed) {
  for (size_t i = 0; i < keywords.count; ++i)
    if (sameWord(typed, keywords.words[i].name) || sameWord(typed, keywords.words[i].synonym)) return i;
  return {};
}

std::optional<u64> scaledNumber(std::string_view typed, std::span<const Unit> units) {
  const bool hex = sameWord(typed.substr(0, 2), "0x");
  if (hex) typed.remove_prefix(2);
  u64 number = 0;
  const auto [rest, error] = std::from_chars(typed.begin(), typed.end(), number, hex ? 16 : 10);
  if (error != std::errc{}) return {};
  const std::string_view suffix = trimmed({rest, typed.end()});
  for (const Unit& unit : units) {
    if (suffix != unit.suffix && !sameWord(suffix, unit.suffix)) continue;
    if (__builtin_mul_overflow(number, unit.scale, &number)) break;
    return number;
  }
  return {};
}

std::optional<u64> numericValue(const Option& option, std::string_view typed) {
  switch (option.kind) {
    case Kind::flag:
    case Kind::choice: {
      const std::optional<u64> truth = findKeyword(kTruths, typed);
      return truth ? std::optional<u64>(*truth % 2) : truth;
    }
    case Kind::keyword: return findKeyword(*option.keywords, typed);
    case Kind::bytes: return scaledNumber(typed, kByteUnits);
    case Kind::time: return scaledNumber(typed, kTimeUnits);
    default: return scaledNumber(typed, kNoUnits);
  }
}

Failure refuse(const Option& option, std::string_view typed) {
  const char* hint = hasLeadingZero(typed) ? ", without a leading zero" : "";
  switch (option.kind) {
    case Kind::flag:
    case Kind::choice: return fail(EINVAL, "{} takes no value, or 0 or 1, not '{}'", option.name, typed);
    case Kind::keyword:
      return fail(EINVAL, "{} takes {}, not '{}'", option.name, option.keywords->listed.data(), typed);
    case Kind::node:
      return fail(EINVAL, "{} takes a node from 0 to {}, device or any, not '{}'", option.name, option.most,
                  typed);
    case Kind::bytes:
      if (option.setting() == Setting::mtu)
        return fail(EINVAL, "{} takes 256, 512, 1024, 2048 or 4096, not '{}'", option.name, typed);
      return fail(EINVAL,
                  "{} takes {} to {} bytes, as a whole number with k, m, KiB, MiB or no unit{}, not '{}'",
                  option.name, option.least, option.most, hint, typed);
    case Kind::time:
      return fail(EINVAL,
                  "{} takes {t} to {t}, as a whole number with us, ms, s, m, h or no unit{}, not '{}'",
                  option.name, option.least, option.most, hint, typed);
    default:
      return fail(EINVAL, "{} takes a whole number from {} to {}{}, not '{}'", option.name, option.least,
                  option.most, hint, typed);
  }
}

// Some parsers read 010 as eight and some as ten, so it might name either of two hosts.
bool hasAmbiguousOctet(std::string_view text) {
  if (!text.contains('.')) return false;
  text.remove_prefix(text.rfind(':') + 1);
  while (!hasLeadingZero(text)) {
    if (!text.contains('.')) return false;
    text.remove_prefix(text.find('.') + 1);
  }
  return true;
}

std::string_view withoutBrackets(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']') && text.contains(':');
  return bracketed ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view withoutWrapping(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (text.ends_with('\0')) text.remove_suffix(1);
  return trimmed(text);
}

Result<u64> parseNumeric(const Option& option, std::string_view typed) {
  if (const std::optional<u64> word = findKeyword(kNodeWords, typed); word && option.kind == Kind::node)
    return kDevicesNode + *word;
  const std::optional<u64> value = numericValue(option, typed);
  if (!value || hasLeadingZero(typed) || !option.inRange(*value)) return refuse(option, typed);
  return *value;
}

Status parseAddress(const Option& option, std::string_view typed, kp_address& address) {
  const std::string_view whole = withoutBrackets(typed);
  const size_t percent = std::min(whole.find('%'), whole.size());
  const std::string_view host = withoutBrackets(whole.substr(0, percent));
  const bool scoped = percent < whole.size();
  const std::string_view scope = whole.substr(percent + (scoped ? 1 : 0));

  if (hasAmbiguousOctet(host))
    return fail(EINVAL, "{} takes an address without leading zeros, not '{}'", option.name, typed);
  address = {};
  if (host.empty() || !std::ranges::all_of(host, isPlain) ||
      kp_address_parse(host.data(), host.size(), &address) != 0 ||
      (option.least != 0 && address.family != option.least))
    return fail(EINVAL, "{} takes a numeric {} address, not '{}'", option.name,
                option.least != 0 ? "IPv6" : "IPv4 or IPv6", typed);
  if (!hasLinkScope(address)) {
    if (scoped) return fail(EINVAL, "{} takes %ifname only when link-local, not in '{}'", option.name, typed);
    return {};
  }
  if (scope.empty() || scope.size() >= sizeof address.scope || !std::ranges::all_of(scope, isPlain))
    return fail(EINVAL, "{} is link-local, so it takes a scope, %ifname of 1 to {} characters, not '{}'",
                option.name, sizeof address.scope - 1, typed);
  std::ranges::copy(scope, address.scope);
  return {};
}

Status parseCpus(const Option& option, std::string_view typed, CpuList& cpus) {
  cpus = {.open = typed.find_first_of("+-") == std::string_view::npos};
  for (std::string_view rest = typed; cpus.count == 0 || !rest.empty();) {
    const std::string_view item = takeItem(rest);
    const Result<u64> first = parseNumeric(option, trimmed(item.substr(0, item.find('-'))));
    const Result<u64> last = parseNumeric(option, trimmed(item.substr(item.find('-') + 1)));
    if (!first || !last || *last < *first)
      return fail(EINVAL,
                  "{} takes a CPU from 0 to {}, or a list such as 0-3+8, without leading zeros, not '{}'",
                  option.name, option.most, typed);
    if (!cpus.add({static_cast<u16>(*first), static_cast<u16>(*last)}))
      return fail(EINVAL, "{} takes at most {} ranges, not '{}'", option.name, CpuList::kMostRanges, typed);
  }
  return {};
}

Status parseText(const Option& option, std::string_view typed, std::span<char> text) {
  if (typed.empty() || typed.size() >= text.size() || !std::ranges::all_of(typed, isPlain))
    return fail(EINVAL, "{} takes 1 to {} printable characters without spaces or commas, not '{}'",
                option.name, text.size() - 1, typed);
  std::ranges::fill(text, '\0');
  std::ranges::copy(typed, text.begin());
  return {};
}

void printValue(const Option& option, const Config& config, TextWriter& out) {
  switch (option.kind) {
    case Kind::address: return printAddress(option.in<kp_address>(config), out);
    case Kind::text:
    case Kind::name: return out.print("{}", &option.in<char>(config));
    case Kind::cpus: return option.in<CpuList>(config).print(out);
    case Kind::node:
      if (option.get(config) < kMostNodes) return out.print("{}", option.get(config));
      return out.print("{}", kNodeWords.words[option.get(config) - kDevicesNode].name);
    case Kind::choice: return out.print("{}", option.get(config) == option.choice);
    case Kind::keyword: return out.print("{}", option.keywords->words[option.get(config)].name);
    case Kind::time: return out.print("{t}", option.get(config));
    default: return out.print("{}", option.get(config));
  }
}

}  // namespace krping
