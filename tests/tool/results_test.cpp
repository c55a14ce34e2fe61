// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `compare` and `report`, on results as version 1 of the format has them, and the formats of `check`.
#include <fmt/core.h>

#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kSaved = R"({
 "format": "krping-results", "version": 1, "kind": "check", "time": "2026-01-01T00:00:00Z", "result": "pass",
 "client": {"host": "a", "addr": "192.0.2.1", "device": "rxe0", "driver": "rdma_rxe", "kernel": "6.1", "mtu": 1500},
 "server": {"addr": "192.0.2.2"},
 "cases": [
  {"group": "ping", "name": "ping", "result": "pass"},
  {"group": "latency", "name": "wlat,size=64", "result": "pass", "series": "wlat", "axis": "size", "at": 64,
   "headline": "lat_p50_ns", "figures": {"lat_p50_ns": [1000, 1010, 1020]}, "histogram": [[1000, 9], [2000, 1]]},
  {"group": "bandwidth", "name": "bw,size=64", "result": "pass", "series": "bw", "axis": "size", "at": 64,
   "headline": "bytes_per_sec", "figures": {"bytes_per_sec": [5000000, 7000000, 10000000]}}
 ]
})";

std::string edited(const std::string& edit, const std::string& name = "new.json") {
  return scratchFile(name, jq(kSaved, edit));
}

Ran compareAfter(const std::string& edit, const std::string& flags = "") {
  return tool(fmt::format("compare {} {} {}", edited(".", "old.json"), edited(edit), flags));
}

TEST(Compare, ListsCasesThatChanged) {
  const std::string failing = R"(.cases[0] += {result: "fail", reason: "it broke"} | .client.kernel = "6.2")";
  EXPECT_THAT(compareAfter(failing),
              AllOf(Exits(1, "newly fails  ping/ping"), Exits(1, "it broke"), Exits(1, "6.1 -> 6.2")));
  EXPECT_THAT(tool(fmt::format("compare {} {}", edited(failing), edited(".", "old.json"))),
              Exits(0, "newly passes"));
  EXPECT_THAT(tool(fmt::format("compare {0} {0}", edited(failing))), Exits(0, "no regression"));
  EXPECT_THAT(compareAfter(R"(.cases[0].result = "skip")"), Exits(1, "newly skipped"));
  EXPECT_THAT(compareAfter("del(.cases[0])"), Exits(0, "not run"));
  EXPECT_THAT(compareAfter(R"(.cases[].group = "other")"), Exits(2, "no case in common"));
}

TEST(Compare, AFigureMustMoveByMoreThanItsNoise) {
  const auto latency = [](const char* samples) {
    return fmt::format(".cases[1].figures.lat_p50_ns = {}", samples);
  };
  EXPECT_THAT(compareAfter(latency("[2000, 2020, 2040]")), Exits(1, "1.01 us -> 2.02 us (+100%"));
  EXPECT_THAT(compareAfter(latency("[500, 505, 510]")), Exits(0, "faster"));
  EXPECT_THAT(compareAfter(latency("[1015, 3000, 3000]")), Exits(0));
  EXPECT_THAT(compareAfter(latency("[1200, 1210, 1220]")), Exits(0));
  EXPECT_THAT(compareAfter(latency("[1200, 1210, 1220]"), "--threshold 5"), Exits(1, "slower"));
  EXPECT_THAT(compareAfter(latency("[9000]")), Exits(0, "--repeat"));
  // This one's own samples differ by a factor of two.
  EXPECT_THAT(compareAfter(".cases[2].figures.bytes_per_sec = [3e6, 3e6, 3e6]"), Exits(0));
  EXPECT_THAT(compareAfter(".cases[2].figures.bytes_per_sec = [2e6, 2e6, 2e6]"), Exits(1, "slower"));
}

TEST(ResultsFile, ABadOneIsNamed) {
  const std::pair<std::string, const char*> files[] = {
      {"", "the file is empty"},
      {kSaved.substr(0, kSaved.size() / 2), "the file is truncated"},
      {"\nresult=pass\n", "not JSON, at line 2"},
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
  EXPECT_THAT(runShell("PATH=$BUILD krping report " + edited(".")), Exits(1, "gnuplot"));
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

TEST(Formats, JunitIsWellFormed) {
  const Ran ran = tool("check --format junit" + kUnreachable);
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(xpath(ran.out, "string(//testsuite[@name='device']//failure/@message)"),
              testing::EndsWith("<a>, & # SKIP"));
  EXPECT_EQ(
      xpath(ran.out, "/testsuites/@skipped = count(//skipped) and /testsuites/@failures = count(//failure)"),
      "true");
}

TEST(Formats, TheKernelsParserReadsOurKtap) {
  const std::string json = tool("check --json" + kUnreachable).out;
  const std::string ktap = scratchFile("check.ktap", tool("check --format ktap" + kUnreachable).out);
  const Ran parsed =
      runShell("python3 -B \"$KRPING_KERNEL_SOURCE/tools/testing/kunit/kunit.py\" parse " + ktap);
  EXPECT_THAT(
      parsed,
      Exits(1, jq(json, R"jq(.cases | "Ran \(length) tests: failed: 2, skipped: \(length - 2)\n")jq")));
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
