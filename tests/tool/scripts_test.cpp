// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The scripts behind "make demo" and "make test", on stand-ins for the programs that they call.
#include <fmt/core.h>

#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class Scripts : public testing::Test {
 protected:
  Scripts() { shell(fmt::format("mkdir -p {0}/bin {0}/build", folder_)); }
  ~Scripts() override { shell("rm -r " + folder_); }

  void standIn(const std::string& path, const std::string& body) const {
    shell(fmt::format("install -D {} {}/{}", scratchFile("stand-in", "#!/bin/bash\n" + body), folder_, path));
  }

  Ran script(const std::string& line) const {
    return runShell(fmt::format(
        "unset V ${{!GTEST_@}} ${{!KRPING_@}}; export here={} BUILD={}/build KRPING_CACHE={}/cache; "
        "PATH=$here/bin:$PATH; {}",
        folder_, folder_, folder_, line));
  }

 private:
  const std::string folder_ = scratch("scripts");
};

struct Step {
  const char* name;
  const char* line;
  const char* says;
};

void PrintTo(const Step& step, std::ostream* out) { *out << step.line; }

// The first sees only the stand-ins and the little else that it needs, so it misses its package.
constexpr Step kSteps[] = {
    {"packages",
     "ln -sf /usr/bin/{cat,dirname,env,grep,mktemp,realpath,rm} $here/bin; PATH=$here/bin tools/dev/need "
     "bench",
     "Installing valgrind"},
    {"program", "tools/dev/build krping-tool", "Building krping-tool"},
    {"kernel", ". tools/guest/cache.sh; fill() { say Filling; make; true; }; cached entry fill", "Filling"},
    {"module", "install -D /dev/null $here/cache/kernel-6.1/build/.config; tools/guest/module 6.1",
     "Building the module"},
};

class QuietStep : public Scripts, public testing::WithParamInterface<Step> {
 protected:
  void SetUp() override {
    if (GetParam().name == std::string("packages") && !readFile("/etc/os-release").contains("bookworm"))
      GTEST_SKIP() << "packages are installed only on Debian 12";
  }

  Ran stepWhoseProgramsExit(int status, const std::string& settings = "") const {
    for (const std::string program : {"apt-get", "sudo", "cmake", "make"})
      standIn("bin/" + program, fmt::format("echo chatter; echo grumble >&2; exit {}", status));
    return script(settings + GetParam().line);
  }
};

INSTANTIATE_TEST_SUITE_P(, QuietStep, testing::ValuesIn(kSteps),
                         [](const auto& row) { return row.param.name; });

TEST_P(QuietStep, IsOneLine) {
  const Ran ran = stepWhoseProgramsExit(0);
  EXPECT_THAT(ran, Exits(0));
  EXPECT_THAT(ran.err, testing::MatchesRegex(fmt::format("==> {}[^\n]*\n", GetParam().says)));
  EXPECT_FALSE(ran.out.contains("chatter")) << ran.out;
}

TEST_P(QuietStep, ShowsItsLogIfItFails) {
  EXPECT_THAT(stepWhoseProgramsExit(3), Exits(3, "chatter\ngrumble\n"));
}

TEST_P(QuietStep, ShowsItsLogIfAsked) {
  EXPECT_THAT(stepWhoseProgramsExit(0, "export V=1; "), Exits(0, "chatter\ngrumble\n"));
}

// A program of 42 tests, which are shared out as GoogleTest's are. Each notes that it has run.
class SuiteRunner : public Scripts {
 protected:
  Ran runThreads(const std::string& settings, const std::string& ending = "") const {
    standIn("bin/cmake", "");
    standIn("build/cmake/tests/unit/krping-unit-tsan", R"sh(
      for ((test = ${GTEST_SHARD_INDEX:-0}; test < 42; test += ${GTEST_TOTAL_SHARDS:-1})); do
        printf '[ RUN      ] Some.Test%s\n[       OK ] Some.Test%s (%s00 ms)\n' $test $test $test
        echo $test >>$here/ran
      done
    )sh" + ending);
    return script(settings + " tools/dev/test threads");
  }
  std::string ran() const { return script("sort -n $here/ran; rm $here/ran").out; }
};

TEST_F(SuiteRunner, SeedsInARowTakeEachTestOnce) {
  for (int seed = 100; seed < 107; ++seed) {
    const std::string setting = fmt::format("KRPING_SEED={}", seed);
    EXPECT_THAT(runThreads(setting), testing::AllOf(Exits(0, setting), Exits(0, "\n6 passed, 0 failed")));
  }
  EXPECT_EQ(ran(), shell("seq 0 41"));
}

TEST_F(SuiteRunner, AThoroughRunTakesAllAndNamesTheSlowest) {
  const Ran all = runThreads("KRPING_THOROUGH=1");
  EXPECT_THAT(all, Exits(0, "\n42 passed, 0 failed"));
  EXPECT_THAT(all.out,
              testing::ContainsRegex("slowest tests:\n +4.1 s +threads[.0-9]* +Some.Test41\n +4.0 s"));
  EXPECT_EQ(ran(), shell("seq 0 41"));
}

TEST_F(SuiteRunner, ASuiteThatRunsNoTestFails) {
  standIn("bin/cmake", "");
  standIn("build/cmake/tests/mlx5/krping-mlx5", "");
  EXPECT_THAT(script("tools/dev/test mlx5"), Exits(1, "no test passed"));
}

TEST_F(SuiteRunner, ACrashFailsTheRunAndIsShown) {
  const Ran crashed = runThreads("GTEST_FILTER='*'", "echo '[ RUN      ] Some.Crash'; kill -KILL $$");
  EXPECT_THAT(crashed, testing::AllOf(Exits(1, "Some.Crash"), Exits(1, "\n42 passed, 1 failed")));
  EXPECT_FALSE(crashed.out.contains("OK ]")) << crashed.out;
}

}  // namespace
}  // namespace krping::test
