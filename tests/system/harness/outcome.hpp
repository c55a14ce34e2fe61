// How a run ended, and matchers for it that print the whole report when they fail.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <string>

namespace krping::test {

struct Outcome {
  int error;  // The write's errno; 0 on success; minus the signal if the writer was killed.
  std::string report;

  // The value of a report's key; empty if it has none.
  std::string operator[](const std::string& key) const;
  // The same, as an integer that must be there.
  uint64_t number(const std::string& key) const;
};

void PrintTo(const Outcome& outcome, std::ostream* out);

testing::Matcher<const Outcome&> Passed();
testing::Matcher<const Outcome&> Stopped();
// The errno, the result that goes with it, and a reason that contains the word.
testing::Matcher<const Outcome&> Failed(int error, const std::string& word = "");
testing::Matcher<const Outcome&> Reports(const std::string& key, const std::string& value);

}  // namespace krping::test
