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
  // The text must outlive this.
  Status load(std::string_view usersRows, const Platform& platform);

  const Row* skip(std::string_view name) const;
  // For a case that has failed.
  const Row* excuse(std::string_view name, Symptom symptom) const;
  const Row* suspicion(std::string_view name, Symptom symptom) const;
  // For a case that has passed, or has not run: an excuse for any symptom. A certain one comes first.
  const Row* forecast(std::string_view name) const;
  // Whether other tests should keep off what this case tries. A glob that starts with * is too vague for
  // that.
  bool warnsOf(std::string_view name) const;

 private:
  const Row* find(std::string_view name, FunctionRef<bool(const Row&)> fits) const;

  Array<Row> rows_;
};

// What a reason gains from a suspicion.
void printSuspicion(const Row& row, TextWriter& out);

}  // namespace krping::expect
