#include "outcome.hpp"

#include <cstring>
#include <sstream>

namespace krping::test {
namespace {

std::string errorName(int error) {
  return error > 0 && strerrorname_np(error) ? strerrorname_np(error) : std::to_string(error);
}

MATCHER_P(HasError, error, "has errno " + errorName(error)) { return arg.error == error; }
MATCHER_P2(HasValue, key, value, "reports " + key + "=" + value) { return arg[key] == value; }
MATCHER_P(HasReason, word, "gives a reason with \"" + word + "\"") {
  return !arg["reason"].empty() && arg["reason"].contains(word);
}

}  // namespace

std::string Outcome::operator[](const std::string& key) const {
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with(key + "=")) return line.substr(key.size() + 1);
  return "";
}

uint64_t Outcome::number(const std::string& key) const {
  const std::string value = (*this)[key];
  if (value.empty()) throw std::runtime_error("no " + key + " in this report:\n" + report);
  return std::stoull(value);
}

void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << "errno " << errorName(outcome.error) << "\n" << outcome.report;
}

testing::Matcher<const Outcome&> Reports(const std::string& key, const std::string& value) {
  return HasValue(key, value);
}

testing::Matcher<const Outcome&> Passed() { return testing::AllOf(HasError(0), Reports("result", "pass")); }

testing::Matcher<const Outcome&> Stopped() {
  return testing::AllOf(HasError(EINTR), Reports("result", "stopped"));
}

testing::Matcher<const Outcome&> Failed(int error, const std::string& word) {
  return testing::AllOf(HasError(error), Reports("result", error == EOPNOTSUPP ? "skip" : "fail"),
                        HasReason(word));
}

}  // namespace krping::test
