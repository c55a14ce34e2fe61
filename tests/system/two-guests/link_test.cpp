// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every workload over a link that goes bad. Both guests of tools/guest/pair run these tests, in step, and
// each judges its own ends.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/workloads.hpp"

namespace krping::test {
namespace {

bool isFirstGuest() { return guest::addr() < guest::setting("PEER"); }

bool peerIsOff = false;

// Returns when the other guest has come as far. The shared folder works when the link does not.
void meet(const std::string& place) {
  if (peerIsOff) return;
  const auto sign = [&](const std::string& who) {
    const char* test = testing::UnitTest::GetInstance()->current_test_info()->name();
    return fmt::format("{}/{}.{}.{}", guest::setting("OUT"), test, place, who);
  };
  close(check(creat(sign(guest::addr()).c_str(), 0600), place));
  await("the other guest to be " + place,
        [&] { return access(sign(guest::setting("PEER")).c_str(), F_OK) == 0; });
}

class Link : public SystemTest {
 protected:
  // Under traffic netem may only be changed: rxe fails a queue pair whose packet meets a qdisc being
  // replaced.
  static void SetUpTestSuite() { shell("tc qdisc add dev $KRPING_NETDEV root netem"); }

  void TearDown() override {
    ends_.clear();
    shell(fmt::format("ip link set {0} up && ip neighbour flush dev {0}", netdev));
    impair("loss 0% delay 0ms reorder 0%");
    SystemTest::TearDown();
    meet("done");
  }

  void impair(const std::string& how) const {
    shell(fmt::format("tc qdisc change dev {} root netem {}", netdev, how));
  }

  // A server and a client of every workload on each guest, all at once, so that their waits overlap.
  void start(const std::string& amount, const std::string& timeout) {
    const std::string common = "timeout=" + timeout;
    std::vector<std::string> clients;
    for (std::string workload : kWorkloads) {
      // When rxe retries, it does a REG_MR behind the lost request again, and fails: see rnr.registration.
      if (!guest::isSiw()) {
        if (workload.starts_with("fr=6")) continue;
        if (workload.starts_with("io")) workload += ",mem_mode=mr";
      }
      const std::string where = fmt::format("{},port={}", common, guest::freshPort());
      ends_.emplace_back(fmt::format("the server of {}", workload), listen(server(where)));
      clients.push_back(fmt::format("{},addr={},{}{}", where, guest::setting("PEER"), workload, amount));
    }
    meet("listening");
    for (const std::string& options : clients) ends_.emplace_back(options, Job(client(options)));
  }

  void startEndless() {
    start(kEndless, "10");
    await("every run to be connected", [&] {
      for (auto& [name, job] : ends_)
        if (!job.running()) throw std::runtime_error(name + " has ended:\n" + job.wait().report);
      return std::ranges::count(rows(), guest::device(), &Row::device) == std::ssize(ends_);
    });
    meet("connected");
  }

  void expectOfEveryEnd(const testing::Matcher<const Outcome&>& verdict) {
    for (auto& [name, job] : ends_) EXPECT_THAT(job.wait(), verdict) << name;
    meet("judged");
  }

  const std::string netdev = guest::setting("NETDEV");

 private:
  std::vector<std::pair<std::string, Job>> ends_;
};

TEST_F(Link, LosesOnePacketInAHundred) {
  impair("loss 1%");
  start(",count=30", "30");
  expectOfEveryEnd(Passed());
  EXPECT_THAT(shell("tc -s qdisc show dev " + netdev), testing::ContainsRegex("dropped [1-9]"));
}

TEST_F(Link, DelaysAndReorders) {
  impair("delay 5ms reorder 2%");
  start(",count=10", "30");
  expectOfEveryEnd(Passed());
}

TEST_F(Link, IsCut) {
  startEndless();
  impair("loss 100%");
  expectOfEveryEnd(Failed(ETIMEDOUT));
}

TEST_F(Link, IsTakenDown) {
  startEndless();
  // A dead port drops what is sent to it. QEMU's would hold it back instead, and jam the sender's ring.
  if (!isFirstGuest()) impair("loss 100%");
  meet("unplugged");
  if (isFirstGuest()) shell(fmt::format("ip link set {} down", netdev));
  // rxe fails a queue pair that cannot send, and gives no better status than a flush.
  const bool mayFlush = isFirstGuest() && !guest::isSiw();
  expectOfEveryEnd(AnyOf(Failed(ETIMEDOUT), mayFlush ? Failed(EIO, "flushed") : Failed(ETIMEDOUT)));
  // It fails the connection manager's own queue pair too, and for good.
  if (mayFlush) guest::deleteDevice();
}

// This must come last. A guest powers off when its command ends, and takes no leave of anybody.
TEST_F(Link, EndsAtAPeerThatIsPoweredOff) {
  startEndless();
  if (!isFirstGuest()) {
    std::fflush(stdout);
    _exit(testing::UnitTest::GetInstance()->Passed() ? 0 : 1);
  }
  peerIsOff = true;
  expectOfEveryEnd(Failed(ETIMEDOUT));
  passingPair("", "count=3,validate");
  shell("rmmod rdma_krping");
}

}  // namespace
}  // namespace krping::test
