// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/expect/expectations.hpp"

#include <algorithm>

#include "krping/base/glob.hpp"

namespace krping::expect {
namespace {

constexpr size_t kUsualRows = 32;
constexpr size_t kWhySize = 200;

bool excuses(const Row& row) { return row.action == Action::xfail || row.action == Action::flaky; }

}  // namespace

Status Expectations::load(std::string_view usersRows, const Platform& platform) {
  count_ = 0;
  Status added;
  for (const std::string_view text : {usersRows, builtInRows()})
    TRY(forEachRow(text, [&](const Row& row) {
      if (added && row.appliesTo(platform)) added = add(row);
    }));
  return added;
}

Status Expectations::add(const Row& row) {
  if (count_ == rows_.size()) {
    Array<Row> larger;
    TRY(larger.allocate(std::max(2 * count_, kUsualRows)));
    std::ranges::copy(rows_, larger.begin());
    rows_.swap(larger);
  }
  rows_[count_++] = row;
  return {};
}

const Row* Expectations::find(std::string_view name, Filter fits) const {
  for (const Row& row : rows_.span().first(count_)) {
    const bool cancels = row.action == Action::pass;
    if ((cancels || fits(row)) && matchesAny(row.cases, name)) return cancels ? nullptr : &row;
  }
  return nullptr;
}

const Row* Expectations::skip(std::string_view name) const {
  return find(name, [](const Row& row) { return row.action == Action::skip; });
}

bool Expectations::warnsOf(std::string_view name) const {
  return find(name, [](const Row& row) {
           return row.action != Action::suspect && !row.cases.starts_with('*');
         }) != nullptr;
}

const Row* findAtAnyEnd(std::span<const Expectations> ends, std::string_view name,
                        Expectations::Filter fits) {
  for (const Expectations& end : ends)
    if (const Row* row = end.find(name, fits)) return row;
  return nullptr;
}

Ruling Ruling::onPass(std::span<const Expectations> ends, std::string_view name, bool strict) {
  if (const Row* certain =
          findAtAnyEnd(ends, name, [](const Row& row) { return row.action == Action::xfail; }))
    return {strict ? strictXpass : xpass, certain};
  const Row* race = findAtAnyEnd(ends, name, [](const Row& row) { return excuses(row); });
  return {race != nullptr ? xpass : pass, race};
}

Ruling Ruling::onFailure(std::span<const Expectations> ends, std::string_view name, Symptom symptom) {
  const auto excusing = [&](const Row& row) { return excuses(row) && row.covers(symptom); };
  const auto suspecting = [&](const Row& row) {
    return row.action == Action::suspect && row.covers(symptom);
  };
  const Row* excuse = findAtAnyEnd(ends, name, excusing);
  return excuse != nullptr ? Ruling{xfail, excuse} : Ruling{fail, findAtAnyEnd(ends, name, suspecting)};
}

void Ruling::print(TextWriter& out) const {
  constexpr std::array kOpenings{"", "XPASS no longer true of this driver: ",
                                 "XPASS: it passed, though it is expected to fail: ", "XFAIL ",
                                 "; the driver's source suggests this fault: "};
  if (row == nullptr) return;
  FixedText<kWhySize> why;
  why.print("{}", row->reason);
  const bool isRace = row->action == Action::flaky;
  out.print("{}{}", isRace && kind == xpass ? "XPASS this time: " : kOpenings[kind], why.view());
  if (isRace) out.print(" {}", kRaceMark);
}

}  // namespace krping::expect
