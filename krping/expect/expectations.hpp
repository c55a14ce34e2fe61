// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What is expected of one driver on one kernel: the user's rows for it, and then the built-in ones.
#pragma once

#include "krping/base/owned.hpp"
#include "krping/expect/row.hpp"

namespace krping::expect {

// The files of expectations/, one after the other.
std::string_view builtInRows();

// Each of the lookups gives the first row that fits, unless a `pass` for that case comes before it.
class Expectations {
 public:
  using Filter = FunctionRef<bool(const Row&)>;

  // The text must outlive this.
  Status load(std::string_view usersRows, const Platform& platform);

  const Row* find(std::string_view name, Filter fits) const;
  const Row* skip(std::string_view name) const;
  // Whether other tests should keep off what this case tries. A glob that starts with * is too vague.
  bool warnsOf(std::string_view name) const;

 private:
  Status add(const Row& row);

  Array<Row> rows_;
  size_t count_ = 0;
};

const Row* findAtAnyEnd(std::span<const Expectations> ends, std::string_view name, Expectations::Filter fits);

// It tells `krping compare` that a fault shows only in some runs.
inline constexpr const char* kRaceMark = "(a race)";

// What the rows make of a case's outcome. A row counts if it applies to any of the ends.
struct Ruling {
  enum Kind : u8 { pass, xpass, strictXpass, xfail, fail };
  using Text = FixedText<280>;

  static Ruling onPass(std::span<const Expectations> ends, std::string_view name, bool strict);
  static Ruling onFailure(std::span<const Expectations> ends, std::string_view name, Symptom symptom);
  // Nothing without a row. For a `fail` it is a suspicion, to go behind the reason.
  void print(TextWriter& out) const;

  Kind kind;
  const Row* row;
};

}  // namespace krping::expect
