// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every workload over a link that goes bad. Both guests of tools/guest/pair run these tests, in step, and
// each judges its own ends. Rows of expectations/ name a run as link/FAULT/TEST: link/loss/fr=6.

#include <fcntl.h>
#include <krping/host.h>
#include <unistd.h>

#include <algorithm>

#include "krping/expect/expectations.hpp"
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

struct End {
  std::string name;  // in rows
  std::string command;
  Job job;
};

using expect::Ruling;

class Link : public SystemTest {
 protected:
  // Under traffic netem may only be changed: rxe fails a QP whose packet meets a qdisc being
  // replaced.
  static void SetUpTestSuite() { shell("tc qdisc add dev $KRPING_NETDEV root netem"); }

  void SetUp() override {
    SystemTest::SetUp();
    ASSERT_TRUE(expected.load("", {guest::setting("DRIVER"), kp_kernel_release()}));
  }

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
  void start(const std::string& fault, const std::string& amount, const std::string& timeout) {
    std::vector<std::pair<std::string, std::string>> workloads{
        {"io_mr", "io,txdepth=4,validate,mem_mode=mr"}};
    for (const std::string workload : kWorkloads)
      workloads.emplace_back(workload.substr(0, workload.find(',')), workload);

    std::vector<std::pair<std::string, std::string>> clients;
    for (const auto& [test, workload] : workloads) {
      const std::string name = fmt::format("link/{}/{}", fault, test);
      const std::string where = fmt::format("timeout={},port={}", timeout, guest::freshPort());
      if (expected.skip(name) != nullptr) continue;
      ends_.push_back({name, server(where), listen(server(where))});
      clients.emplace_back(
          name, client(fmt::format("{},addr={},{}{}", where, guest::setting("PEER"), workload, amount)));
    }
    meet("listening");
    for (const auto& [name, command] : clients) ends_.push_back({name, command, Job(command)});
  }

  void startEndless(const std::string& fault) {
    start(fault, kEndless, "10");
    await("every run to be connected", [&] {
      for (auto& [name, command, job] : ends_)
        if (!job.running()) throw std::runtime_error(command + " has ended:\n" + job.wait().report);
      return std::ranges::count(rows(), guest::device(), &Row::device) == std::ssize(ends_);
    });
    meet("connected");
  }

  void expectOfEveryEnd(const testing::Matcher<const Outcome&>& verdict) {
    for (auto& [name, command, job] : ends_) {
      const Outcome outcome = job.wait();
      const std::optional<Symptom> symptom = findSymptom(outcome["symptom"]);
      const Ruling ruling =
          symptom ? Ruling::onFailure({&expected, 1}, name, *symptom) : Ruling{Ruling::pass};
      if (ruling.kind == Ruling::xfail)
        fmt::print("XFAIL {}: {}\n", name, ruling.row->reason);
      else
        EXPECT_THAT(outcome, verdict) << name << ": " << command;
    }
    meet("judged");
  }

  const std::string netdev = guest::setting("NETDEV");
  expect::Expectations expected;

 private:
  std::vector<End> ends_;
};

TEST_F(Link, LosesOnePacketInAHundred) {
  impair("loss 1%");
  start("loss", ",count=30", "30");
  expectOfEveryEnd(Passed());
  EXPECT_THAT(shell("tc -s qdisc show dev " + netdev), testing::ContainsRegex("dropped [1-9]"));
}

TEST_F(Link, DelaysAndReorders) {
  impair("delay 5ms reorder 2%");
  start("reorder", ",count=10", "30");
  expectOfEveryEnd(Passed());
}

TEST_F(Link, IsCut) {
  startEndless("cut");
  impair("loss 100%");
  expectOfEveryEnd(Failed(ETIMEDOUT));
}

TEST_F(Link, IsTakenDown) {
  startEndless(isFirstGuest() ? "down" : "cut");
  // A dead port drops what is sent to it. QEMU's would hold it back instead, and jam the sender's ring.
  if (!isFirstGuest()) impair("loss 100%");
  meet("unplugged");
  if (isFirstGuest()) shell(fmt::format("ip link set {} down", netdev));
  expectOfEveryEnd(Failed(ETIMEDOUT));
  // A driver that fails the QPs that cannot send fails the connection manager's too, and for good.
  if (isFirstGuest() && expected.warnsOf("link/down/ping")) guest::deleteDevice();
}

// This must come last. A guest powers off when its command ends, and takes no leave of anybody.
TEST_F(Link, EndsAtAPeerThatIsPoweredOff) {
  startEndless("cut");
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
