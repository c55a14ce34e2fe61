// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/harness/nonsense.hpp"

#include "krping/base/math.hpp"
#include "krping/run/live_runs.hpp"
#include "tests/unit/harness/raw_link.hpp"

namespace krping::test {
namespace {

TEST(Nonsense, EndsInAVerdictWithEverythingFreed) {
  std::map<int, int> verdicts;
  for (u64 seed = 1; seed <= 3000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("script {}", seed));
    Random random(seed);
    std::vector<u8> script(random.below(200));
    for (u8& byte : script) byte = random.next();
    ++verdicts[faceNonsense(script).error];
  }
  // Scripts that never got past the door would prove nothing.
  for (const int error : {EPROTO, EIO, EILSEQ, ECONNRESET})
    EXPECT_GE(verdicts[error], 10) << strerrorname_np(error);
}

TEST(Nonsense, AFloodOfConnectionsMeetsTheLimitAndTheServerGoesOn) {
  const World world;
  Job serving(server("persistent,size=64"));
  serving.awaitConnected();
  {
    std::vector<RawLink> flood(1030);
    size_t admitted = 0;
    for (RawLink& link : flood) {
      link.connect({});
      admitted += link.established() ? 1 : 0;
    }
    EXPECT_EQ(admitted, 1024U);
    EXPECT_THAT(run(client("count=1")), Failed(ECONNREFUSED, "limit of 1024 clients"));
  }
  fake::sleepFor(5 * kSecond);
  EXPECT_THAT(run(client("count=1")), Passed());
}

TEST(Nonsense, NeitherAWriterNorAClientGetsPastTheLimitOfRuns) {
  const World world;
  Job serving(server("persistent"));
  serving.awaitConnected();
  // They only take up places: as many fibers would take seconds.
  std::vector<Run::Owner> others;
  while (others.size() < 4095) ASSERT_TRUE(LiveRuns::add(*others.emplace_back(Run::create())));
  const auto endOne = [&] {
    LiveRuns::remove(*others.back());
    others.pop_back();
  };
  EXPECT_THAT(run(client("count=1")), Failed(ENOMEM, "limit of 4096 runs"));

  // That leaves room for a client, but not for the run that would serve it.
  endOne();
  EXPECT_THAT(run(client("count=1")), Failed(ENOMEM, "the server refused: the limit of 4096 runs"));
  endOne();
  EXPECT_THAT(run(client("count=1")), Passed());
  while (!others.empty()) endOne();
}

}  // namespace
}  // namespace krping::test
