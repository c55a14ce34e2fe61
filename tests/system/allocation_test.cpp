// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The kernel's failslab fails one allocation after another: ours, and those that the RDMA core and the driver
// make when we call them.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "harness/system_test.hpp"
#include "harness/workloads.hpp"

namespace krping::test {
namespace {

uint64_t hex(const std::string& text) { return std::stoull(text, nullptr, 16); }

// A module's text, or one function of it.
struct Code {
  explicit Code(const std::string& module, const std::string& function = "") : module(module) {
    const std::string listing = function.empty() ? R"(-h | awk '$2 == ".text" { print 0, $3 }')"
                                                 : "-t | awk '$6 == \"" + function + "\" { print $1, $5 }'";
    const std::string words = shell(fmt::format("objdump $(modinfo -n {}) {}", module, listing));
    offset = hex(words);
    size = hex(words.substr(words.find(' ')));
  }
  // Two neighbours, since failslab spares only one range.
  Code(const Code& one, const Code& other)
      : module(one.module),
        offset(std::min(one.offset, other.offset)),
        size(std::max(one.offset + one.size, other.offset + other.size) - offset) {}
  uint64_t start() const { return hex(readFile("/sys/module/" + module + "/sections/.text")) + offset; }

  std::string module;
  uint64_t offset;
  uint64_t size;
};

// Arms failslab for the allocations that have the module on their stack.
class FailSlab {
 public:
  static bool present() { return access(kFolder, F_OK) == 0; }

  FailSlab() {
    static const Code ours("rdma_krping");
    // The stock drivers mishandle a failure in these: see Documentation/drivers.md.
    static const Code spared = guest::isSiw() ? Code(Code("siw", "siw_connect"), Code("siw", "siw_accept"))
                                              : Code("rdma_rxe", "rxe_qp_from_attr");
    setRange("require", ours);
    setRange("reject", spared);
    set("ignore-gfp-wait", 0);
    set("verbose", 0);
    set("times", 0);
    set("probability", 100);
    // This test's own looks at /proc/krping are spared. New kernel threads inherit the mark.
    set("task-filter", 1);
    shell("for task in /proc/[0-9]*; do [[ -e $task/exe ]] || echo 1 >$task/make-it-fail; done; true");
  }
  ~FailSlab() { set("probability", 0); }

  // The kernel never resets its count of allocations, and fails one when that is a multiple of the interval.
  void failNth(uint64_t nth) {
    set("interval", counted += nth);
    set("times", 1);
  }

  // If it has not struck, it is spent on idle servers, so that the kernel's count is known again.
  bool struck() {
    const bool inTime = spent();
    while (!spent()) writeFile(kProc, "server,port=1,wait=1us");
    return inTime;
  }

 private:
  static constexpr const char* kFolder = "/sys/kernel/debug/failslab/";

  static void setRange(const std::string& name, const Code& code) {
    set(name + "-start", code.start());
    set(name + "-end", code.start() + code.size);
  }

  static void set(const std::string& name, uint64_t value) {
    EXPECT_EQ(writeFile(kFolder + name, std::to_string(value)), 0) << name;
  }
  static bool spent() { return readFile(std::string(kFolder) + "times") == "0\n"; }

  static inline uint64_t counted = 0;
};

class Allocation : public OptionsTest {
 protected:
  void SetUp() override {
    OptionsTest::SetUp();
    if (!FailSlab::present()) GTEST_SKIP() << "this kernel has no failslab";
  }

  // Most allocations are common to all workloads, so by default each takes the sample that the seed gives it.
  static void sweep(const std::function<void()>& runAndJudge) {
    const uint64_t stride = guest::thorough() ? 1 : 37;
    FailSlab slab;
    uint64_t strikes = 0;
    for (uint64_t nth = 1 + guest::pick(stride); !HasFailure(); nth += stride, ++strikes) {
      SCOPED_TRACE(fmt::format("allocation {}", nth));
      slab.failNth(nth);
      runAndJudge();
      if (!slab.struck()) break;
    }
    EXPECT_GE(strikes * stride, 50U) << "failslab does not see the module's allocations";
  }
};

// For the end that binds a socket of siw: inet_csk_get_port() says EADDRINUSE when it cannot allocate.
testing::Matcher<const Outcome&> OutOfMemory() {
  if (guest::isSiw()) return AnyOf(Failed(ENOMEM), Failed(EADDRINUSE));
  return Failed(ENOMEM);
}

using PairAllocation = Allocation;

TEST_P(PairAllocation, FailsInTurn) {
  sweep([&] {
    const std::string where = fmt::format("port={},", guest::freshPort());
    Job serving(server(where));
    await("the server",
          [&] { return !serving.running() || std::ranges::count(rows(), "listen", &Row::state); });
    if (!serving.running()) return [&] { EXPECT_THAT(serving.wait(), OutOfMemory()); }();

    const Outcome driven = run(client(where + GetParam() + ",count=2"));
    const bool unvisited = std::ranges::count(rows(), "listen", &Row::state) != 0;
    const Outcome served = unvisited ? serving.stop() : serving.wait();
    // A driver can make up for some losses. One that cannot reach its peer's end shows there as a farewell.
    const auto both = testing::Pair(Passed(), Passed());
    const auto clients = testing::Pair(OutOfMemory(), AnyOf(Failed(ENOMEM), Failed(ECONNRESET), Stopped()));
    const auto servers = testing::Pair(AnyOf(Failed(ECONNRESET), Failed(ECONNREFUSED)), Failed(ENOMEM));
    EXPECT_THAT(std::pair(driven, served), AnyOf(both, clients, servers));
  });
}

INSTANTIATE_TEST_SUITE_P(, PairAllocation, testing::ValuesIn(kWorkloads), optionsName);
INSTANTIATE_TEST_SUITE_P(Once, PairAllocation, testing::ValuesIn(kSingleShots), optionsName);

using SoloAllocation = Allocation;

TEST_P(SoloAllocation, FailsInTurn) {
  sweep([] {
    EXPECT_THAT(run(fmt::format("{},addr={}", GetParam(), guest::addr())), AnyOf(Passed(), OutOfMemory()));
  });
}

INSTANTIATE_TEST_SUITE_P(, SoloAllocation,
                         testing::Values("conform,only=keys.stale.write", "stress,count=5,size=256,seed=1"),
                         optionsName);

// What a writer allocates itself: the command, the control block and the thread. Not each failure can refuse
// the write: kmemleak has a reserve for its own records, which count too, and kvmalloc goes on to vmalloc.
TEST_F(Allocation, OfTheWriterFailsInTurn) {
  constexpr int kNotReached = 200;
  const FailSlab slab;
  std::vector<std::string> reasons;
  for (int nth = 1; !HasFailure(); ++nth) {
    const File proc(kProc, O_RDWR);
    Process writer([&] {
      writeFile("/proc/self/fail-nth", std::to_string(nth));
      const int error = proc.write(server("wait=1ms"));
      return error == ETIMEDOUT && readFile("/proc/self/fail-nth") != "0\n" ? kNotReached : error;
    });
    if (writer.wait() == kNotReached) break;
    const Outcome outcome{writer.wait(), proc.read()};
    if (outcome.error == ENOMEM) reasons.push_back(outcome["reason"]);
    // Until there is a control block, there is no report.
    if (outcome.error == ENOMEM && outcome.report.empty()) continue;
    EXPECT_THAT(outcome, AnyOf(Failed(ENOMEM), Failed(ETIMEDOUT, "no client came"))) << "allocation " << nth;
  }
  EXPECT_GE(std::ranges::count(reasons, ""), 2) << "the command, and the control block";
  EXPECT_THAT(reasons, testing::Contains(HasSubstr("no thread for the run")));
  EXPECT_GE(reasons.size(), 5U);
}

}  // namespace
}  // namespace krping::test
