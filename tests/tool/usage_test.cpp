// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The command line. Nothing here reaches a device or the module.
#include <sstream>

#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string commandOf(const std::string& arguments) {
  const std::string command = jq(tool(arguments + " --user --dry-run --seed 1 --json").out, ".command");
  return command.substr(0, command.rfind(",seed=1"));
}

TEST(Usage, WarnsOfAFlagThatHasNoEffect) {
  EXPECT_EQ(tool("bw --user --dry-run 192.0.2.1 --op read --inline 0 --verbose").err,
            "krping: these have no effect here: inline\n");
  EXPECT_EQ(tool("bw --user --dry-run 192.0.2.1 --verbose").err, "");
}

TEST(Usage, TheManualsOptionsAreTheTables) {
  EXPECT_EQ(tool("options").out, readFile("Documentation/options.md"))
      << "run: build/krping options >Documentation/options.md";
}

TEST(Usage, FlagsBecomeACommand) {
  EXPECT_EQ(commandOf("bw 192.0.2.1 --op=READ -s 4k --tx_depth 8 --duplex --poll -c 1 -c 2"),
            "client,addr=192.0.2.1,bw,op=read,duplex,count=2,size=4096,txdepth=8,cq=direct");
  EXPECT_EQ(commandOf("fr localhost --fr 5"), "client,addr=127.0.0.1,fr=5");
  EXPECT_EQ(commandOf("ping '[2001:db8::1]'"), "client,addr=2001:db8::1,ping,delay=1s");
  EXPECT_EQ(commandOf("rtt 192.0.2.1 --rate 10 --cpu 0-3,8"), "client,addr=192.0.2.1,rtt,rate=10,cpu=0-3+8");
  EXPECT_EQ(commandOf("conform --addr 192.0.2.1 --only 'key_*'"), "addr=192.0.2.1,conform,only=key_*");
  EXPECT_EQ(commandOf("stress --ops read,write 192.0.2.1 --only 'a, b+c' --only d --skip e,f"),
            "addr=192.0.2.1,stress,only=a+b+c+d,skip=e+f,ops=read+write");
  EXPECT_EQ(commandOf("server --persistent"), "server,persistent");
}

TEST(Usage, MistakesAreNamedAndExitWithTwo) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"", "Usage"},
      {"pong", "pong"},
      {"ping --user", "host"},
      {"ping --user --dry-run 192.0.2", "192.0.2"},
      {"ping --user --dry-run 192.0.2.010", "leading"},
      {"ping --user --dry-run 0x7f.1", "0x7f.1"},
      {"ping --user --dry-run 192.0.2.1 --port 70000", "65535"},
      {"ping --user --dry-run 192.0.2.1 --size 64,dmamr", "commas"},
      {"ping --user --dry-run 192.0.2.1 --interval 0", "--interval"},
      {"ping --user --dry-run 192.0.2.1 --save /no/such/file", "/no/such/file"},
      {"bw --user --dry-run 192.0.2.1 --threads 2", "qps"},
      {"-c ping --user --dry-run 192.0.2.1", "after"},
      {"--user -s -c", "contradict"},
      {"--user -D 1s", "milliseconds"},
      {"run --user ''", "empty"},
      {"sweep bw --user --dry-run 192.0.2.1 --sizes 4k..1k", "upwards"},
      {"sweep bw --user --dry-run 192.0.2.1 --sizes 0..4", "size"},
      {"sweep bw --user --dry-run 192.0.2.1 --size 4k", "--size"},
      {"sweep bw --user --dry-run 192.0.2.1 --threads 2", "qps"},
      {"ping --user --dry-run 192.0.2.1 --repeat 2", "a count or a duration"},
      {"check --list --mem-mode mw", "needs --user"},
      {"check --list --mem-mode dma --user", "needs the module"},
      {"ping --user --dry-run 192.0.2.1 --write-expect f", "--write-expect"},
      {"compare a b --p99 --cases-only", "excludes"},
      {"compare one.json", "FILES"},
  };
  for (const auto& [arguments, words] : mistakes) EXPECT_THAT(tool(arguments), Exits(2, words)) << arguments;
}

TEST(Usage, HelpShowsOnlyWhatHasAnEffect) {
  EXPECT_THAT(tool("bw --help").out, AllOf(HasSubstr("--op write|read|send"), Not(HasSubstr("--read-inv"))));
  EXPECT_THAT(tool("--help"), AllOf(Exits(0, "churn"), Exits(0, "-D MS")));
}

TEST(Usage, LostOutputIsAFailure) { EXPECT_THAT(tool("options >/dev/full"), Exits(1, "standard output")); }

TEST(Usage, BashCompletes) {
  const auto completing = [](const std::string& words) {
    return shell(". <(krping completion); COMP_WORDS=(krping " + words +
                 "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
                 "_krping krping \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; echo -n \"${COMPREPLY[*]}\"");
  };
  EXPECT_EQ(completing("sw"), "sweep");
  EXPECT_EQ(completing("bw --post"), "--post-list");
  EXPECT_EQ(completing("bw --op ''"), "write read send fetch_add compare_swap write_imm send_imm");
  EXPECT_EQ(completing("--v"), "--version");
  EXPECT_EQ(completing("check --format j"), "junit json");
  EXPECT_EQ(completing("check --wr"), "--write-expect");
  EXPECT_EQ(completing("check --mem-mode d"), "dma");
  EXPECT_EQ(completing("sweep r"), "rlat rtt");
  EXPECT_EQ(completing("sweep --dep"), "--depths");
  EXPECT_EQ(completing("report ''"), "") << "file names are left to bash";
}

TEST(Usage, TheManPageHasEveryFlagThatHelpShows) {
  const Ran page = tool("man | groff -man -ww -Tascii -P-cbou -rLL=200n");
  EXPECT_EQ(page.err, "");
  std::istringstream flags(shell(R"(
      for subcommand in '' $(krping --help | sed -n '/^Subcommands/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        krping $subcommand --help | grep -oE '^  -[^ ]+' | tr , '\n'
      done | sort -u | grep -vE -e '-h$|--help')"));
  int count = 0;
  for (std::string flag; flags >> flag; ++count)
    EXPECT_THAT(page.out, testing::ContainsRegex("\n +(-[^ ]+, )*" + flag + "[, \n]")) << flag;
  EXPECT_GT(count, 60);
  EXPECT_THAT(page.out, HasSubstr("[0 to 100; default 50; io; not a server]"));
  for (const char* sharesAnOptionsName :
       {"left out on purpose too. [compare]", "one of these globs. [check]"})
    EXPECT_THAT(page.out, HasSubstr(sharesAnOptionsName));
}

// These cannot include the header that the program and the module take it from.
TEST(Usage, EveryCopyOfTheVersionIsThePrograms) {
  const std::string version = shell("krping --version | cut -d' ' -f2 | tr -d '\\n'");
  EXPECT_THAT(readFile("dkms.conf"), HasSubstr("\nPACKAGE_VERSION=\"" + version + "\"\n"));
  EXPECT_THAT(readFile("debian/changelog"), testing::StartsWith("krping (" + version + ") "));
  EXPECT_EQ(shell("grep -oP 'krping[-/]\\K[0-9.]+' Documentation/installing.md | sort -u"), version + "\n");
}

TEST(Usage, TheManualExplainsEveryErrno) {
  const std::string page = readFile("Documentation/failures.md");
  std::istringstream names(shell(R"(grep -rhoP --include='*.[ch]pp' 'fail\(\KE[A-Z2]+' krping | sort -u)"));
  for (std::string name; names >> name;) EXPECT_TRUE(page.contains("\n| `" + name + "` |")) << name;
}

// An anchor is a heading in lower case, with hyphens for spaces and without punctuation.
TEST(Usage, TheManualsLinksResolveAndReachEveryPage) {
  EXPECT_EQ(shell(R"sh(
      for page in README.md Documentation/*.md; do
        grep -oP '\]\(\K(?!https?:)[^)]+' "$page" | while IFS='#' read -r file anchor; do
          target=$(dirname "$page")/${file:-$(basename "$page")}
          [[ -e $target ]] || echo "$page: no $file"
          [[ ! $anchor ]] || sed -n '/^#/{ s/^#* //; s/[^[:alnum:] _-]//g; y/ /-/; s/.*/\L&/p }' "$target" |
            grep -qxF -- "$anchor" || echo "$page: no $file#$anchor"
        done
        [[ $page == README.md ]] || grep -qF "($page)" README.md || echo "README.md does not list $page"
      done)sh"),
            "");
}

}  // namespace
}  // namespace krping::test
