// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// On a driver whose completions or errnos would flatter it.

#include "tests/system/harness/system_test.hpp"
#include "tests/system/harness/tool.hpp"

namespace krping::test {
namespace {

class LyingDriver : public SystemTest {
 protected:
  ~LyingDriver() override { guest::plant("none"); }
};

TEST_F(LyingDriver, ThatLandsNoDataPassesNothingWithOrWithoutValidate) {
  guest::plant("_data_lands_nowhere");
  for (const char* atServer : {"", "validate"}) {
    for (const char* test :
         {"ping", "rlat", "rtt", "bw", "bw,op=read", "bw,duplex", "io,read_pct=0", "io,read_pct=100"}) {
      const Pair pair = runPair(atServer, fmt::format("{},count=5,txdepth=4", test));
      EXPECT_THAT(pair.client, Failed(EILSEQ)) << test;
      EXPECT_THAT(pair.server, Failed(EILSEQ)) << test;
    }
  }
}

TEST_F(LyingDriver, ThatLandsNoDataPassesNoPingWithRping) {
  guest::plant("_data_lands_nowhere");
  const std::string flags = fmt::format(" -a {} -p {} -C 3", guest::addr(), port);
  {
    Job serving = listen(server());
    const Process peer("exec rping -c" + flags);
    EXPECT_THAT(serving.wait(), Failed(EILSEQ));
  }
  const Process peer("exec rping -s" + flags);
  guest::awaitListener(port);
  EXPECT_THAT(run(client("count=3")), Failed(EILSEQ));
}

TEST_F(LyingDriver, ThatSaysEopnotsuppInMidTestFails) {
  guest::plant("_read_unsupported");
  for (const char* test : {"ping", "rlat", "io"}) {
    const Pair pair = runPair("", fmt::format("{},count=20", test));
    EXPECT_THAT(pair.client, Failed(EIO, "EOPNOTSUPP")) << test;
    EXPECT_THAT(pair.server, Reports("result", "fail")) << test;
  }
  EXPECT_THAT(run("stress,addr=" + guest::addr()), Failed(EIO, "EOPNOTSUPP"));
  // Without conform, which would fail it whatever the ladder's own steps did.
  EXPECT_THAT(tool("check --only ping,sizes " + guest::addr()), Exits(1, "EOPNOTSUPP"));
}

}  // namespace
}  // namespace krping::test
