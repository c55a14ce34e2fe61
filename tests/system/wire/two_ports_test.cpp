// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Two devices of one guest, with a cable between them that may be bad.
#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class Cable : public SystemTest {
 protected:
  void SetUp() override {
    SystemTest::SetUp();
    execute("tests/system/cable up");
  }
  void TearDown() override {
    guest::plant("none");
    execute("tests/system/cable down");
    guest::imitate("none");
    SystemTest::TearDown();
  }

  static Ran check(const std::string& flags) {
    return tool("check 198.51.100.1 --src-addr 198.51.100.2 " + flags);
  }
  static Outcome walk(const std::string& netem, int steps, const std::string& options = "") {
    const std::string report = shell(fmt::format("tests/system/bad-cable '{}' {} seed={},{}", netem, steps,
                                                 1 + guest::pick(1000), options));
    return {0, report};
  }
};

TEST_F(Cable, CheckTestsBothDevicesAndSeesTheTrafficCross) {
  const std::string saved = scratch("both.json");
  const std::string part =
      guest::thorough() ? "" : "--only 'conform/*basic*+conform/*atomics*+conform/*retries*'";
  EXPECT_THAT(check(part + " --save " + saved), Exits(0, "in both directions"));
  const std::string results = readFile(saved);
  EXPECT_EQ(jq(results, "[.client.device, .server.device] | join(\" \")"), "rxe2 rxe1");
  for (const char* name : {"basic.write", "reverse:basic.write", "reverse:retries.exhausted.read", "crossed"})
    EXPECT_EQ(jq(results, fmt::format(".cases[] | select(.name == \"{}\").result", name)), "pass") << name;
}

// TCP takes the kernel's short cut to its own addresses.
TEST_F(Cable, CheckSaysIfTheTrafficHasStayedInTheHost) {
  shell(R"(modprobe siw; for n in 1 2; do
    ip link add idle$n up type dummy; ip address add 203.0.113.$n/24 dev idle$n
    rdma link add siw$n type siw netdev idle$n; done)");
  EXPECT_THAT(tool("check 203.0.113.1 --src-addr 203.0.113.2 --only 'conform/*basic*'").out,
              HasSubstr("the traffic did not leave the host"));
  shell("for n in 1 2; do rdma link delete siw$n; ip link delete idle$n; done");
}

TEST_F(Cable, EveryByteIsRightWhateverBefallsThePackets) {
  guest::imitate("bears_late_acks");
  for (const auto& [netem, counter] : {std::pair{"loss 3%", "out_of_seq_request"},
                                       {"duplicate 10%", "duplicate_request"},
                                       {"corrupt 3%", "out_of_seq_request"},
                                       {"delay 200us reorder 80%", "out_of_seq_request"}}) {
    SCOPED_TRACE(netem);
    // A walk checks all of its memory once in 2,048 steps.
    const Outcome outcome = walk(netem, guest::thorough() ? 20000 : 2100);
    ASSERT_THAT(outcome, AllOf(Reports("result", "stopped"), Reports("expected_failures", "0")));
    EXPECT_GT(outcome.number(fmt::format("peer_counter_{}", counter)), 0U);
  }
}

TEST_F(Cable, BugsInRetryAndReplayAreFound) {
  for (const auto& [bug, netem, operations] :
       {std::tuple{"replayed_atomic_acts", "duplicate 10%", "fetch_add"},
        {"replay_forgets_result", "loss 5%", "fetch_add"},
        {"retry_rereads_start", "loss 5%", "read"},
        {"replay_ignores_address", "loss 5%", "read"},
        {"response_gap_is_skipped", "loss 5%", "read"},
        {"gap_is_skipped", "loss 5%", "write"},
        {"damage_is_accepted", "corrupt 5%", "write"}}) {
    guest::plant(bug);
    EXPECT_THAT(walk(netem, 20000, fmt::format("timeout=2,ops={}", operations)), Reports("result", "fail"))
        << bug;
  }
}

}  // namespace
}  // namespace krping::test
