// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The release's saved results, flags and names, against this program.
#include <fmt/core.h>

#include <map>

#include "tests/released/recorded.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test::released {
namespace {

using testing::HasSubstr;

class ReleasedResults : public testing::TestWithParam<const char*> {
 protected:
  const std::string path = fmt::format("{}{}.json", kRecorded, GetParam());
  const std::string json = readFile(path);
};

TEST_P(ReleasedResults, ThePageHasEveryCaseAndBothMachines) {
  const Ran page = tool("report " + path);
  ASSERT_THAT(page, Exits(0));
  const auto column = [&](int table, const std::string& cell) {
    return xpath(page.out, fmt::format("//details/table[{}]/tr/{}/text()", table, cell));
  };
  EXPECT_EQ(column(2, "td[2]"), jq(json, R"(.cases[] | .group + "/" + .name)"));
  EXPECT_EQ(column(2, "td[1]/span"),
            jq(json, R"(.cases[] | if .reason // "" | test("^X(FAIL|PASS) ") then .reason[:5] | ascii_downcase
                                   else .result end)"));
  const std::string facts =
      "| .host, .addr, .kernel, .device, .driver, .driver_version, .firmware, .link_layer, .rate, .mtu "
      "| select((. // \"\") != \"\")";
  EXPECT_EQ(column(1, "td[1]"), jq(json, ".client" + facts));
  EXPECT_EQ(column(1, "td[2]"), jq(json, ".server" + facts));

  const std::string text = xpath(page.out, "string(/)");
  std::istringstream words(jq(json, ".time, (.cases[] | .reason, .command, .hint, .reproduce | strings)"));
  for (std::string said; std::getline(words, said);) EXPECT_TRUE(text.contains(said)) << said;
  EXPECT_EQ(text.contains("Latency distribution"), json.contains("\"histogram\""));
}

// Against the same results with every figure at one sample, `compare` has to count each figure as not judged.
TEST_P(ReleasedResults, CompareFindsEveryCaseAndFigure) {
  const std::string single =
      scratchFile("single.json", jq(json, "(.cases[] | select(.figures).figures[]) |= .[:1]"));
  const std::string figures = jq(json, "[.cases[] | select(.result == \"pass\" and .headline)] | length");
  EXPECT_THAT(
      tool(fmt::format("compare {} {}", path, single)),
      Exits(0, fmt::format("no regression ({} cases and 0 figures compared{})", jq(json, ".cases | length"),
                           figures == "0" ? "" : "; " + figures + " figures not judged")));
}

INSTANTIATE_TEST_SUITE_P(, ReleasedResults, testing::Values("run", "sweep", "check", "conform", "failure"),
                         [](const auto& info) { return info.param; });

TEST(ReleasedFigures, KeepTheirValuesWhetherSavedOrPrinted) {
  for (const char* file : {"run.json", "printed.json"}) {
    const std::string page = tool("report " + kRecorded + file).out;
    const double shown = std::stod(xpath(page, "string(//details/table[2]/tr/td[3])"));
    // The page has three digits, in a unit of its choice.
    double recorded = std::stod(jq(readFile(kRecorded + "printed.json"), ".lat_p50_ns"));
    while (recorded >= 999.5) recorded /= 1000;
    EXPECT_NEAR(shown, recorded, recorded / 100) << file;
    EXPECT_THAT(page, HasSubstr("Latency distribution")) << file;
  }
}

// Nothing runs: the program gets as far as the unknown flag at the end, and must complain of no other.
TEST(ReleasedFlags, EachSubcommandTakesThemAll) {
  std::map<std::string, std::string> calls;
  for (const std::string& line : linesOf("flags")) {
    // A subcommand's flags share one call, but for those that exclude each other.
    const bool alone = line.contains("--format") || line.contains("--depths") || line.contains("--qp-counts");
    const size_t start = alone ? line.size() : std::min(line.find('-'), line.size());
    calls[line.substr(0, start)] += " " + line.substr(start);
  }
  for (const auto& [subcommand, flags] : calls)
    EXPECT_THAT(runShell(fmt::format("cd {} && krping {}{} --last", scratch(""), subcommand, flags)),
                Exits(2, "argument was not expected: --last;"))
        << subcommand << flags;
}

TEST(ReleasedNames, EachCaseAndEachStepOfCheckIsListed) {
  for (const std::string where : {"module", "user"}) {
    const std::string listed = "\n" + tool(where == "user" ? "check --list --user" : "check --list").out;
    for (const std::string& name : linesOf("names", where + " "))
      EXPECT_TRUE(listed.contains("\n" + name + "\n")) << where << ": " << name;
  }
}

}  // namespace
}  // namespace krping::test::released
