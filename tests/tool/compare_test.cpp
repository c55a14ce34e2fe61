// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping compare`.
#include "saved.hpp"

namespace krping::test {
namespace {

using testing::AllOf;
using testing::EndsWith;

// Of one file, edited in two ways.
Ran compareEdits(const std::string& json, const std::string& old, const std::string& now,
                 const std::string& flags = "") {
  return tool(fmt::format("compare {} {} {}", scratchFile("old.json", jq(json, old)),
                          scratchFile("new.json", jq(json, now)), flags));
}

TEST(Compare, ListsCasesThatChanged) {
  const std::string failing = R"(.cases[0] += {result: "fail", reason: "it broke"} | .client.kernel = "6.2")";
  EXPECT_THAT(compareAfter(failing),
              AllOf(Exits(1, "newly fails  ping/ping"), Exits(1, "it broke"), Exits(1, "6.1 -> 6.2")));
  EXPECT_THAT(tool(fmt::format("compare {} {}", edited(failing), edited(".", "old.json"))),
              Exits(0, "newly passes"));
  EXPECT_THAT(tool(fmt::format("compare {0} {0}", edited(failing))), Exits(0, "no regression"));
  EXPECT_THAT(compareAfter(R"(.cases[0].result = "skip")"), Exits(1, "newly skipped"));
  EXPECT_THAT(compareAfter("del(.cases[0])"), Exits(1, "vanished"));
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

TEST(Compare, AMissedFloorHidesNoFigure) {
  const std::string missed = R"(.cases[1] += {result: "fail", code: "floor", reason: "it is slow"})";
  const std::string slower = ".cases[1].figures.lat_p50_ns = [9000, 9010, 9020]";
  EXPECT_THAT(compareEdits(kSaved, missed, missed), Exits(0, "1 figures compared"));
  EXPECT_THAT(compareEdits(kSaved, missed, missed + " | " + slower), Exits(1, "slower"));
  EXPECT_THAT(compareEdits(kSaved, missed, slower), Exits(1, "slower"));
}

TEST(Compare, OnlyACheckOfEveryDeviceCanLoseOne) {
  const std::string one = R"(.server = .client + {port: 1})";
  const std::string both =
      one + R"( | .every_device = true | .devices = [.server, .server + {device: "rxe1"}] |
                                      .cases = [.cases[] + {device: ("rxe0:1", "rxe1:1")}])";
  EXPECT_THAT(compareEdits(kSaved, both, one), Exits(0, "3 cases left out"));
  EXPECT_THAT(compareEdits(kSaved, both, one + " | .every_device = true"), Exits(1, "3 cases vanished"));
}

TEST(Compare, NamesTheFiguresThatItCannotJudge) {
  const Ran same = compareAfter(".");
  EXPECT_THAT(same, Exits(0, "too noisy  bandwidth/bw,size=64  bytes_per_sec"));
  EXPECT_THAT(same.out, EndsWith("(3 cases and 1 figures compared; 1 figures not judged)\n"));
  for (const char* edit : {".cases[1].figures.lat_p50_ns = [1000]", "del(.cases[1].figures)"})
    EXPECT_THAT(compareAfter(edit),
                AllOf(Exits(0, "too few samples  latency/wlat"), Exits(0, " 0 figures compared")));
  // The medians are further apart than the threshold, and the samples are not.
  EXPECT_THAT(compareAfter(".cases[1].figures.lat_p50_ns = [1200, 1400, 1450]"),
              Exits(0, "too noisy  latency/wlat"));
}

TEST(Compare, AFigureIsAsNoisyAsMostOthers) {
  const std::string busy = R"(.cases += [.cases[2] | .name = "other"])";
  EXPECT_THAT(compareEdits(kSaved, busy, busy + " | .cases[1].figures.lat_p50_ns = [1700, 1710, 1720]"),
              Exits(0, "too noisy  latency/wlat"));
}

TEST(Compare, FlagsChooseTheFigures) {
  EXPECT_THAT(compareAfter(".cases[1].figures.lat_p50_ns = [2000, 2020, 2040]", "--cases-only"),
              Exits(0, "(3 cases and 0 figures compared)"));
  const std::string tail = ".cases[1].figures.lat_p99_ns = [2000, 2010, 2020]";
  const std::string longTail = ".cases[1].figures.lat_p99_ns = [9000, 9010, 9020]";
  EXPECT_THAT(compareEdits(kSaved, tail, longTail), Exits(0));
  EXPECT_THAT(compareEdits(kSaved, tail, longTail, "--p99"), Exits(1, "lat_p99_ns 2.01 us -> 9.01 us"));
  for (const char* threshold : {"nan", "inf", "-1", "1e999"})
    EXPECT_THAT(compareAfter(".", fmt::format("--threshold={}", threshold)), Exits(2, "--threshold"));
}

TEST(Compare, AMendedFaultMustNotComeBack) {
  const std::string known = readFile(kReleasedConform);
  for (const char* mended : {"del(.cases[1].reason)", R"(.cases[1].reason = "XPASS no longer true")",
                             R"(.cases[1] += {reason: "", expected: "xpass"})"}) {
    EXPECT_THAT(compareEdits(known, mended, ".", "--cases-only"),
                Exits(1, "fault is back  conform/errors.lkey_status.send"));
    EXPECT_THAT(compareEdits(known, ".", mended), Exits(0, "newly passes"));
    EXPECT_THAT(compareEdits(known, mended, R"jq(.cases[1].reason += " (a race)")jq"),
                Exits(0, "known fault"));
  }
  EXPECT_THAT(compareEdits(known, ".", R"(.cases[1].result = "fail")"), Exits(1, "newly fails"));
}

TEST(Compare, AKnownFailureMustKeepItsSymptom) {
  const struct {
    const char* old;
    const char* now;
    int status;
  } symptoms[] = {
      {"SEND of 8 bytes at 0x69936e8, key 0xfade: found 'WR flushed'",
       "SEND of 16 bytes at 0x1f, key 0x7: found 'WR flushed'", 0},
      {"2001:db8::a port 7174: nothing within 10s", "192.0.2.1 port 9: nothing within 500ms", 0},
      {"mismatch at offset -1", "the server reports: mismatch at offset 7; the server: mismatch", 0},
      {"SEND of 8 bytes: found 'WR flushed'", "SEND of 8 bytes: found 'general error'", 1},
      {"post_send returned EINVAL (-22)", "post_send returned ENOMEM (-12)", 1},
  };
  const std::string known = readFile(kReleasedConform);
  for (const auto& [old, now, status] : symptoms) {
    for (const char* edit :
         {R"(.cases[1].symptom = "{}")", R"(.cases[1] += {{result: "fail", reason: "{}"}})"})
      EXPECT_THAT(
          compareEdits(known, fmt::format(fmt::runtime(edit), old), fmt::format(fmt::runtime(edit), now)),
          Exits(status, status == 0 ? "no regression" : "new symptom"))
          << now;
  }
  EXPECT_THAT(compareEdits(known, ".", R"(.cases[1].symptom = "any")"), Exits(0));
}

TEST(Compare, GoesByCodesWhereThereAreAny) {
  const auto failure = [](const char* reason, const char* code) {
    return fmt::format(R"(.cases[1] += {{result: "fail", reason: "{}", code: {}}})", reason, code);
  };
  const std::string known = readFile(kReleasedConform);
  const std::string coded = failure("it broke", R"("data+warning")");
  EXPECT_THAT(compareEdits(known, coded, failure("other words", R"("data")")), Exits(0, "no regression"));
  EXPECT_THAT(compareEdits(known, coded, failure("it broke", R"("timeout")")),
              Exits(1, "it broke [data+warning] -> it broke [timeout]"));
  EXPECT_THAT(compareEdits(known, failure("the first release's words", "null"), coded),
              Exits(0, "no regression"));
}

TEST(Compare, MendingTheFirstFailureOfTheSuiteIsNoNewSymptom) {
  const std::string second = R"(.cases[0,4] += {result: "fail", reason: "the second"})";
  EXPECT_THAT(compareEdits(readFile(kReleasedConform),
                           second + R"( | .cases[0,3] += {result: "fail", reason: "the first"})", second),
              Exits(0, "newly passes"));
}

TEST(Compare, TellsCasesThatVanishedFromThoseLeftOut) {
  const std::string conform = readFile(kReleasedConform);
  const std::string sweep = readFile(kReleasedSweep);
  const std::string check =
      jq(kSaved, R"(.cases += [{group: "conform", name: ("keys.a", "server:keys.a"), result: "pass"},
                                                     {group: "memory", name: "reg", result: "pass"},
                                                     {group: "stress", name: "seed=1", result: "pass"}])");
  const std::string only = R"(del(.cases[4]) | .cases[0].command = "conform,only=)";
  const struct {
    const std::string& json;
    std::string edit;
    bool vanished;
  } losses[] = {
      {conform, "del(.cases[4])", true},
      {conform, only + R"(Errors.lkey-status")", true},
      {conform, only + R"(errors.*.s*")", false},
      {conform, only + R"(keys+errors")", true},
      {conform, only + R"(errors,skip=keys+errors.*.result")", false},
      {sweep, "del(.cases[1])", false},
      {sweep, R"(.points = ["bw/size=64"] | del(.cases[1]))", false},
      {sweep, R"(.points = ["bw/size=64", "bw/size=1k"] | del(.cases[1]))", true},
      {check, "del(.cases[3])", true},
      {check, "del(.cases[4])", false},
      {check, "del(.cases[4]) | .remote = true", true},
      {check, "del(.cases[5])", true},
      {check, "del(.cases[5]) | .user = true", false},
      {check, R"(del(.cases[5]) | .skip = ["memory"])", false},
      {check, R"(del(.cases[5]) | .only = ["reg"])", true},
      {check, R"(del(.cases[3]) | .skip = ["conform/keys"])", false},
      {check, R"(del(.cases[3]) | .only = ["keys"])", true},
      {check, "del(.cases[6])", true},
      {check, R"(del(.cases[6]) | .seed = "2")", false},
  };
  for (const auto& [json, edit, vanished] : losses) {
    const Ran ran = compareEdits(json, ".", edit);
    EXPECT_EQ(ran.status, vanished ? 1 : 0) << edit;
    EXPECT_THAT(ran.out, EndsWith(vanished ? "; 1 cases vanished)\n" : "; 1 cases left out)\n")) << edit;
    EXPECT_THAT(compareEdits(json, ".", edit, "--strict"), Exits(1, "1 regressed")) << edit;
  }
}

TEST(Compare, OnlyARegressionExitsWithOne) {
  EXPECT_THAT(compareAfter(".", ">/dev/full"), Exits(2, "standard output"));
  const std::string large = scratch("large.json");
  shell("truncate -s 1T " + large);
  EXPECT_THAT(tool(fmt::format("compare {0} {0}", large)), Exits(2, "limit of 64 MiB"));
  EXPECT_THAT(tool("report /dev/zero"), Exits(2, "limit of 64 MiB"));

  const std::string hungry = edited(".later = [range(1500000) | {}]");
  for (const char* subcommand : {"compare", "report"})
    EXPECT_THAT(runShell(fmt::format("ulimit -v 60000; krping {0} {1} {1}", subcommand, hungry)),
                Exits(2, "out of memory"));
}

}  // namespace
}  // namespace krping::test
