// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a row of the option table says. Parsing, printing, the wire, configfs, the tool's flags and the manual
// all come from the rows, so a new option is a Setting, a field of Config and a row in option_table.cpp.
// It has an effect on the workloads whose descriptors name it.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>

#include "krping/command/config.hpp"

namespace krping {

enum class Kind : u8 {
  flag,
  choice,        // a flag that gives its field one fixed value, as `server` and `poll` do
  numberedTest,  // `fr`: it chooses a test, and its value says which variant
  number,
  bytes,
  time,
  keyword,
  node,  // a number, or one of two words
  // Those from here on hold no number.
  address,
  text,  // a list, which + joins
  name,
  cpus,
};

// Whose value a server runs with.
enum class Sharing : u8 {
  own,       // each end's own
  told,      // each end's own, but the server is told the client's
  client,    // the client's
  dictated,  // the client's; a server that was given another refuses
  bounded,   // the client's, up to the server's
  offered,   // the client's, unless the server was given its own
  either,    // a flag that is on at both ends if either asks for it
};

// The words for a field's values, from 0 up.
struct Keywords {
  struct Word {
    const char* name;
    const char* synonym = "";
  };

  consteval Keywords(std::initializer_list<Word> all) {
    size_t length = 0;
    for (const Word& word : all) {
      if (count != 0) listed[length++] = '|';
      for (const char* letter = word.name; *letter != '\0'; ++letter) listed[length++] = *letter;
      words[count++] = word;
    }
    listed[length] = '\0';
  }

  std::array<Word, 8> words{};
  size_t count = 0;
  std::array<char, 64> listed{};  // "write|read|send"
};

struct Field {
  Setting setting;
  u16 offset;
  u16 size;
};
#define KRPING_FIELD(name) .field = {Setting::name, offsetof(Config, name), sizeof(Config::name)}

struct Option {
  const char* name;
  const char* alias = "";
  Kind kind = Kind::flag;
  Field field;
  u8 choice = 0;  // what a choice stores, or the number of a numbered test
  u64 least = 0;  // for an address: its only family, if any
  u64 most = 1;
  const Keywords* keywords = nullptr;
  Roles roles{Role::both, Role::server, Role::client};  // where it has an effect
  Sharing sharing = Sharing::own;
  u8 tag = 0;  // on the wire, and so for ever; the test's is kTestTag
  const char* help;

  Setting setting() const { return field.setting; }
  bool choosesTest() const { return kind == Kind::numberedTest || setting() == Setting::test; }
  bool holdsNumber() const { return kind < Kind::address; }
  bool inRange(u64 value) const;

  // The field, for every option that holdsNumber().
  u64 get(const Config& config) const;
  void set(Config& config, u64 value) const;
  // The field, for the others.
  template <class T>
  T& in(Config& config) const {
    return *reinterpret_cast<T*>(reinterpret_cast<u8*>(&config) + field.offset);
  }
  template <class T>
  const T& in(const Config& config) const {
    return *reinterpret_cast<const T*>(reinterpret_cast<const u8*>(&config) + field.offset);
  }
  // Back to what a fresh Config holds, and not given.
  void reset(Config& config) const;
};

inline constexpr u8 kTestTag = 1;
inline constexpr u8 kVariantTag = 2;

// The table's rows, with the workloads' keywords among them.
class Options {
 public:
  struct Iterator {
    size_t index;
    const Option& operator*() const { return Options()[index]; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  size_t size() const;
  const Option& operator[](size_t index) const;
  Iterator begin() const { return {0}; }
  Iterator end() const { return {size()}; }
};

inline Options options() { return {}; }

// By name or alias; null if there is none.
const Option* findOption(std::string_view typed);
const char* nearestName(std::string_view typed);
// The first row for a setting is the one that names it.
const Option& optionFor(Setting setting);

}  // namespace krping
