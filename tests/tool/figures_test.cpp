// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the program makes of a run's figures: its summary, and floors.
#include "agent.hpp"

namespace krping::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kStream =
    "result=pass\ncommand=client,addr=192.0.2.1,bw,op=read\ntest=bw\nrole=client\ndevice=mlx5_0\nsize=65536\n"
    "txdepth=128\nqps=4\niterations=1000\nelapsed_ns=5000000\nops_per_sec=200000\nbytes_per_sec=12000000000\n"
    "lat_avg_ns=2100\nlat_p50_ns=2000\n";

std::string summaryWith(const std::string& keys, const std::string& flags = "") {
  return conformWith({kStream + keys}, 0, flags).out;
}

Ran heldTo(const std::string& floors, const std::string& keys = "") {
  return runOnAgent("run", {kStream + keys}, 0, floors);
}

TEST(Summary, GivesTheShapeOfAStreamAndBothUnits) {
  EXPECT_THAT(summaryWith(""), AllOf(HasSubstr("\nop read, size 65536, depth 128, 4 QPs\n"),
                                     HasSubstr("200 kop/s, 12.0 GB/s (96.0 Gb/s)\n"), Not(HasSubstr("CPU"))));
  EXPECT_THAT(summaryWith("bytes_per_sec=1000000\n", "--report-gbits"),
              HasSubstr(", 0.00800 Gb/s (1.00 MB/s)\n"));
}

TEST(Summary, QueueingIsLatencyOnlyAtARate) {
  EXPECT_THAT(summaryWith(""), AllOf(HasSubstr("\ntime in the queue p50"), Not(HasSubstr("latency"))));
  EXPECT_THAT(summaryWith("rate=200000\n"),
              AllOf(HasSubstr("paced at 200 kop/s\n"), HasSubstr("\nlatency p50")));
  EXPECT_THAT(summaryWith("test=io\n"), HasSubstr("\nlatency p50"));
}

TEST(Summary, DuplexHasEachDirectionAndTheSum) {
  EXPECT_THAT(summaryWith("peer_bytes_per_sec=6000000000\npeer_ops_per_sec=100000\n"),
              HasSubstr("  this end  200 kop/s  12.0 GB/s (96.0 Gb/s)\n"
                        "  the peer  100 kop/s  6.00 GB/s (48.0 Gb/s)\n"
                        "  the sum   300 kop/s  18.0 GB/s (144 Gb/s)\n"));
}

TEST(Summary, HasWhatWasGrantedAndWhatItCost) {
  EXPECT_THAT(
      summaryWith("op=send\ntransport=ud\nlost_msgs=7\ncpu_ns_per_op=80\npeer_cpu_ns_per_op=1500\nmtu="
                  "4096\ncpus=0-3+8\n"),
      AllOf(HasSubstr("op send, size 65536, depth 128, 4 QPs, transport ud\nwith mtu 4096, cpus 0-3+8\n"),
            HasSubstr("messages lost: 7\nCPU time for each operation: 80.0 ns here, 1.50 us at the peer\n")));
}

TEST(Floor, EachUnitMeansWhatItSays) {
  for (const char* met :
       {"--min-bandwidth 96Gb/s", "--min-bandwidth 96gbps", "--min-bandwidth '96000 Mbit/s'",
        "--min-bandwidth 12GB/s", "--min-bandwidth 11.17GiB/s", "--min-rate 200000", "--min-rate 0.2Mpps",
        "--min-rate 2e5", "--max-latency 2us", "--max-latency 2µs", "--max-latency 0.002ms"})
    EXPECT_THAT(heldTo(met), Exits(0, "result=pass")) << met;
  for (const char* missed :
       {"--min-bandwidth 96.1Gb/s", "--min-bandwidth 13GBps", "--min-bandwidth 11.18GiB/s", "--min-rate 201k",
        "--min-rate 1m", "--max-latency 1999ns"})
    EXPECT_THAT(heldTo(missed), Exits(1, "symptom=floor")) << missed;
}

TEST(Floor, AnAmountThatIsUnclearIsRefused) {
  for (const char* typed :
       {"--min-bandwidth 90", "--min-bandwidth 90G", "--min-bandwidth 1,5Gb/s", "--min-bandwidth -1Gb/s",
        "--min-rate nan", "--min-rate 1e30", "--min-rate ''", "--min-rate 5Gb/s", "--max-latency 2"})
    EXPECT_THAT(heldTo(typed), Exits(2, "takes an amount such as")) << typed;
  for (const std::string subcommand : {"bw", "sweep bw"})
    EXPECT_THAT(tool(subcommand + " 192.0.2.1 --user --dry-run --max-latency 2us"),
                Exits(2, "needs bw to have a --rate"));
}

TEST(Floor, HoldsForEachDirectionAndNeedsItsFigure) {
  EXPECT_THAT(heldTo("--min-bandwidth 90Gb/s", "peer_bytes_per_sec=6000000000\n"),
              Exits(1,
                    "the other direction's bandwidth is 6.00 GB/s (48.0 Gb/s), under --min-bandwidth 11.2 "
                    "GB/s (90.0 Gb/s)"));
  EXPECT_THAT(runOnAgent("run", {"result=pass\ncommand=client,bw\n"}, 0, "--min-rate 1"),
              Exits(1, "the run has no rate"));
}

TEST(Floor, AMissIsSavedWithItsFigures) {
  const std::string saved = scratch("floor.json");
  EXPECT_THAT(heldTo("--min-rate 1M --save " + saved, "mtu=1024\n"), Exits(1));
  EXPECT_EQ(jq(readFile(saved), "[.result, .floors, (.cases[0] | .code, .figures.ops_per_sec, .conditions)]"),
            R"(["fail",{"min_ops_per_sec":1000000},"floor",[200000],{"mtu":"1024"}])");
  EXPECT_THAT(tool("report " + saved).out,
              AllOf(HasSubstr("Floors: min_ops_per_sec 1.00 Mop/s"), HasSubstr("mtu 1024")));
}

}  // namespace
}  // namespace krping::test
