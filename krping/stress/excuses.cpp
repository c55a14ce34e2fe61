// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/excuses.hpp"

namespace krping::stress {
namespace {

constexpr size_t kLongestWhy = 200;

}  // namespace

void Excuses::name(const Step* culprit) {
  name_.clear();
  culprit != nullptr ? printName(*culprit, name_) : name_.append(aside != nullptr ? aside : "stress.other");
}

expect::Ruling Excuses::ruleOn(const Error& error) const {
  expect::Ruling ruling{};
  for (const Device* end : devices_)
    if (const auto own = expect::Ruling::onFailure({&end->expectations(), 1}, name_.view(), error.symptom());
        ruling.row == nullptr || own.kind == expect::Ruling::xfail)
      ruling = own;
  return ruling;
}

bool Excuses::cover(const Step* culprit, const Error& error) {
  if (error.verdict() != Verdict::fail) return false;
  name(culprit);
  const auto [verdict, row] = ruleOn(error);
  if (verdict != expect::Ruling::xfail) return false;
  run_.report().note("expected_failures", ++count_);

  const auto same = [&](const auto& kind) {
    return kind.first.view() == name_.view() && kind.second == error.symptom();
  };
  if (kinds_ == kMostListed || std::ranges::any_of(std::span(listed_).first(kinds_), same)) return true;
  listed_[kinds_].first.append(name_.view());
  listed_[kinds_++].second = error.symptom();
  text_.clear();
  text_.print("expected_failure_{}={} [{}] {}", kinds_, name_.view(), nameOf(error.symptom()),
              row->reason.substr(0, kLongestWhy));
  // The verdict matters more.
  if (run_.report().append(text_.view())) std::ignore = run_.report().append("\n");
  return true;
}

void Excuses::blame(const Step* culprit, const Error& error, u32 events) {
  name(culprit);
  text_.clear();
  text_.print("failed_case={}\n", name_.view());
  std::ignore = run_.report().append(text_.view());

  text_.clear();
  error.describe(text_);
  appendEvents(events, text_);
  const auto ruling = ruleOn(error);
  if (ruling.kind == expect::Ruling::fail) ruling.print(text_);
  run_.report().conclude(showing(error.symptom(), fail(error.code(), "{}", text_.view())));
}

}  // namespace krping::stress
