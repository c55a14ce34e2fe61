// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What --save and -o do to the file that they name.
#include "saved.hpp"

namespace krping::test {
namespace {

// Each test has a folder with in.json, and with out, which says "old".
class OutputFile : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    shell(fmt::format("rm -rf {0} && mkdir {0} && cp {1} {0}/in.json && echo old >{0}/out", folder_,
                      edited(".cases |= .[:1]")));
  }

  // `save FILE` runs the subcommand under test.
  Ran inFolder(const std::string& script) const {
    return runShell(fmt::format("cd {}; save() {{ krping {} \"$@\"; }}; {}", folder_, GetParam(), script));
  }

 private:
  std::string folder_ = scratch("folder");
};

INSTANTIATE_TEST_SUITE_P(Of, OutputFile,
                         testing::Values("report in.json -o",
                                         "sweep bw 127.0.0.1 --user --dry-run --sizes 1..4 --save",
                                         "bw 127.0.0.1 --user --dry-run --save",
                                         "check 127.0.0.1 --user --remote nowhere --ssh false --save"));

TEST_P(OutputFile, AFailedWriteLeavesTheOldOneWhole) {
  for (const char* name : {"out", "/dev/fd/3"})
    EXPECT_THAT(inFolder(fmt::format(
                    "(ulimit -f 0; save {} 3<out; echo status $?) 2>&1 | tail -2; cat out; ls -A", name)),
                Exits(0, ": File too large\nstatus 2\nold\nin.json\nout\n"));
}

TEST_P(OutputFile, LinksAndModesStay) {
  EXPECT_EQ(inFolder("chmod 604 out; ln -s out link; ln -s new dangling; umask 027; (save link; save "
                     "dangling) >/dev/null;"
                     "grep -l krping out new; stat -c '%n %a' $(ls -A | grep -v in.json)")
                .out,
            "out\nnew\ndangling 777\nlink 777\nnew 640\nout 604\n");
}

TEST_P(OutputFile, StreamsGetItOnce) {
  for (const char* line :
       {"save /dev/stdout | cat >got", "save /dev/stdout >got", "save /dev/fd/3 3>got >/dev/null",
        "mkfifo pipe; cat pipe >got & save pipe >/dev/null; wait"})
    EXPECT_EQ(inFolder(fmt::format("{}; grep -cE '^<!DOCTYPE|\"krping-results\"' got; rm got", line)).out,
              "1\n")
        << line;
}

TEST(Page, NeverOverwritesAnInput) {
  const std::string input = scratchFile("input.json", kSaved);
  const std::string there = fmt::format("cd {}; ", scratch(""));
  shell(there + "ln -s input.json soft; ln input.json hard; ln -s input.json krping-report.html");
  for (const char* flags : {"-o input.json", "-o ./soft", "-o hard", ">>input.json"})
    EXPECT_THAT(runShell(there + "krping report input.json " + flags), Exits(2, "overwrite the input"));
  EXPECT_THAT(onTerminal(there + "krping report input.json"), Exits(2, "overwrite the input"));
  EXPECT_EQ(readFile(input), kSaved);
}

}  // namespace
}  // namespace krping::test
