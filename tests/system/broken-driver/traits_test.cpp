// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping check` on an rxe that behaves as real drivers legally do. "make traits" tries each trait alone.

#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class Traits : public SystemTest {
 protected:
  ~Traits() override { guest::imitate("none"); }

  void expectCheckToPass(const std::string& flags = "") {
    const Ran ran = tool("check $KRPING_ADDR --repeat 1 --save " + saved_ + " " + flags);
    ASSERT_THAT(ran, Exits(0));
  }

  // The ladder's own steps that ended so.
  std::string steps(const std::string& result) const {
    return ask(fmt::format(R"([.cases[] | select(.group != "conform" and .result == "{}").name] | join(" "))",
                           result));
  }
  int casesPassed() const {
    return std::stoi(ask(R"([.cases[] | select(.group == "conform" and .result == "pass")] | length)"));
  }
  std::string whySkipped(const std::string& name) const {
    return ask(fmt::format(R"(.cases[] | select(.name == "{}" and .result == "skip").reason)", name));
  }

 private:
  std::string ask(const std::string& filter) const { return jq(readFile(saved_), filter); }

  const std::string saved_ = scratch("traits.json");
};

TEST_F(Traits, OfRequestsAndCompletionsPass) {
  guest::imitate(
      "dma,no_inline,empty_sge_is_2g,stale_fields,slots_freed_by_polling,events,srqs_refused,mapping_sleeps,"
      "small_pages,hides_driver_id");
  expectCheckToPass();
  EXPECT_EQ(steps("skip"), "");
  EXPECT_GT(casesPassed(), 320);
  EXPECT_THAT(whySkipped("basic.inline"), HasSubstr("no inline data"));
  EXPECT_THAT(whySkipped("sge.empty_pieces.send"), HasSubstr("is not empty"));
  EXPECT_THAT(whySkipped("srq.in_order.send"), HasSubstr("only to user space"));
  EXPECT_EQ(jq(tool("devices --json").out, ".[0].driver_id"), "rxe");
}

TEST_F(Traits, OfRegionsAndLimitsPass) {
  guest::imitate(
      "mapping_serves_once,short_page_lists,iova_for_rkey_only,checks_at_post,no_srqs,few_sges,no_atomics,"
      "little_inline");
  expectCheckToPass();
  EXPECT_EQ(steps("skip"), "size=1m");
  EXPECT_GT(casesPassed(), 280);
  EXPECT_THAT(whySkipped("basic.fetch_add"), HasSubstr("no atomics"));
  EXPECT_THAT(whySkipped("srq.in_order.send"), HasSubstr("no shared receive queues"));
}

TEST_F(Traits, WithoutFastRegistrationSendsAreTestedAndTheRestIfAllowed) {
  guest::imitate("no_fast_registration");
  expectCheckToPass();
  EXPECT_EQ(steps("pass"),
            "server send send,size=1025 send,size=65535 seed=1 slat,size=64 slat,size=4k bw,op=send,size=64 "
            "bw,op=send,size=4k bw,op=send,size=64k");
  EXPECT_GT(casesPassed(), 50);
  EXPECT_THAT(tool("check $KRPING_ADDR --only connect,ping"), Exits(0, "READ and WRITE need --mem-mode dma"));

  expectCheckToPass("--mem-mode dma --only sizes,conform,stress,io --skip endurance");
  EXPECT_EQ(steps("skip"), "");
  EXPECT_GT(casesPassed(), 120);
}

TEST_F(Traits, WithoutKernelVerbsCheckSaysSo) {
  guest::imitate("_no_kernel_verbs");
  EXPECT_THAT(tool("check $KRPING_ADDR"), Exits(1, "rxe0 has no kernel verbs"));
  EXPECT_THAT(run("conform,addr=" + guest::addr()), Failed(ENODEV, "no kernel verbs"));
  // It has no management queue pair, which the fixture has counted.
  guest::imitate("none");
}

}  // namespace
}  // namespace krping::test
