// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The manual's examples. Each block that is fenced as "bash" is run, and every line of it must succeed.
#include <sstream>

#include "harness/system_test.hpp"
#include "harness/tool.hpp"

namespace krping::test {
namespace {

struct Example {
  std::string place;
  std::string script;
};

// The guest is both hosts, so the first one's server goes to the background.
std::string onOneHost(const std::string& line) {
  if (!line.ends_with("# on one host")) return line;
  return line.substr(0, line.rfind('#')) + "& until grep -q listen /proc/krping; do kill -0 $!; done";
}

std::vector<Example> examples() {
  std::vector<Example> found;
  std::istringstream pages(shell("echo README.md Documentation/*.md"));
  for (std::string page; pages >> page;) {
    std::istringstream lines(readFile(page));
    bool inside = false;
    int number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
      if (line == "```bash") found.push_back({fmt::format("{}:{}", page, number)});
      if (line.starts_with("```"))
        inside = line == "```bash";
      else if (inside)
        found.back().script += onOneHost(line) + "\n";
    }
  }
  return found;
}

using Manual = SystemTest;

TEST_F(Manual, ExamplesWork) {
  constexpr const char* kStopServers = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n";
  const std::vector<Example> all = examples();
  EXPECT_GE(all.size(), 15);
  for (const auto& [place, script] : all) {
    const std::string file = scratchFile("example", kStopServers + script);
    EXPECT_THAT(runShell(fmt::format("cd {} && bash -exo pipefail {}", scratch(""), file)), Exits(0))
        << place;
  }
}

}  // namespace
}  // namespace krping::test
