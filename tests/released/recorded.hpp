// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The files that the release wrote: see README.md here.
#pragma once

#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace krping::test::released {

inline const std::string kRecorded = "tests/released/recorded/";

// A line, whose first words are taken one by one.
class Record {
 public:
  explicit Record(const std::string& line) : rest_(line) {}

  std::string word() {
    std::string word;
    rest_ >> word >> std::ws;
    return word;
  }
  std::string rest() {
    std::string rest;
    std::getline(rest_, rest);
    return rest;
  }

 private:
  std::istringstream rest_;
};

// The lines that begin with `start`, less that. A test must not pass because there are none.
inline std::vector<std::string> linesOf(const std::string& file, const std::string& start = "") {
  std::vector<std::string> lines;
  std::ifstream in(kRecorded + file);
  for (std::string line; std::getline(in, line);)
    if (line.starts_with(start)) lines.push_back(line.substr(start.size()));
  if (lines.empty()) throw std::runtime_error(kRecorded + file + " has no line that begins '" + start + "'");
  return lines;
}

}  // namespace krping::test::released
