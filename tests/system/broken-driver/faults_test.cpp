// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A fault in something that many cases rely on fails only the cases that are about it.

#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

struct Fault {
  const char* bug;
  const char* failures;
  int leastPassed;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.bug; }

constexpr Fault kFaults[] = {
    {"read_length_is_zero",
     "fields.byte_len.read:byte_len fields.byte_len.fetch_add:byte_len fields.byte_len.compare_swap:byte_len",
     300},
    {"local_invalidation_refused", "basic.local_inv:post_refused", 240},
    {"inline_is_empty", "basic.inline:data", 300},
};

class OneFault : public SystemTest, public testing::WithParamInterface<Fault> {
 protected:
  ~OneFault() override { guest::plant("none"); }
};

TEST_P(OneFault, FailsFewCasesAndTheRestRun) {
  guest::plant(GetParam().bug);
  const Ran ran = tool("check $KRPING_ADDR --only connect,conform,stress,io --skip endurance --json");
  EXPECT_EQ(ran.status, 1);
  EXPECT_EQ(jq(ran.out, R"([.cases[] | select(.result == "fail" and .name != "suite") | .name + ":" + .code]
                           | join(" "))"),
            GetParam().failures);
  EXPECT_GT(std::stoi(jq(ran.out, R"([.cases[] | select(.result == "pass")] | length)")),
            GetParam().leastPassed);
  EXPECT_EQ(
      jq(ran.out, R"([.cases[] | select(.group != "conform" and .result == "pass").group] | join(" "))"),
      "device connect stress io");
}

INSTANTIATE_TEST_SUITE_P(, OneFault, testing::ValuesIn(kFaults), testing::PrintToStringParamName());

}  // namespace
}  // namespace krping::test
