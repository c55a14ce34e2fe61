// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tool.hpp"

#include <filesystem>
#include <fstream>

namespace krping::test {
namespace {

struct Folder {
  ~Folder() { std::filesystem::remove_all(path); }
  std::string path = shell("mktemp -d | tr -d '\\n'");
};

std::string parsedBy(const std::string& parser, const std::string& query, const std::string& text) {
  std::string answer =
      shell(parser + " \"$(<" + scratchFile("query", query) + ")\" " + scratchFile("parsed", text));
  if (answer.ends_with('\n')) answer.pop_back();
  return answer;
}

MATCHER_P2(ExitsWith, status, words, "") {
  return arg.status == status && (arg.out.contains(words) || arg.err.contains(words));
}

}  // namespace

void PrintTo(const Ran& ran, std::ostream* out) {
  *out << "exit status " << ran.status << "\n" << ran.out << "standard error:\n" << ran.err;
}

std::string scratch(const std::string& name) {
  static const Folder folder;
  return folder.path + "/" + name;
}

std::string scratchFile(const std::string& name, const std::string& text) {
  std::ofstream(scratch(name)) << text;
  return scratch(name);
}

Ran runShell(const std::string& line) {
  Process process("exec 2>" + scratch("stderr") + "; " + line);
  return {process.wait(), process.output(), readFile(scratch("stderr"))};
}

Ran onTerminal(const std::string& line) {
  return runShell(
      "mkdir -p /dev/pts; mountpoint -q /dev/pts || mount -t devpts pts /dev/pts; "
      "TERM=xterm script -qec '" +
      line + "' /dev/null");
}

std::string jq(const std::string& json, const std::string& filter) {
  return parsedBy("jq -erc", filter, json);
}

std::string xpath(const std::string& xml, const std::string& expression) {
  return parsedBy("xmllint --nonet --xpath", expression, xml);
}

void validateJunit(const std::string& xml) {
  parsedBy("xmllint --noout --schema", "tests/tool/junit.xsd", xml);
}

std::string kunitTotals(const std::string& ktap, const std::string& kernel) {
  return runShell(
             fmt::format(R"sh(python3 -B "$(tools/guest/source {})/tools/testing/kunit/kunit.py" parse {} |
                                   grep -o 'Ran [0-9][a-z0-9:, ]*' | tr -d '\n')sh",
                         kernel, scratchFile("parsed.ktap", ktap)))
      .out;
}

testing::Matcher<const Ran&> Exits(int status, const std::string& words) { return ExitsWith(status, words); }

}  // namespace krping::test
