// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every subcommand that runs a test, in each of its forms of output, on a driver that is sound and on ones
// that are not.
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

// Flags, and whether what they print says that it passed. A parser throws on what is malformed.
struct Form {
  const char* flags;
  bool (*passed)(const std::string& output);
  bool failingOnly = false;
};

bool textPassed(const std::string& text) {
  const bool passed =
      testing::Value(text, testing::ContainsRegex("(: pass( ---| \\()|^result=pass|\nresult=pass)"));
  EXPECT_NE(passed, testing::Value(text, testing::ContainsRegex("(: |=|--- )fail"))) << text;
  return passed;
}
bool tablePassed(const std::string& text) {
  return testing::Value(text, testing::ContainsRegex("spread\n +64 +[0-9]+ "));
}
bool jsonPassed(const std::string& json) { return jq(json, "[., inputs | .result]") == R"(["pass"])"; }
bool junitPassed(const std::string& xml) {
  validateJunit(xml);
  return xpath(xml, "/testsuites/@failures + count(//failure)") == "0";
}
bool csvPassed(const std::string& csv) {
  return shell("python3 -c 'import csv, sys; row, = csv.DictReader(sys.stdin); print(row[\"result\"])' <" +
               scratchFile("parsed.csv", csv)) == "pass\n";
}
// kunit.py takes a known fault for a pass, and leaves out a count of 0.
std::string asKunitCounts(uint64_t passed, uint64_t failed, uint64_t skipped) {
  const auto count = [](const char* name, uint64_t cases) {
    return cases != 0 ? fmt::format(", {}: {}", name, cases) : "";
  };
  return fmt::format(
      "Ran {} tests:{}", passed + failed + skipped,
      (count("passed", passed) + count("failed", failed) + count("skipped", skipped)).substr(1));
}
bool ktapPassed(const std::string& ktap) {
  const auto total = [&](const std::string& name) {
    return std::stoul(ktap.substr(ktap.rfind(" " + name + ":") + name.size() + 2));
  };
  EXPECT_EQ(kunitTotals(ktap, "6.12"),
            asKunitCounts(total("pass") + total("xfail") + total("xpass"), total("fail"), total("skip")));
  if (total("fail") != 0) return false;
  EXPECT_THAT(
      ktap, testing::ContainsRegex("found [^\n]*\n    ok [0-9]+ [^ ]+ # XFAIL .*\n# Totals: .* xfail:[1-9]"));
  return true;
}

using Ktap = SystemTest;

TEST_F(Ktap, OfTheModulesReportHasItsTotalsForKunit) {
  guest::plant("full_receive_queue_drops");
  const Outcome outcome = run("conform,only=errors+windows.type1.*,addr=" + guest::addr());
  guest::plant("none");
  for (const char* key : {"passed", "failed", "skipped", "expected_failures"})
    EXPECT_GT(outcome.number(key), 0) << key;
  EXPECT_EQ(kunitTotals(outcome.report, "6.12"),
            asKunitCounts(outcome.number("passed") + outcome.number("expected_failures"),
                          outcome.number("failed"), outcome.number("skipped")));
}

const std::vector<Form> kOfTests = {{"--interval 10ms --save $saved", textPassed},
                                    {"--json --interval 10ms --save $saved", jsonPassed}};
const std::vector<Form> kOfRping = {{"", textPassed}, {"--json", jsonPassed}};
const std::vector<Form> kOfServer = {{"--interval 10ms", textPassed}, {"--json --interval 10ms", jsonPassed}};
const std::vector<Form> kOfSweep = {{"--format text --save $saved", tablePassed},
                                    {"--format csv", csvPassed},
                                    {"--format json --save $saved", jsonPassed}};
// A check that passes is long. Mutant.*, Check.* and TwoHosts.* each read one in another of these forms.
const std::vector<Form> kOfCheck = {{"--format text --save $saved", textPassed, true},
                                    {"--format ktap", ktapPassed},
                                    {"--format junit", junitPassed, true},
                                    {"--format json --save $saved", jsonPassed, true}};

struct Subcommand {
  const char* name;
  std::string line;  // a persistent server listens at $there
  const std::vector<Form>& forms;
  bool movesRdmaData = false;
};

void PrintTo(const Subcommand& subcommand, std::ostream* out) { *out << subcommand.line; }

const Subcommand kSubcommands[] = {
    {"ping", "krping ping $there -c 2 --validate --verbose", kOfTests, true},
    {"user", "krping ping $there -c 2 --user", kOfTests},
    {"rtt", "krping rtt $there -c 2", kOfTests},
    {"wlat", "krping wlat $there -c 9", kOfTests},
    {"rlat", "krping rlat $there -c 9", kOfTests},
    {"slat", "krping slat $there -c 9", kOfTests},
    {"bw", "krping bw $there -c 9 --repeat 2", kOfTests},
    {"fr", "krping fr $there --fr 1", kOfTests},
    {"io", "krping io $there -c 9 --txdepth 4", kOfTests},
    {"churn", "krping churn $there -c 2", kOfTests},
    {"conform", "krping conform $KRPING_ADDR --only data.short.write", kOfTests, true},
    {"stress", "krping stress $KRPING_ADDR -c 200 --size 4k --seed 1", kOfTests, true},
    {"run", "krping run client,addr=$KRPING_ADDR,port=$port,count=2", kOfTests},
    {"rping", "krping -c -a $KRPING_ADDR -p $port -C 2", kOfRping},
    {"server", "echo client,addr=$KRPING_ADDR,count=2,wait=5m >/proc/krping & krping server", kOfServer},
    {"sweep", "krping sweep bw $there --sizes 64 -c 9 --repeat 1", kOfSweep},
    {"check", "krping check $KRPING_ADDR --repeat 1", kOfCheck},
};

class Output : public SystemTest, public testing::WithParamInterface<Subcommand> {
 protected:
  ~Output() override { guest::plant("none"); }

  void expectInEachForm(const std::string& bug, const std::string& words) {
    guest::plant(bug);
    const bool sound = bug == "none";
    for (const Form& form : GetParam().forms) {
      if (sound && form.failingOnly) continue;
      SCOPED_TRACE(bug + " " + form.flags);
      const std::string saved = scratch(fmt::format("{}-{}.json", GetParam().name, bug));
      const Ran ran = runShell(fmt::format("port={0} there=\"$KRPING_ADDR -p {0}\" saved={1}; {2} {3}", port,
                                           saved, GetParam().line, form.flags));
      EXPECT_THAT(ran, Exits(sound ? 0 : 1, words));
      EXPECT_EQ(form.passed(ran.out), sound) << ran.out;
      if (std::string_view(form.flags).contains("--save")) {
        EXPECT_THAT(readFile(saved),
                    HasSubstr(sound ? "\n \"result\": \"pass\"" : "\n \"result\": \"fail\""));
      }
    }
  }
};

TEST_P(Output, SaysTheSameInEachForm) {
  const Job serving = listen(server("persistent"));
  expectInEachForm("none", "");
  expectInEachForm("_qp_warns", "Call Trace:");
  if (!GetParam().movesRdmaData) return;

  expectInEachForm("_data_lands_nowhere", "data mismatch");
  const std::string files =
      fmt::format("{0}-none.json {0}-_data_lands_nowhere.json", scratch(GetParam().name));
  EXPECT_THAT(tool("compare " + files), Exits(1, "newly fails"));
}

INSTANTIATE_TEST_SUITE_P(Of, Output, testing::ValuesIn(kSubcommands),
                         [](const auto& row) { return row.param.name; });

}  // namespace
}  // namespace krping::test
