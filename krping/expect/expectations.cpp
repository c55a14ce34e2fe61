// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/expect/expectations.hpp"

#include "krping/base/glob.hpp"

namespace krping::expect {
namespace {

bool excuses(const Row& row) { return row.action == Action::xfail || row.action == Action::flaky; }

}  // namespace

Status Expectations::load(std::string_view usersRows, const Platform& platform) {
  const auto forEachApplying = [&](FunctionRef<void(const Row&)> visit) -> Status {
    for (const std::string_view text : {usersRows, builtInRows()})
      TRY(forEachRow(text, [&](const Row& row) {
        if (row.appliesTo(platform)) visit(row);
      }));
    return {};
  };
  size_t count = 0;
  TRY(forEachApplying([&](const Row&) { ++count; }));
  TRY(rows_.allocate(count));
  Row* next = rows_.begin();
  return forEachApplying([&](const Row& row) { *next++ = row; });
}

const Row* Expectations::find(std::string_view name, FunctionRef<bool(const Row&)> fits) const {
  for (const Row& row : rows_) {
    const bool cancels = row.action == Action::pass;
    if ((cancels || fits(row)) && matchesAny(row.cases, name)) return cancels ? nullptr : &row;
  }
  return nullptr;
}

const Row* Expectations::skip(std::string_view name) const {
  return find(name, [](const Row& row) { return row.action == Action::skip; });
}

const Row* Expectations::excuse(std::string_view name, Symptom symptom) const {
  return find(name, [&](const Row& row) { return excuses(row) && row.covers(symptom); });
}

const Row* Expectations::suspicion(std::string_view name, Symptom symptom) const {
  return find(name, [&](const Row& row) { return row.action == Action::suspect && row.covers(symptom); });
}

const Row* Expectations::forecast(std::string_view name) const {
  const Row* certain = find(name, [](const Row& row) { return row.action == Action::xfail; });
  return certain != nullptr ? certain : find(name, [](const Row& row) { return excuses(row); });
}

bool Expectations::warnsOf(std::string_view name) const {
  return find(name, [](const Row& row) {
           return row.action != Action::suspect && !row.cases.starts_with('*');
         }) != nullptr;
}

void printSuspicion(const Row& row, TextWriter& out) {
  out.print("; the driver's source suggests this fault: {}", row.reason);
}

}  // namespace krping::expect
