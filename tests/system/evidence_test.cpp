// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Tracepoints, `krping status`, and a page from the module's own report.
#include "harness/system_test.hpp"
#include "harness/tool.hpp"

namespace krping::test {
namespace {

using testing::ContainsRegex;
using Evidence = SystemTest;

TEST_F(Evidence, TracepointsFollowARun) {
  const std::string tracing = "/sys/kernel/debug/tracing/";
  if (access((tracing + "events").c_str(), F_OK) != 0) GTEST_SKIP() << "the kernel has no tracing";
  // Recording commands would patch the scheduler under the emulator's other CPU.
  ASSERT_EQ(writeFile(tracing + "options/record-cmd", "0"), 0);
  ASSERT_EQ(writeFile(tracing + "events/krping/enable", "1"), 0);
  passingPair("", "count=2,size=100");
  if (!guest::isSiw()) {
    EXPECT_THAT(run(fmt::format("conform,addr={},only=events.sq_drained", guest::addr())), Passed());
  }
  ASSERT_EQ(writeFile(tracing + "events/krping/enable", "0"), 0);

  const std::string trace = readFile(tracing + "trace");
  for (const char* line : {"krping_post_send: qp=[0-9]+ cqe=[^ ]+ opcode=READ flags=[^ ]+ length=100 lkey=0x",
                           "krping_post_recv: qp=[1-9]", "krping_completion: cqe=[^ ]+ status=0 ",
                           "krping_cm_event: id=[^ ]+ status=0 event=established",
                           "krping_verdict: run=[0-9]+ result=pass errno=0"})
    EXPECT_THAT(trace, ContainsRegex(line));
  if (!guest::isSiw()) {
    EXPECT_THAT(trace, HasSubstr("krping_async_event: device=rxe0 event=send queue drained"));
  }
}

TEST_F(Evidence, StatusListsEachRunWithItsPeerAndRate) {
  EXPECT_THAT(tool("status"), Exits(0, "No runs"));
  Job serving = listen(server());
  Job pinging(client());
  awaitTraffic();
  EXPECT_THAT(tool("status").out, ContainsRegex(fmt::format("running +ping +client +{} +{} +{} +[1-9]",
                                                            guest::device(), guest::addr(), port)));
  EXPECT_EQ(jq(tool("status --json").out,
               "map([.role, .peer, .ops_per_sec != null] | join(\" \")) | sort | join(\", \")"),
            fmt::format("client {0} true, server {0} true", guest::addr()));
  pinging.stop();
  serving.wait();
}

TEST_F(Evidence, ThePageTakesTheModulesReport) {
  const Outcome outcome = run(fmt::format("conform,addr={},only=basic.write", guest::addr()));
  const Ran ran = tool("report " + scratchFile("report", outcome.report));
  ASSERT_THAT(ran, Exits(0));
  EXPECT_EQ(xpath(ran.out, "string(//tr[contains(td[2], 'basic.write')]/td[1])"), "pass");
}

}  // namespace
}  // namespace krping::test
