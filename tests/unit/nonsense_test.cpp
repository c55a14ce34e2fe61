// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/harness/nonsense.hpp"

#include "krping/base/math.hpp"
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

}  // namespace
}  // namespace krping::test
