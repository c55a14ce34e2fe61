// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A warning of the kernel fails the conformance case that caused it, and no other.
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class KernelWarning : public SystemTest {
 protected:
  ~KernelWarning() override { guest::plant("none"); }
};

const std::string kFailed = R"([.cases[] | select(.result == "fail").name])";

TEST_F(KernelWarning, FailsItsCaseInTheModule) {
  guest::plant("_warns");
  const Ran ran = tool("conform $KRPING_ADDR --only 'keys.register*' --json");
  EXPECT_EQ(ran.status, 1);
  EXPECT_EQ(jq(ran.out, "[.result, .errno, .passed, .failed, " + kFailed + "]"),
            R"(["fail","EIO",2,1,["keys.register_other_domain"]])");
  EXPECT_THAT(jq(ran.out, ".reason"), testing::StartsWith("keys.register_other_domain: the kernel logged"));
  EXPECT_EQ(jq(ran.out, ".ktap"), R"(KTAP version 1
1..3
ok 1 keys.register_twice.write
# keys.register_other_domain: the kernel logged "Call Trace:" (see dmesg) [warning]
not ok 2 keys.register_other_domain
ok 3 keys.register_other_index
)");
}

// The "SSH client" runs the agent here.
TEST_F(KernelWarning, FailsItsCaseInUserSpaceAndOnARemoteHost) {
  guest::plant("_srq_warns");
  for (const char* where : {"--user", R"(--remote here --ssh 'sh -c "exec krping agent"')"})
    EXPECT_EQ(jq(tool(fmt::format("conform $KRPING_ADDR --only '*.empty.send' --json {}", where)).out,
                 "[.passed > 0, " + kFailed + "]"),
              R"([true,["srq.empty.send"]])")
        << where;
}

TEST_F(KernelWarning, FailsItsCaseInACheck) {
  guest::plant("_warns");
  const std::string saved = scratchFile("warned.json", "");
  Process checking("exec krping check $KRPING_ADDR --only keys,latency --format junit --save " + saved);
  await("the warning in a draft",
        [&] { return readFile(saved).contains("Call Trace") || !checking.running(); });
  checking.signal(SIGINT);
  EXPECT_EQ(checking.wait(), 1);
  EXPECT_EQ(xpath(checking.output(), "//testcase[contains(failure/@message, 'Call Trace')]/@name"),
            " name=\"keys.register_other_domain\"\n name=\"suite\"");
  EXPECT_EQ(jq(readFile(saved), kFailed), R"(["keys.register_other_domain","suite"])");
}

}  // namespace
}  // namespace krping::test
