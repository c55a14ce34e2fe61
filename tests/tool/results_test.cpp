// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Reading saved results, the page of `report`, and the formats of `check`.
#include "saved.hpp"

namespace krping::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(ResultsFile, ABadOneIsNamed) {
  const std::pair<std::string, const char*> files[] = {
      {"", "the file is empty"},
      {kSaved.substr(0, kSaved.size() / 2), "the file is truncated"},
      {"\nresult=pass\n", "the report is truncated"},
      {"\nresult: pass\n", "not JSON, at line 2"},
      {kSaved + kSaved, "not JSON, at line 12"},
      {std::string("\xff\xfe{\0", 4), "not UTF-8"},
      {"[1, 2]", "JSON, but not krping's"},
      {R"({"version": 1, "cases": []})", "JSON, but not krping's"},
      {std::string(100000, '['), "not krping's"},
      {jq(kSaved, ".version = 2"), "this krping reads version 1"},
      {jq(kSaved, "del(.cases)"), "damaged results: 'cases' is missing"},
      {jq(kSaved, ".cases[0].result = \"fine\""), "damaged results: 'fine'"},
      {jq(kSaved, ".cases[1].figures.lat_p50_ns = []"), "damaged"},
      {jq(kSaved, ".cases[1].at = -1"), "damaged"},
      {jq(kSaved, ".cases[0].expected = \"fine\""), "damaged results: 'fine'"},
  };
  for (const auto& [text, words] : files) {
    const std::string bad = scratchFile("bad.json", text);
    EXPECT_THAT(tool("report " + bad), Exits(2, bad + ": " + words));
    EXPECT_THAT(tool(fmt::format("compare {} {}", edited("."), bad)), Exits(2, bad + ": " + words));
  }
  EXPECT_THAT(tool("report /no/such.json"), Exits(2, "/no/such.json: No such file"));
  EXPECT_THAT(tool("report /"), Exits(2, "/: Is a directory"));
}

TEST(ResultsFile, ReadsTheSameHoweverItWasSaved) {
  const std::string page = tool("report " + scratchFile("same.json", kSaved)).out;
  for (const char* change : {R"(sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/')",
                             R"(sed -i 's/"at": 64/"at": 6.4e1, "later": [{}]/; s/1500/&.0/')"}) {
    shell(fmt::format("{} {}", change, scratchFile("same.json", kSaved)));
    EXPECT_EQ(tool("report " + scratch("same.json")).out, page) << change;
  }
}

TEST(ResultsFile, TheJsonOfOneRunWillDo) {
  const std::string run =
      scratchFile("run.json", tool("run --user --json client,addr=192.0.2.1,bw,dry_run").out);
  EXPECT_THAT(tool(fmt::format("compare {0} {0}", run)), Exits(0, "1 cases"));
}

TEST(Page, HasItsChartsAndNeedsNothingElse) {
  const Ran ran = tool("report " + edited("."));
  ASSERT_THAT(ran, Exits(0));
  EXPECT_EQ(xpath(ran.out, "//figure[*[local-name()='svg']]/h3/text()"),
            "Latency against size\nBandwidth against size\nLatency distribution");
  EXPECT_EQ(xpath(ran.out, "count(//@src | //link | //@*[local-name()='href'][not(starts-with(., '#'))])"),
            "0");
  EXPECT_THAT(tool("report " + edited(".cases[1].figures.lat_p50_ns = [0] | .cases[1].at = 0")), Exits(0));
}

TEST(Page, ADistributionsAxisHasAScale) {
  for (const int slowest : {40'000, 250'000, 400'000, 900'000, 4'000'000, 900'000'000}) {
    const std::string file = edited(fmt::format(".cases[1].histogram = [[30000, 9], [{}, 1]]", slowest));
    // gnuplot centres the numbers below an axis, and not those beside one.
    const std::string numbers =
        xpath(tool("report " + file).out,
              "count(//figure[h3='Latency distribution']//*[@text-anchor='middle'][number(.) = number(.)])");
    EXPECT_THAT(std::stoi(numbers), AllOf(testing::Ge(2), testing::Le(10))) << slowest;
  }
}

TEST(Page, NamesAndReasonsStayText) {
  const std::string odd = R"("<script>&'`x`\"\u001b[2J")";
  const std::string file = edited(fmt::format(R"(.client.device = {0} | .cases[1].series = {0} |
      .cases[0] += {{result: "fail", reason: {0}, hint: {0}, reproduce: {0}}})",
                                              odd));
  const std::string page = tool("report " + file).out;
  EXPECT_EQ(xpath(page, "count(//script)"), "0");
  EXPECT_EQ(xpath(page, "string(//td/b)"), R"(<script>&'`x`"\x1b[2J)");
  EXPECT_THAT(tool(fmt::format("compare {} {}", edited(".", "old.json"), file)).out,
              AllOf(HasSubstr("<script>"), Not(HasSubstr("\033"))));
}

TEST(Page, ShowsKnownFaultsAndDoesNotCountThemAsPassed) {
  const std::string file = scratchFile(
      "known.json",
      jq(readFile(kReleasedConform), R"(.cases[1].symptom = "<found>" | .cases[2].reason = "XPASS mended")"));
  const std::string page = tool("report " + file).out;
  EXPECT_THAT(xpath(page, "string(//summary)"), HasSubstr("3 passed, 0 failed, 0 skipped, 1 XFAIL, 1 XPASS"));
  EXPECT_EQ(xpath(page, "//table[@id='known']//span/text()"),
            "XFAIL it reports another status\nXPASS mended");
  EXPECT_EQ(xpath(page, "string(//table[@id='known']//code)"), "<found>");
  EXPECT_EQ(xpath(page, "count(//details//span[@class='xfail' or @class='xpass'])"), "2");
}

TEST(Page, MergesHostsIntoAMatrix) {
  const std::string back = edited(R"(.client += {host: "b", addr: "192.0.2.2"} | .server.addr = "192.0.2.1" |
      .result = "fail" | .cases = [.cases[2]])",
                                  "back.json");
  const std::string page = tool(fmt::format("report {} {}", edited("."), back)).out;
  EXPECT_EQ(xpath(page, "string(//table[@id='matrix']/tr[th='a']/td[2])"), "pass: wlat 1.01 us");
  EXPECT_EQ(xpath(page, "string(//table[@id='matrix']/tr[th='b']/td[1])"), "fail: bw 7.00 MB/s");
}

// The "SSH client" only complains, so the first rung fails with its words for a reason, and nothing is sent.
const std::string kUnreachable =
    R"( 127.0.0.1 --user --remote nowhere --ssh 'sh -c "echo \"<a>, & # SKIP\" >&2"')";

TEST(Formats, JunitFitsJenkinssSchema) {
  const Ran ran = tool("check --format junit" + kUnreachable);
  EXPECT_EQ(ran.status, 1);
  validateJunit(ran.out);
  EXPECT_THAT(xpath(ran.out, "string(//testsuite[@name='device']//failure/@message)"),
              testing::EndsWith("<a>, & # SKIP"));
  EXPECT_EQ(
      xpath(ran.out,
            "sum(//testsuite/@skipped) = count(//skipped) and /testsuites/@failures = count(//failure)"),
      "true");
}

TEST(Formats, TheKernelsParserReadsOurKtap) {
  const std::string json = tool("check --json" + kUnreachable).out;
  EXPECT_EQ(kunitTotals(tool("check --format ktap" + kUnreachable).out, "6.1"),
            jq(json, R"jq(.cases | "Ran \(length) tests: failed: 2, skipped: \(length - 2)")jq"));
}

TEST(Formats, AReproductionUsesSudoWhereTheRunDid) {
  const Ran ran = tool("check --json --remote-path 'sudo krping'" + kUnreachable);
  EXPECT_THAT(jq(ran.out, ".cases[0].reproduce"), HasSubstr("nowhere 'sudo sh -c "));
}

TEST(Formats, CsvKeepsAReasonInOneCell) {
  const std::string csv =
      scratchFile("sweep.csv", tool("sweep bw --op read --sizes 8 --format csv" + kUnreachable).out);
  EXPECT_EQ(shell("python3 -c 'import csv, sys; row, = csv.DictReader(sys.stdin); print(row[\"test\"], "
                  "row[\"reason\"])' <" +
                  csv),
            "bw,op=read cannot reach krping on nowhere: <a>, & # SKIP\n");
}

}  // namespace
}  // namespace krping::test
