// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/text.hpp"

#include <krping/host.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

namespace krping {

Argument errnoName(int code) {
  Argument argument(code);
  argument.kind_ = Argument::kErrno;
  return argument;
}

void TextWriter::printList(const char* format, std::span<const Argument> arguments) {
  std::string_view rest = format;
  for (const Argument& argument : arguments) {
    const size_t open = rest.find('{');
    const size_t close = rest.find('}', open);
    if (close == std::string_view::npos) break;
    append(rest.substr(0, open));
    printArgument(argument, rest[open + 1]);
    rest.remove_prefix(close + 1);
  }
  append(rest);
}

void TextWriter::append(std::string_view text) {
  if (wanted_ + 1 < storage_.size()) {
    const size_t fits = std::min(text.size(), storage_.size() - 1 - wanted_);
    std::copy_n(text.data(), fits, &storage_[wanted_]);
    storage_[wanted_ + fits] = '\0';
  }
  wanted_ += text.size();
}

void TextWriter::clear() {
  wanted_ = 0;
  if (!storage_.empty()) storage_[0] = '\0';
}

std::string_view TextWriter::view() const {
  return {storage_.data(), storage_.empty() ? 0 : std::min(wanted_, storage_.size() - 1)};
}

void TextWriter::printArgument(const Argument& argument, char style) {
  if (argument.isString()) {
    printEscaped({argument.text_, argument.kind_});
  } else if (argument.kind_ == Argument::kErrno) {
    printErrno(static_cast<int>(argument.number_));
  } else if (style == 'x') {
    append("0x");
    printNumber(argument.number_, 16);
  } else if (style == 't') {
    printTime(argument.number_);
  } else if (argument.kind_ == Argument::kSigned && static_cast<std::int64_t>(argument.number_) < 0) {
    append("-");
    printNumber(-argument.number_, 10);
  } else {
    printNumber(argument.number_, 10);
  }
}

void TextWriter::printNumber(u64 value, int base) {
  std::array<char, 20> digits{};
  append({digits.data(), std::to_chars(digits.begin(), digits.end(), value, base).ptr});
}

// Scripts read a run's own errno in its report, so those have names even without CONFIG_SYMBOLIC_ERRNAME.
void TextWriter::printErrno(int code) {
#define NAME(errno_) std::pair<int, const char*>(errno_, #errno_)
  static constexpr std::array kOurs{
      NAME(E2BIG),      NAME(EADDRINUSE),   NAME(EADDRNOTAVAIL), NAME(ECONNREFUSED),
      NAME(ECONNRESET), NAME(EHOSTUNREACH), NAME(EILSEQ),        NAME(EINTR),
      NAME(EINVAL),     NAME(EIO),          NAME(ENODEV),        NAME(ENOMEM),
      NAME(EOPNOTSUPP), NAME(EPERM),        NAME(EPROTO),        NAME(ETIMEDOUT)};
#undef NAME
  for (const auto& [ours, name] : kOurs)
    if (ours == code) return append(name);
  char name[KP_ERRNO_NAME_SIZE];
  append(kp_errno_name(code, name) ? name : "errno");
}

void TextWriter::printTime(u64 nanoseconds) {
  struct Unit {
    u64 length;
    const char* name;
  };
  static constexpr Unit kUnits[] = {{kSecond, "s"}, {kMillisecond, "ms"}, {kMicrosecond, "us"}, {1, "ns"}};
  const Unit* unit = kUnits;
  while (nanoseconds % unit->length != 0) ++unit;
  printNumber(nanoseconds / unit->length, 10);
  append(unit->name);
}

void TextWriter::printEscaped(std::string_view text) {
  for (const char character : text) {
    const auto byte = static_cast<u8>(character);
    if (byte >= ' ' && byte <= '~') {
      append({&character, 1});
    } else {
      append(byte < 0x10 ? "\\x0" : "\\x");
      printNumber(byte, 16);
    }
  }
}

}  // namespace krping
