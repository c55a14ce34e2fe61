// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/option.hpp"

#include <algorithm>
#include <numeric>

namespace krping {
namespace {

constexpr Config kFresh;
constexpr size_t kLongestName = 32;

u8 editDistance(std::string_view typed, std::string_view name) {
  std::array<u8, kLongestName + 1> row{};
  typed = typed.substr(0, kLongestName);
  std::iota(row.begin(), row.end(), u8{0});
  for (const char letter : name) {
    u8 diagonal = row[0]++;
    for (size_t i = 1; i <= typed.size(); ++i) {
      const int replaced = diagonal + (folded(typed[i - 1]) == letter ? 0 : 1);
      diagonal = row[i];
      row[i] = static_cast<u8>(std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row[typed.size()];
}

template <class T>
u64 load(const u8* field) {
  T value;
  __builtin_memcpy(&value, field, sizeof value);
  return value;
}

template <class T>
void store(u8* field, u64 value) {
  const auto narrowed = static_cast<T>(value);
  __builtin_memcpy(field, &narrowed, sizeof narrowed);
}

}  // namespace

bool Option::inRange(u64 value) const {
  if (kind == Kind::keyword) return value < keywords->count;
  return value >= least && value <= most && (setting() != Setting::mtu || (value & (value - 1)) == 0);
}

u64 Option::get(const Config& config) const {
  const u8* bytes = &in<u8>(config);
  switch (field.size) {
    case sizeof(u8): return *bytes;
    case sizeof(u16): return load<u16>(bytes);
    case sizeof(u32): return load<u32>(bytes);
    default: return load<u64>(bytes);
  }
}

void Option::set(Config& config, u64 value) const {
  u8* bytes = &in<u8>(config);
  switch (field.size) {
    case sizeof(u8): return store<u8>(bytes, value);
    case sizeof(u16): return store<u16>(bytes, value);
    case sizeof(u32): return store<u32>(bytes, value);
    default: return store<u64>(bytes, value);
  }
}

void Option::reset(Config& config) const {
  std::copy_n(&in<u8>(kFresh), field.size, &in<u8>(config));
  config.forget(setting());
}

const Option* findOption(std::string_view typed) {
  for (const Option& option : options())
    if (sameWord(typed, option.name) || sameWord(typed, option.alias)) return &option;
  return nullptr;
}

const char* nearestName(std::string_view typed) {
  const char* nearest = "";
  u8 shortest = 0xff;
  for (const Option& option : options()) {
    for (const char* name : {option.name, option.alias}) {
      const u8 distance = editDistance(typed, name);
      if (*name == '\0' || distance >= shortest) continue;
      shortest = distance;
      nearest = name;
    }
  }
  return nearest;
}

const Option& optionFor(Setting setting) {
  for (const Option& option : options())
    if (option.setting() == setting) return option;
  return options()[0];
}

}  // namespace krping
