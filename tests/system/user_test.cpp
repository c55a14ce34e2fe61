// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The engine on rdma-core, against itself and against the module.
#include "harness/system_test.hpp"
#include "harness/user_job.hpp"

namespace krping::test {
namespace {

class User : public SystemTest {
 protected:
  UserJob serve(Side side, const std::string& options = "") const {
    UserJob job(side, server(options));
    guest::awaitListener(port);
    return job;
  }
  Outcome runAs(Side side, const std::string& options) const {
    return side == kUser ? UserJob(side, client(options)).wait() : run(client(options));
  }
  Pair userAgainstModule(const std::string& options) const {
    Job serving = listen(server());
    const Outcome outcome = runAs(kUser, options);
    return {outcome.error != 0 ? serving.stop() : serving.wait(), outcome};
  }
};

class Pairing : public User, public testing::WithParamInterface<std::tuple<Side, Side>> {};

INSTANTIATE_TEST_SUITE_P(, Pairing,
                         testing::Combine(testing::Values(kModule, kUser), testing::Values(kModule, kUser)),
                         [](const auto& info) {
                           const auto name = [](Side side) { return side == kUser ? "user" : "module"; };
                           return fmt::format("{}_server_{}_client", name(std::get<0>(info.param)),
                                              name(std::get<1>(info.param)));
                         });

TEST_P(Pairing, RunsEveryMeasurementWithItsDataChecked) {
  const std::array tests{"size=5000",
                         "wlat",
                         "rlat,poll",
                         "slat,srq",
                         "rtt,qps=2",
                         "bw,size=9000,qps=2,threads=2",
                         "bw,op=read,size=9000",
                         "bw,op=send,duplex,txdepth=8"};
  UserJob serving = serve(std::get<0>(GetParam()), "persistent");
  for (const char* test : tests)
    EXPECT_THAT(runAs(std::get<1>(GetParam()), fmt::format("{},count=40,validate", test)),
                AllOf(Passed(), Reports("iterations", "40"), Reports("device", guest::device())));
  serving.interrupt();
  EXPECT_THAT(serving.wait(), AllOf(Stopped(), Reports("clients", std::to_string(tests.size())),
                                    Reports("clients_failed", "0")));
}

TEST_F(User, TheModuleReadsAndWritesThroughWindowsAndIsRefusedARevokedKey) {
  if (guest::isSiw()) {
    EXPECT_THAT(userAgainstModule("mem_mode=mw,count=1").client, Failed(EOPNOTSUPP, "no memory windows"));
    return;
  }
  // More pings than a key has tags.
  for (const char* options : {"mw_type=1", "mw_type=2", "mw_type=2,server_inv"}) {
    const Pair pair = userAgainstModule(fmt::format("mem_mode=mw,count=300,size=5000,validate,{}", options));
    EXPECT_THAT(pair.client, AllOf(Passed(), Reports("mem_mode", "mw")));
    EXPECT_THAT(pair.server,
                AllOf(Passed(), Reports("iterations", "300"), Reports("revoked_key", "refused")));
  }
}

TEST_F(User, WhatOneSideCannotDoSaysWhatCan) {
  EXPECT_THAT(runAs(kModule, "mem_mode=mw"), Failed(EOPNOTSUPP, "--user"));
  EXPECT_THAT(runAs(kModule, "rtt,transport=dc"), Failed(EOPNOTSUPP, "--user"));
  EXPECT_THAT(runAs(kUser, "mem_mode=reg"), Failed(EOPNOTSUPP, "the module"));
  EXPECT_THAT(runAs(kUser, "rtt,transport=dc"), Failed(EOPNOTSUPP, "mlx5"));
  UserJob serving = serve(kUser);
  EXPECT_THAT(runAs(kModule, "read_inv,count=1"), Failed(EOPNOTSUPP, "in the module"));
  EXPECT_THAT(serving.wait(), Failed(EOPNOTSUPP, "in the module"));
}

TEST_F(User, ConnectsOverIpv6AndNamesWhatKeepsItFromConnecting) {
  EXPECT_THAT(runAs(kUser, "count=1"), Failed(ECONNREFUSED, "listening"));
  UserJob serving(kUser, fmt::format("server,port={}", port));
  guest::awaitListener(port);
  EXPECT_THAT(UserJob(kUser, server()).wait(), Failed(EADDRINUSE));
  EXPECT_THAT(runAs(kUser, "rtt,count=3,addr6=" + guest::addr6()), AllOf(Passed(), Reports("clock", "host")));
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(User, AKilledClientIsAPeerThatLeftEarly) {
  Job serving = listen(server());
  UserJob pinging(kUser, client());
  awaitTraffic(1);
  pinging.kill();
  EXPECT_THAT(serving.wait(), Failed(ECONNRESET));
}

TEST_F(User, ARemovedDeviceEndsTheRun) {
  Job serving = listen(server());
  UserJob pinging(kUser, client());
  awaitTraffic(1);
  guest::deleteDevice();
  // The module's end may hear of it first, and hang up.
  EXPECT_THAT(pinging.wait(), AnyOf(Failed(ENODEV), Failed(ECONNRESET)));
  EXPECT_THAT(serving.wait(), AnyOf(Failed(ENODEV), Failed(ECONNRESET)));
}

// siw's library refuses a receive without SGEs.
TEST_F(User, StressPasses) {
  EXPECT_THAT(UserJob(kUser, "stress,count=1000,seed=1,addr=" + guest::addr()).wait(), Passed());
}

// On siw one of these queues would be mapped at the offset that its library takes for "none".
TEST_F(User, ManyQueuePairsShareAContext) {
  UserJob serving = serve(kUser);
  EXPECT_THAT(runAs(kUser, "bw,qps=64,count=64"), Passed());
  EXPECT_THAT(serving.wait(), Passed());
}

}  // namespace
}  // namespace krping::test
