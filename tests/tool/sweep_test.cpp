// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The points of a sweep, and what `report` and `compare` make of them.
#include "saved.hpp"

namespace krping::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Ran drySweep(const std::string& flags) {
  return tool("sweep " + flags + " 127.0.0.1 --user --dry-run --repeat 1");
}
std::string pointsOf(const std::string& flags) {
  return jq(drySweep(flags + " --json").out, R"(.points | join(" "))");
}

// Every point gets these figures, and a bandwidth that `rate` computes from it.
std::string measured(const std::string& flags, const std::string& rate, const std::string& name,
                     const std::string& more = ".") {
  return scratchFile(
      name, jq(drySweep(flags + " --json").out,
               fmt::format(".cases[] |= (.headline = \"bytes_per_sec\" | .figures = "
                           "{{bytes_per_sec: [({0}), ({0}), ({0})], cpu_ns_per_op: [90, 90, 90]}} | {1})",
                           rate, more)));
}

TEST(Sweep, GoesOverAnyOption) {
  EXPECT_EQ(pointsOf("bw --op READ,write,read"), "bw/op=read bw/op=write");
  EXPECT_EQ(pointsOf("slat --over cq"), "slat/cq=softirq slat/cq=workqueue slat/cq=direct");
  EXPECT_EQ(pointsOf("bw --over duplex"), "bw/duplex=0 bw/duplex=1");
  EXPECT_EQ(pointsOf("bw --over post-list=1..3"), "bw/post_list=1 bw/post_list=2 bw/post_list=3");
  EXPECT_EQ(pointsOf("bw --inline 0..2"), "bw/inline=0 bw/inline=1 bw/inline=2");
  EXPECT_EQ(pointsOf("rtt --delay 2ms,1000us"), "rtt/delay=1ms rtt/delay=2ms");
  EXPECT_EQ(pointsOf("fr --fr 1,2"), "fr/fr=1 fr/fr=2");
}

TEST(Sweep, ASecondAxisMakesASeriesOfEachValue) {
  EXPECT_EQ(pointsOf("bw --op write,read --sizes 64,1k"),
            "bw,op=write/size=64 bw,op=write/size=1k bw,op=read/size=64 bw,op=read/size=1k");
  EXPECT_EQ(pointsOf("bw --count 1,2 --sizes 64"), "bw,count=1/size=64 bw,count=2/size=64");
  EXPECT_THAT(drySweep("bw --qp-counts 1,2,4 --threads 1,2"),
              AllOf(Exits(0, "\n\n# bw,threads=2 to "), Exits(0, " 1  skip: threads may be at most qps")));
  EXPECT_THAT(drySweep("bw --cq direct,softirq --format csv"), Exits(0, "test,device,cq,result"));
  EXPECT_THAT(drySweep("bw --cq direct,softirq --format csv"), Exits(0, "\nbw,,softirq,pass"));
}

TEST(Sweep, HasOnlyPointsThatMeanSomething) {
  EXPECT_EQ(pointsOf("bw --op fetch_add"), "bw,op=fetch_add/size=8");
  EXPECT_EQ(pointsOf("bw --op read,compare_swap --sizes 64,1k"),
            "bw,op=read/size=64 bw,op=read/size=1k bw,op=compare_swap/size=8");
  EXPECT_THAT(pointsOf("slat --transport ud"), testing::EndsWith("/size=4k"));
  EXPECT_EQ(jq(drySweep("rlat --over op --json").out,
               R"([.cases[] | select(.result == "pass").label] | join(" "))"),
            "read fetch_add compare_swap");
  EXPECT_THAT(drySweep("bw --op read --inline 0,64"), Exits(2, "inline has no effect"));
}

TEST(Sweep, AListOfCpusIsOneValue) {
  EXPECT_EQ(pointsOf("bw --cpu 0-3,8 --sizes 64"), "bw,cpu=0-3+8/size=64");
  EXPECT_EQ(pointsOf("bw --over cpu=0,2+4 --numa any"), "bw,numa=any/cpu=0 bw,numa=any/cpu=2+4");
  EXPECT_EQ(pointsOf("bw --numa 0,any"), "bw/numa=0 bw/numa=any");
}

TEST(Sweep, MistakesAreNamed) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"--sizes 1 --depths 2 --qp-counts 3", "one axis or two"},
      {"--sizes 1 --over size=2", "both axes"},
      {"--over colour=1", "no 'colour'"},
      {"--over txdepth", "needs its values"},
      {"--over addr=192.0.2.1", "cannot be over addr"},
      {"--over poll", "poll is one value of cq"},
      {"--over cq --poll", "cannot also be given --cq"},
      {"--op write,wrote", "'wrote'"},
      {"--op write,read --threads 2", "qps"}};
  for (const auto& [flags, words] : mistakes)
    EXPECT_THAT(drySweep(std::string("bw ") + flags), Exits(2, words)) << flags;
}

TEST(Sweep, TwoAxesShareOneChart) {
  const std::string page =
      tool("report " + measured("bw --depths 1,8 --sizes 64,1k", ".at * 1000", "two.json")).out;
  EXPECT_EQ(xpath(page, "//figure/h3/text()"), "Bandwidth against size\nCPU time against size");
  EXPECT_EQ(xpath(page, "//figure[1]/figcaption/span/text()"), "bw,txdepth=1\nbw,txdepth=8");
}

TEST(Sweep, KeywordsLabelTheirChartAndStayText) {
  const std::string file = measured("bw --over cq", "1e9", "words.json");
  const std::string page = tool("report --report-gbits " + file).out;
  EXPECT_THAT(xpath(page, "string(//figure[h3='Bandwidth against cq'])"),
              AllOf(HasSubstr("workqueue"), HasSubstr("Gb/s")));
  const std::string odd = scratchFile("odd.json", jq(readFile(file), R"(.cases[0].label = "a\u0027`b`<")"));
  EXPECT_THAT(xpath(tool("report " + odd).out, "string(//figure[1])"), HasSubstr("a??b??"));
}

TEST(Sweep, CompareJudgesEachPointOfEachSeries) {
  const std::string flags = "bw --op write,read --over cq";
  const std::string old = measured(flags, "1e9", "old.json", R"(.conditions.mtu = "4096")");
  const std::string now =
      measured(flags, R"(if .group == "bw,op=read" and .label == "direct" then 1e8 else 1e9 end)", "new.json",
               R"(.conditions.mtu = "1024" | if .at == 0 then .figures.cpu_ns_per_op[] = 900 else . end)");
  const Ran ran = tool(fmt::format("compare {} {}", old, now));
  EXPECT_THAT(ran, Exits(1, "1 regressed (6 cases and 6 figures compared)"));
  EXPECT_THAT(
      ran.out,
      AllOf(testing::ContainsRegex("slower +bw,op=read/cq=direct "), HasSubstr("mtu 4096 -> 1024"),
            testing::ContainsRegex("costs more +bw,op=read/cq=softirq +cpu_ns_per_op 90.0 ns -> 900 ns")));
}

TEST(Sweep, CompareJudgesTheOtherDirectionToo) {
  const auto duplex = [](const char* peers, const char* name) {
    return measured("bw --duplex --sizes 64", "1e9", name,
                    fmt::format(".figures.peer_bytes_per_sec = [{0}, {0}, {0}]", peers));
  };
  EXPECT_THAT(
      tool(fmt::format("compare --report-gbits {} {}", duplex("1e9", "old.json"), duplex("1e8", "new.json"))),
      Exits(1, "peer_bytes_per_sec 8.00 Gb/s -> 0.800 Gb/s"));
}

}  // namespace
}  // namespace krping::test
