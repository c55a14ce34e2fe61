// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The page: evidence, counters, old beside new, and the module's own reports as its input.
#include "tests/tool/saved.hpp"

namespace krping::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kModulesReport =
    "result=fail\nerrno=EIO\nreason=WRITE failed\ncommand=client,bw,addr=192.0.2.1\nrun_id=3\ntest=bw\n"
    "role=client\ndevice=rxe0\ncounter_duplicate_request=7\nevidence_1=the QP 17 <b>\nevidence_2=  a WRITE\n";

Ran pageOf(const std::string& report) { return tool("report " + scratchFile("report", report)); }

TEST(PageEvidence, ItIsShownAsText) {
  const std::string page =
      tool("report " + edited(R"(.cases[0] += {result: "fail", reason: "x", evidence: ["<b>one", "two"]} |
                                 .cases[2].counters = {"<i>": 7, counter_a: 8, peer_counter_b: 9})"))
          .out;
  EXPECT_EQ(xpath(page, "string(//pre)"), "<b>one\ntwo");
  EXPECT_EQ(xpath(page, "string(//div[starts-with(., 'Counters')])"),
            "Counters that moved: <i> 7, a 8, the peer's b 9");
  for (const char* damage : {".cases[0].evidence = 3", ".cases[0].counters = [1]"})
    EXPECT_THAT(tool("report " + edited(damage)), Exits(2)) << damage;
}

TEST(PageEvidence, OldStandsBesideNew) {
  const std::string changed = edited(R"(.cases[0].result = "skip" | .cases[1].figures.lat_p50_ns = [2020])");
  const std::string page = tool(fmt::format("report {} {}", edited(".", "old.json"), changed)).out;
  const auto row = [&](const char* id) {
    return xpath(page, fmt::format("string(//table[@id='beside']//tr[td='{}'])", id));
  };
  EXPECT_THAT(row("ping/ping"), testing::ContainsRegex("pass +skip"));
  EXPECT_THAT(row("latency/wlat,size=64"), HasSubstr("(+100%)"));
  EXPECT_THAT(tool("report " + changed).out, Not(HasSubstr("Old beside new")));
}

TEST(PageEvidence, WithoutGnuplotItHasTheVerdicts) {
  const Ran ran = runShell("PATH=$BUILD krping report " + edited("."));
  EXPECT_THAT(ran, Exits(0));
  EXPECT_THAT(ran.err, HasSubstr("gnuplot"));
  EXPECT_EQ(xpath(ran.out, "string(//tr[td='ping/ping']/td[1])"), "pass");
}

TEST(PageEvidence, TheModulesReportIsTakenAsPeopleSaveIt) {
  const Ran clean = pageOf(kModulesReport);
  ASSERT_THAT(clean, Exits(0, "WRITE failed"));
  EXPECT_THAT(xpath(clean.out, "string(//pre)"), HasSubstr("the QP 17 <b>"));
  EXPECT_THAT(clean.out, HasSubstr("duplicate_request"));

  std::string fromWindows = "\xef\xbb\xbf";
  for (const char letter : kModulesReport) fromWindows += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(pageOf(fromWindows).out, clean.out);
  EXPECT_THAT(pageOf(kModulesReport + kModulesReport), Exits(2, "2 reports in one file"));
  EXPECT_THAT(pageOf(kModulesReport + "\033[1msymptom=data\033[0m\n"), Exits(2, "colour codes"));
  EXPECT_THAT(pageOf("result=pass\n"), Exits(2, "truncated"));
}

TEST(Recovering, BadFlagsAreRefusedByName) {
  for (const auto& [line, words] : {std::pair{"recover 192.0.2.1 --with cable", "--with takes"},
                                    {"check 192.0.2.1 --with link", "need --disruptive"},
                                    {"check 192.0.2.1 --force", "need --disruptive"},
                                    {"bw 192.0.2.1 --shrink", "--shrink"}})
    EXPECT_THAT(tool(line), Exits(2, words)) << line;
}

}  // namespace
}  // namespace krping::test
