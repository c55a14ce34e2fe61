// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// --list, and through it what --only and --skip choose.
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string listed(const std::string& arguments) {
  return shell("krping " + arguments + " --list | paste -sd' '");
}

TEST(List, NamesRungsStepsAndCasesWithoutADevice) {
  EXPECT_EQ(shell("krping check --list | grep -v / | paste -sd' '"),
            "device connect ping sizes conform memory fr stress io latency bandwidth\n");
  EXPECT_EQ(shell("krping check --list | sed -n 's|^conform/||p'"), "suite\n" + tool("conform --list").out);
  EXPECT_EQ(shell("krping check --list | sed -n 's|^stress/||p'"), "seed=1\n" + tool("stress --list").out);
  EXPECT_THAT(listed("conform"), AllOf(HasSubstr("basic.read "), HasSubstr(" keys.stale.write ")));
  EXPECT_THAT(listed("check --user --seed 9"),
              AllOf(HasSubstr(" memory/mw_type=1 "), HasSubstr(" stress/seed=9 ")));
  EXPECT_EQ(jq(tool("stress --list --json --only stress.read").out, "."), R"(["stress.read"])");
}

TEST(List, TheManualHasEachRungInItsPlace) {
  EXPECT_EQ(shell(R"(sed -n '/^| Rung /,/^$/s/^| `\([a-z]*\)`.*/\1/p' Documentation/check.md)"),
            shell("krping check --list --disruptive | grep -v /"));
}

TEST(List, EachStepCanBeChosenByTheNameThatItPrints) {
  EXPECT_EQ(shell(R"(for id in $(krping check --list | grep / | grep -vF .); do
                       krping check --list --only "$id" | grep / | grep -vF . | diff - <(echo "$id"); done; true)"),
            "");
}

TEST(List, OnlyAndSkipTakeRungsStepsAndCases) {
  const std::pair<const char*, const char*> choices[] = {
      {"--only ping,io", "device ping ping/one io io/validate"},
      {"--only ' Ping , io,' --skip device", "ping ping/one io io/validate"},
      {"--only fr=2+fr/fr=4 --only connect", "device connect connect/send fr fr/fr=2 fr/fr=4"},
      {"--only latency/wlat,size=64,ping", "device ping ping/one latency latency/wlat,size=64"},
      {"--only latency --skip rlat,slat --skip '*,size=4k'", "device latency latency/wlat,size=64"},
      {"--only basic.read,conform/basic.write",
       "device conform conform/suite conform/basic.read conform/basic.write"},
      {"--only 'conform/basic.r*' --skip 'basic.re??_*,basic.reg-mr'",
       "device conform conform/suite conform/basic.read"},
      {"--only stress.read", "device stress stress/seed=1 stress/stress.read"},
  };
  for (const auto& [flags, names] : choices)
    EXPECT_EQ(listed(std::string("check ") + flags), std::string(names) + "\n") << flags;
  EXPECT_EQ(listed("conform --only 'basic.read, basic.send' --only basic.write --skip basic.send"),
            "basic.read basic.write\n");
}

TEST(List, WhatMatchesNothingIsRefusedByName) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"check 127.0.0.1 --user --only ping,pong", "--only pong matches no"},
      {"check --list --skip fr/fr=7", "--skip fr/fr=7 matches no"},
      {"check --list --only fr/keys", "fr/keys"},
      {"check --list --user --only memory/reg", "memory/reg"},
      {"check --list --only ,", "at least one"},
      {"check --list --only ping --skip 'p*'", "nothing to run"},
      {"check --list --only $(krping conform --list | paste -sd,)", "255"},
      {"conform --list --only keys,kees", "kees"},
      {"stress --list --skip stress", "nothing to run"},
  };
  for (const auto& [arguments, words] : mistakes) EXPECT_THAT(tool(arguments), Exits(2, words)) << arguments;
}

}  // namespace
}  // namespace krping::test
