// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A set of an enum's first N values, which a constant may hold. std::bitset cannot be one before g++ 13.
#pragma once

#include <array>
#include <initializer_list>

#include "krping/base/types.hpp"

namespace krping {

template <class Enum, size_t N>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> members) {
    for (const Enum member : members) add(member);
  }

  constexpr bool has(Enum member) const { return (words_[wordOf(member)] & bitOf(member)) != 0; }
  constexpr bool empty() const { return *this == EnumSet(); }
  constexpr void add(Enum member) { words_[wordOf(member)] |= bitOf(member); }
  constexpr void remove(Enum member) { words_[wordOf(member)] &= ~bitOf(member); }

  constexpr bool operator==(const EnumSet&) const = default;
  constexpr EnumSet operator|(EnumSet other) const {
    for (size_t word = 0; word < kWords; ++word) other.words_[word] |= words_[word];
    return other;
  }
  constexpr EnumSet operator-(EnumSet other) const {
    for (size_t word = 0; word < kWords; ++word) other.words_[word] = words_[word] & ~other.words_[word];
    return other;
  }
  constexpr EnumSet operator&(EnumSet other) const { return *this - (*this - other); }

 private:
  static constexpr size_t kWords = (N + 63) / 64;
  static constexpr size_t wordOf(Enum member) { return static_cast<size_t>(member) / 64; }
  static constexpr u64 bitOf(Enum member) { return u64{1} << static_cast<size_t>(member) % 64; }

  std::array<u64, kWords> words_{};
};

}  // namespace krping
