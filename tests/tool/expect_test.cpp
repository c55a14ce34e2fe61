// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// --expect and --write-expect, with a scripted agent in place of a driver.
#include "agent.hpp"

namespace krping::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kRow = "rxe * a.b data xfail known\n";

std::string suite(const std::string& verdict, int failed, const std::string& ktap) {
  return fmt::format("{}\ndriver_id=rxe\nfailed={}\nKTAP version 1\n1..9\n{}", verdict, failed, ktap);
}
std::string failing(const std::string& name, const std::string& reason, const std::string& code) {
  return suite(fmt::format("result=fail\nreason={}: {}\nsymptom={}", name, reason, code), 1,
               fmt::format("# {0}: {1} [{2}]\nnot ok 1 {0}\n", name, reason, code));
}
const std::string kSuitePasses = suite("result=pass", 0, "ok 1 c.d\n");

std::string walkFailing(const std::string& name, const std::string& code) {
  return fmt::format("result=fail\nreason=it broke\nsymptom={}\ndriver_id=rxe\nseed=7\nfailed_case={}\n",
                     code, name);
}
const std::string kWalkPasses = "result=pass\ndriver_id=rxe\nseed=7\n";

std::string writing() { return "--write-expect " + scratchFile("written", "old"); }
std::string written() { return readFile(scratch("written")); }
std::string runsStarted() { return shell("grep -c ^start " + scratch("requests")); }
std::string rowsLastSent() {
  return shell(fmt::format("sed -n 's/^expect //p' {} | tail -1 | tr a-f A-F | basenc --base16 -d",
                           scratch("requests")));
}

TEST(Expect, AFileThatWillNotDoIsNamedBeforeAnythingRuns) {
  const std::string good = scratchFile("good", kRow);
  const std::string half = scratchFile("half", std::string(140000, '#'));
  const std::pair<std::string, std::string> files[] = {
      {scratchFile("bad", "# fine\r\n\r\nrxe * a.b dta xfail why\r\n"), ":3: 'dta' is no symptom"},
      {scratchFile("short", "rxe a.b xfail"), ":1: a row is DRIVER"},
      {scratchFile("wide", "\xff\xfer\0x\0e\0"s), ":1: it has a NUL byte: save the file as UTF-8"},
      {scratch("missing"), ": No such file"},
      {scratch(""), ": Is a directory"},
      {"/dev/zero", ": larger than the limit of 256 KiB"},
  };
  for (const char* subcommand : {"check", "conform", "stress", "ping", "server", "sweep bw", "run"})
    for (const auto& [file, words] : files)
      EXPECT_THAT(tool(fmt::format("{} --user --expect {} --expect {} 127.0.0.1", subcommand, good, file)),
                  AllOf(Exits(2, "krping: " + file + words), testing::Field(&Ran::out, "")))
          << subcommand;
  EXPECT_THAT(tool(fmt::format("conform --list --expect {0} --expect {0}", half)),
              Exits(2, "limit of 256 KiB"));
}

TEST(Expect, NoOutputTakesThePlaceOfAnother) {
  const std::string rows = scratchFile("rows", kRow);
  EXPECT_THAT(tool(fmt::format("check --list --expect {0} --save {0}", rows)),
              Exits(2, "overwrite the input"));
  EXPECT_THAT(tool(fmt::format("check --list --write-expect {0} --save {0}", scratch("new"))),
              Exits(2, "a file each"));
  EXPECT_THAT(tool("check --list --write-expect /no/such/file"), Exits(2, "/no/such/file"));
}

TEST(Expect, TheFilesReachARemoteHostByteForByte) {
  const std::string first = "\xef\xbb\xbfrxe\t* a.b data xfail \"caf\xc3\xa9 $(x) \\n\"\r\n# no newline";
  const std::string flags =
      fmt::format("--expect {} --expect {}", scratchFile("first", first), scratchFile("second", kRow));
  EXPECT_THAT(conformWith({kSuitePasses}, 0, flags), Exits(0));
  EXPECT_EQ(rowsLastSent(), first + "\n" + kRow);

  conformWith({kSuitePasses}, 0, "");
  EXPECT_THAT(readFile(scratch("requests")), Not(HasSubstr("expect"))) << "an older agent does not know it";
}

TEST(Expect, AFailureKeepsItsCode) {
  const std::string report = failing("a.b", "found [7]", "byte_len");
  EXPECT_THAT(conformWith({report}, EIO, ""), Exits(1, "0 skipped\na.b: found [7] [byte_len]\n"));
  EXPECT_EQ(jq(conformWith({report}, EIO, "--json --save " + scratch("saved")).out, ".cases"),
            R"([{"name":"a.b","result":"fail","reason":"found [7]","code":"byte_len"}])");
  EXPECT_EQ(jq(readFile(scratch("saved")), "[.cases[].code]"), R"(["byte_len","byte_len"])");
}

TEST(Expect, ARowForAWholeRunNeedsTheDriverTheKernelAndEveryCode) {
  const std::pair<const char*, int> rows[] = {
      {"rxe 6.12 stress/seed=7 data+warning xfail known", 0},
      {"rxe * stress/* data xfail known\n* * stress/* warning flaky known", 0},
      {"rxe * stress/seed=7 data xfail known", 1},
      {"rxe * stress/seed=7 warning xfail known", 1},
      {"rxe * stress/seed=8 * xfail known", 1},
      {"siw * stress/seed=7 * xfail known", 1},
      {"rxe:kernel * stress/seed=7 * xfail known", 1},
      {"rxe -6.11 stress/seed=7 * xfail known", 1},
  };
  for (const auto& [row, status] : rows)
    EXPECT_THAT(
        runOnAgent("stress", {walkFailing("stress.read", "data+warning")}, EIO,
                   "--seed 7 --expect " + scratchFile("rows", row)),
        Exits(status, status == 0 ? "XFAIL known: it broke [data+warning]" : "it broke [data+warning]"))
        << row;
}

TEST(Expect, ASuspicionExcusesNothing) {
  EXPECT_THAT(runOnAgent("stress", {walkFailing("stress.read", "data")}, EIO,
                         "--expect " + scratchFile("rows", "rxe * stress/* data suspect see rxe_post")),
              Exits(1, "it broke; the driver's source suggests this fault: see rxe_post [data]"));
}

TEST(Expect, NoRowForTheSuiteExcusesItsCases) {
  EXPECT_THAT(conformWith({failing("a.b", "found 7", "data")}, EIO,
                          "--expect " + scratchFile("rows", "* * conform/suite * xfail all")),
              Exits(1, ": fail"));
}

TEST(Expect, AWalkPastAKnownFaultIsNoPlainPass) {
  const std::string report = kWalkPasses +
                             "expected_failures=5\nexpected_failure_1=stress.read [byte_len] known\n"
                             "expected_failure_2=stress.write [data] too\n";
  EXPECT_THAT(runOnAgent("stress", {report}, 0, "--save " + scratch("saved")),
              Exits(0, "XFAIL known: 5 failed steps of stress.read stress.write [byte_len+data]"));
  EXPECT_EQ(jq(readFile(scratch("saved")), ".cases[0].expected"), "xfail");
}

TEST(WriteExpect, RunsAgainUntilNothingIsHiddenAndKeepsTheGivenRows) {
  const std::string file = scratchFile("written", "# mine\n" + kRow);
  const Ran ran = conformWith(
      {failing("e.f", "found 7", "data"), failing("g.h", "late", "timeout+warning"), kSuitePasses}, EIO,
      fmt::format("--expect {0} --write-expect {0}", file));
  EXPECT_THAT(ran, AllOf(Exits(1, "e.f: found 7"), Exits(1, "wrote 2 new rows to " + file)));
  EXPECT_EQ(written(),
            "rxe:user * e.f data xfail \"found 7\"\nrxe:user * g.h timeout+warning xfail \"late\"\n# mine\n" +
                kRow);
  EXPECT_EQ(rowsLastSent(), written());
  EXPECT_EQ(runsStarted(), "3\n");
}

TEST(WriteExpect, WhateverTheReasonTheFileParses) {
  for (const std::string& reason :
       {"say \"no\" # \" \\"s, "\"a"s, "\t\r\x1b\xff"s, std::string(5000, 'x'), " "s}) {
    conformWith({failing("a.b", reason, "data"), kSuitePasses}, EIO, writing());
    EXPECT_THAT(written(), testing::MatchesRegex("rxe:user \\* a\\.b data xfail \"[ !#-~]{1,203}\"\n"));
    EXPECT_THAT(tool("conform --list --expect " + scratch("written")), Exits(0)) << written();
  }
  for (const std::string& report : {failing("a\"b", "x", "data"), failing("a.b", "x", "unheard_of")}) {
    EXPECT_THAT(conformWith({report}, EIO, writing()),
                Exits(1, "no row excuses the failure of conform/suite"));
    EXPECT_EQ(written(), "old");
  }
}

TEST(WriteExpect, AFaultThatDoesNotShowAgainIsFlaky) {
  conformWith({failing("a.b", "found 7", "data"), suite("result=pass", 0, "ok 1 a.b # XPASS found 7\n")}, EIO,
              writing());
  EXPECT_EQ(written(), "rxe:user * a.b data flaky \"found 7\"\n");
}

TEST(WriteExpect, CancelsARowThatStrictFindsStale) {
  conformWith({failing("a.b", "XPASS", "passed"), kSuitePasses}, EIO,
              writing() + " --strict --expect " + scratchFile("rows", kRow));
  EXPECT_EQ(written(), "rxe:user * a.b * pass \"it no longer fails\"\n" + kRow);
}

TEST(WriteExpect, ExcusesStressStepByStepAndElseAsAWhole) {
  const std::string read = walkFailing("stress.read", "byte_len");
  runOnAgent("stress", {read, walkFailing("stress.write", "data"), kWalkPasses}, EIO, writing());
  EXPECT_EQ(written(),
            "rxe:user * stress.read byte_len xfail \"it broke\"\n"
            "rxe:user * stress.write data xfail \"it broke\"\n");
  runOnAgent("stress", {read, read}, EIO, writing());
  EXPECT_THAT(written(), testing::EndsWith("\nrxe:user * stress/seed=any byte_len xfail \"it broke\"\n"));
}

TEST(WriteExpect, GivesUpOnAWalkThatAlwaysFindsMore) {
  std::vector<std::string> reports(40);
  for (size_t i = 0; i < reports.size(); ++i) reports[i] = walkFailing(fmt::format("stress.n{}", i), "data");
  runOnAgent("stress", reports, EIO, writing() + " --seed 7");
  EXPECT_EQ(runsStarted(), "32\n");
  EXPECT_THAT(written(), testing::EndsWith("\nrxe:user * stress/seed=7 data xfail \"it broke\"\n"));
}

TEST(WriteExpect, LeavesTheFileAloneUnlessADriverWasReached) {
  EXPECT_THAT(tool("check --user --remote 127.0.0.1 --ssh false " + writing()),
              AllOf(Exits(1, "nothing was tested"), Exits(1, "needs rung device")));
  EXPECT_EQ(written(), "old");
  EXPECT_THAT(conformWith({kSuitePasses}, 0, writing()), Exits(0, "wrote 0 new rows"));
  EXPECT_EQ(written(), "");
}

TEST(Causes, LikeFailuresAreListedUnderTheFirst) {
  std::string ktap;
  const auto add = [&](const std::string& name, const std::string& reason) {
    ktap += fmt::format("# {0}: {1}\nnot ok 1 {0}\n", name, reason);
  };
  for (int i = 0; i < 9; ++i)
    add(fmt::format("{}.n{}", i < 4 ? "data" : "sge", i),
        fmt::format("step {0}: expected {1} to have {0} bytes [byte_len]", i,
                    i % 2 == 0 ? "READ" : "FETCH_ADD"));
  add("keys.a", "it succeeded [accepted]");
  add("keys.b", "it succeeded [other]");
  add("keys.c", "it succeeded [accepted]");
  const std::string report = suite("result=fail\nreason=data.n0: step 0", 12, ktap);
  EXPECT_THAT(conformWith({report}, EIO, "--save " + scratch("saved")), Exits(1, R"(12 failed, 0 skipped
data.n0: step 0: expected READ to have 0 bytes [byte_len]
  and 8 more like it: 3 of data, 5 of sge
keys.a: it succeeded [accepted]
  and 1 more like it: keys.c
keys.b: it succeeded [other]
)"));
  const std::string page = tool("report " + scratch("saved")).out;
  EXPECT_EQ(xpath(page, "//table[@id='failures']/tr/td[2]/span/text()"),
            "conform/data.n0\nconform/keys.a\nconform/keys.b");
  EXPECT_EQ(xpath(page, "count(//table[@id='failures']/tr[2]//details/div)"), "8");
}

}  // namespace
}  // namespace krping::test
