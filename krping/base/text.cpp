// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/text.hpp"

#include <algorithm>
#include <charconv>

namespace krping {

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
  if (argument.kind_ < Argument::kSigned) {
    printEscaped({argument.text_, argument.kind_});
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
