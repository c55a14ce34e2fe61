// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A driver with a known fault can be made green, and nothing else gets through with it.
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class KnownFault : public SystemTest {
 protected:
  ~KnownFault() override { guest::plant("none"); }

  static Ran check(const std::string& bug, const std::string& flags) {
    guest::plant(bug);
    return tool("check $KRPING_ADDR --json " + flags);
  }
  static std::string casesThat(const Ran& ran, const std::string& condition) {
    return jq(ran.out, fmt::format(R"([.cases[] | select({}) | .name] | join(" "))", condition));
  }
  static std::string failures(const Ran& ran) { return casesThat(ran, R"(.result == "fail")"); }

  const std::string rows = scratch("rows");
};

// The "SSH client" runs the agent here.
const std::string kRemote = R"(--remote here --ssh 'sh -c "exec krping agent"')";

TEST_F(KnownFault, IsGreenAfterOneRoundTrip) {
  const std::string only = "--only fr=2,keys.register_twice,stress.keys.register_twice,stress.send ";
  const Ran writing = check("valid_region_registered", only + "--write-expect " + rows);
  EXPECT_EQ(writing.status, 1);
  EXPECT_EQ(shell("cut -d' ' -f1-5 " + rows),
            "rxe:kernel * keys.register_twice.write accepted xfail\nrxe:kernel * fr/fr=2 accepted xfail\n");

  const std::string expecting = only + "--expect " + rows;
  const Ran excused = check("valid_region_registered", expecting + " --strict");
  EXPECT_THAT(excused, Exits(0));
  EXPECT_EQ(casesThat(excused, R"(.expected == "xfail")"), "keys.register_twice.write fr=2");

  const Ran mended = check("none", expecting);
  EXPECT_THAT(mended, Exits(0));
  EXPECT_EQ(casesThat(mended, R"(.expected == "xpass")"), "keys.register_twice.write fr=2");
  const Ran strict = check("none", expecting + " --strict");
  EXPECT_EQ(strict.status, 1);
  EXPECT_EQ(casesThat(strict, R"(.code == "passed")"), "keys.register_twice.write suite fr=2");
}

TEST_F(KnownFault, HoldsBackNoRungAndHidesNoOtherSymptom) {
  const std::string only = "--only ping,size=1 ";
  EXPECT_EQ(failures(check("_data_lands_nowhere", only)), "one");
  EXPECT_EQ(failures(check("_data_lands_nowhere", only + "--write-expect " + rows)), "one size=1");
  const Ran excused = check("_data_lands_nowhere", only + "--expect " + rows);
  EXPECT_THAT(excused, Exits(0));
  EXPECT_EQ(casesThat(excused, R"(.expected == "xfail" and .code == "data")"), "one size=1");

  const Ran other = check("_qp_warns", only + "--expect " + rows);
  EXPECT_EQ(other.status, 1);
  EXPECT_EQ(casesThat(other, R"(.result == "fail" and .code == "warning")"), "one");
}

TEST_F(KnownFault, ThatConformFindsFailsNoLaterStep) {
  const Ran ran = check("local_invalidation_refused", "--only basic.local_inv,memory/reg,fr=1,io");
  EXPECT_EQ(ran.status, 1);
  EXPECT_EQ(failures(ran), "basic.local_inv suite");
  EXPECT_EQ(casesThat(ran, R"(.result == "skip" and (.reason | contains("basic.local_inv")))"), "reg fr=1");

  EXPECT_THAT(tool("check $KRPING_ADDR --only basic.local_inv,memory/reg,local_dma_lkey"),
              Exits(1, "reg: skipped: it needs LOCAL_INV"));

  // Once it is mended, a row that is left over steers nothing round it.
  scratchFile("rows", "rxe * basic.local_inv * xfail stale");
  EXPECT_EQ(
      casesThat(check("none", "--only basic.local_inv,memory/reg --expect " + rows), R"(.result == "skip")"),
      "");
}

TEST_F(KnownFault, DoesNotEndStress) {
  guest::plant("read_length_is_zero");
  const std::string stress = "stress $KRPING_ADDR -c 100 --size 4k --seed 1 --ops read,send ";
  EXPECT_THAT(tool(stress + "--write-expect " + rows), Exits(1, "[byte_len]"));
  for (const std::string& where : {std::string(), kRemote})
    EXPECT_THAT(tool(fmt::format("{} --expect {} {}", stress, rows, where)),
                AllOf(Exits(0, "XFAIL"), Exits(0, "100 iterations")));
}

TEST_F(KnownFault, MayBeAWarningOfTheKernel) {
  guest::plant("_srq_warns");
  for (const std::string& where : {std::string("--user"), kRemote}) {
    const std::string conform = "conform $KRPING_ADDR --only srq.empty.send --strict " + where;
    EXPECT_THAT(tool(conform + " --write-expect " + rows), Exits(1, "(see dmesg) [warning]"));
    EXPECT_THAT(tool(conform + " --expect " + rows), Exits(0, "0 failed, 0 skipped, 1 XFAIL"));
  }
}

TEST_F(KnownFault, IsInTheLineThatReproducesAnother) {
  scratchFile("rows", "rxe * fr/fr=2 accepted suspect \"see rxe_reg_fast_mr\"\nrxe * fr/fr=1 * skip slow");
  const Ran ran = check("valid_region_registered",
                        "--only 'keys.register_twice,fr=?' --skip fr=3,fr=4,fr=5,fr=6 --expect " + rows);
  EXPECT_EQ(casesThat(ran, R"(.result == "skip")"), "fr=1");
  EXPECT_THAT(jq(ran.out, ".cases[-1].reason"), HasSubstr("source suggests this fault: see rxe_reg_fast_mr"));
  const std::string line = jq(ran.out, ".cases[-1].reproduce");
  EXPECT_THAT(line, AllOf(HasSubstr("keys.register_twice.write * xfail"), HasSubstr("--expect " + rows)));
  EXPECT_THAT(runShell(line + "; status=$?; wait; exit $status"), Exits(1, "symptom=accepted")) << line;
}

}  // namespace
}  // namespace krping::test
