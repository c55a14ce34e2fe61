// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Formats text without allocating, in any context.
//
// "{}" prints an integer or a string, "{x}" an integer in hex, "{t}" nanoseconds in the largest unit that
// divides them. A string's unprintable bytes are always escaped, so that what came from a user or a peer can
// never forge a line of the log or of a report.
#pragma once

#include <array>
#include <concepts>
#include <string_view>
#include <type_traits>

#include "krping/base/types.hpp"

namespace krping {

// One value to print. A string is not copied.
class Argument {
 public:
  constexpr Argument() = default;
  template <std::integral T>
  constexpr Argument(T value)
      : number_(static_cast<u64>(value)), kind_(std::is_signed_v<T> ? kSigned : kUnsigned) {}
  constexpr Argument(std::string_view text) : text_(text.data()), kind_(static_cast<u32>(text.size())) {}
  constexpr Argument(const char* text) : Argument(std::string_view(text)) {}

 private:
  friend class TextWriter;
  friend class Error;
  friend Argument errnoName(int code);
  static constexpr u32 kUnsigned = ~0U;
  static constexpr u32 kSigned = ~1U;
  static constexpr u32 kErrno = ~2U;

  bool isString() const { return kind_ < kErrno; }

  union {
    u64 number_ = 0;
    const char* text_;
  };
  u32 kind_ = kUnsigned;  // anything else is a string's length
};

// Prints as "EINVAL" for EINVAL, and as "errno" for one that has no name.
Argument errnoName(int code);

void placeholdersAndArgumentsDiffer();  // never defined: naming it fails the build

// A literal with exactly N placeholders.
template <size_t N>
struct Format {
  consteval Format(const char* literal) : text(literal) {
    size_t placeholders = 0;
    for (; *literal != '\0'; ++literal) placeholders += *literal == '{' ? 1 : 0;
    if (placeholders != N) placeholdersAndArgumentsDiffer();
  }
  const char* text;
};

// Appends to storage that it does not own, and keeps it terminated. What does not fit is only counted.
class TextWriter : Pinned {
 public:
  explicit TextWriter(std::span<char> storage) : storage_(storage) { clear(); }

  template <class... Args>
  void print(Format<sizeof...(Args)> format, const Args&... args) {
    const std::array<Argument, sizeof...(Args)> arguments{Argument(args)...};
    printList(format.text, arguments);
  }
  void printList(const char* format, std::span<const Argument> arguments);
  // For text that is already fit to print.
  void append(std::string_view text);
  void clear();

  std::string_view view() const;
  const char* c_str() const { return storage_.data(); }
  size_t wanted() const { return wanted_; }

 private:
  void printArgument(const Argument& argument, char style);
  void printNumber(u64 value, int base);
  void printErrno(int code);
  void printTime(u64 nanoseconds);
  void printEscaped(std::string_view text);

  std::span<char> storage_;
  size_t wanted_ = 0;
};

template <size_t N>
struct TextStorage {
  std::array<char, N> characters;
};

template <size_t N>
class FixedText : TextStorage<N>, public TextWriter {
 public:
  FixedText() : TextWriter(this->characters) {}
};

inline std::string_view asText(ConstBytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace krping
