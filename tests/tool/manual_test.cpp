// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The manual's lists of cases and of the stock drivers' faults, against the program and its rows.
#include <fmt/core.h>

#include <cstring>
#include <set>
#include <sstream>

#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

// Each is a kernel and a case: "6.12 rnr.fenced".
using KnownFaults = std::set<std::string>;

std::vector<std::string> fieldsOf(const std::string& text, char separator) {
  std::istringstream in(text);
  std::vector<std::string> fields;
  for (std::string field; std::getline(in, field, separator);) fields.push_back(field);
  return fields;
}

// For the ranges of a row: "*", "6.1", "6.1-6.12", "-6.1" and "6.12-".
bool rangeHas(const std::string& range, const std::string& kernel) {
  const std::string first = range.substr(0, range.find('-')), last = range.substr(range.find('-') + 1);
  return range == "*" || (strverscmp(first.c_str(), kernel.c_str()) <= 0 &&
                          (last.empty() || strverscmp(kernel.c_str(), last.c_str()) <= 0));
}

std::vector<std::string> casesChosenBy(const std::string& flags) {
  return fieldsOf(shell("krping conform --list " + flags), '\n');
}

KnownFaults faultsInRows(const std::string& driver) {
  KnownFaults faults;
  for (const std::string& row : fieldsOf(readFile("expectations/" + driver), '\n')) {
    std::string name, range, cases;
    std::istringstream(row) >> name >> range >> cases;
    if (!name.starts_with(driver) || cases.contains('/')) continue;  // no line of conform shows those
    for (const std::string& one :
         cases.starts_with("quirk.") ? std::vector{cases} : casesChosenBy("--only '" + cases + "'"))
      for (const char* kernel : {"6.1", "6.12"})
        if (rangeHas(range, kernel)) faults.insert(fmt::format("{} {}", kernel, one));
  }
  return faults;
}

KnownFaults faultsInManual(const std::string& driver) {
  const std::string conform = "krping conform ADDR ";
  const std::string table =
      fmt::format("sed -n '/^### {}$/,/^#/{{/^| 6/p}}' Documentation/drivers.md", driver);
  KnownFaults faults;
  for (const std::string& line : fieldsOf(shell(table), '\n')) {
    std::vector<std::string> cases;
    for (const std::string& code : fieldsOf(line, '`')) {
      if (code.starts_with(conform)) cases = casesChosenBy(code.substr(conform.size()));
      if (code.starts_with("quirk.")) cases.push_back(code);
    }
    for (const std::string& kernel : fieldsOf(fieldsOf(line, '|').at(1), ','))
      for (const std::string& one : cases)
        faults.insert(fmt::format("{} {}", fieldsOf(kernel, ' ').at(1), one));
  }
  return faults;
}

TEST(Manual, ItsLinesShowExactlyTheFaultsThatTheStockRowsExcuse) {
  for (const char* driver : {"rxe", "siw"}) {
    const KnownFaults excused = faultsInRows(driver);
    EXPECT_THAT(excused, testing::Not(testing::IsEmpty())) << driver;
    EXPECT_THAT(faultsInManual(driver), testing::ContainerEq(excused)) << driver;
  }
}

TEST(Manual, HasEachCaseUnderItsFamily) {
  const std::string manual = readFile("Documentation/cases.md");
  const std::vector<std::string> names = casesChosenBy("--skip windows");
  ASSERT_THAT(names, testing::Not(testing::IsEmpty()));
  for (const std::string& name : names) {
    const size_t dot = name.find('.');
    std::string section =
        manual.substr(std::min(manual.find("## " + name.substr(0, dot) + "\n"), manual.size()));
    section = section.substr(0, section.find("\n#"));
    const std::string withUse = name.substr(dot + 1), withoutUse = withUse.substr(0, withUse.rfind('.'));
    EXPECT_TRUE(section.contains("`" + withUse + "`") || section.contains("`" + withoutUse + "`")) << name;
  }
}

}  // namespace
}  // namespace krping::test
