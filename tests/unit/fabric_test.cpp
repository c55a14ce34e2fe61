// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The simulated fabric earns its keep only if it catches what the soft devices forgive.
#include <gmock/gmock.h>

#include "krping/base/sync.hpp"
#include "tests/unit/harness/raw_link.hpp"

namespace krping::test {
namespace {

using fake::fabric;
using fake::Personality;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr u32 kEverything = KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_WRITE;

class SimulatedFabric : public testing::Test {
 protected:
  void connect(Personality personality) {
    fabric.reset(personality);
    server.emplace().listen();
    client.emplace().connect({});
    server->accept({});
    fake::sleepFor(kMillisecond);
  }
  void TearDown() override {
    client.reset();
    server.reset();
    EXPECT_THAT(fabric.violations, testing::IsEmpty());
    EXPECT_EQ(fabric.leaks(), "");
    fabric.reset();
  }
  static std::vector<std::string> violations() { return std::exchange(fabric.violations, {}); }

  std::optional<RawLink> server;
  std::optional<RawLink> client;
};

TEST_F(SimulatedFabric, DataMovesOnlyThroughBothSyncs) {
  connect(Personality::roce);
  const RemoteBuffer target = server->expose(kEverything);
  client->data()[0] = 42;
  EXPECT_THAT(client->execute({WorkRequest::write(client->local(1), target)}), ElementsAre(KP_WC_SUCCESS));
  kp_buffer_sync_for_cpu(server->buffer(), 0, 1);
  EXPECT_EQ(server->data()[0], 0);

  kp_buffer_sync_for_device(client->buffer(), 0, 1);
  client->execute({WorkRequest::write(client->local(1), target)});
  EXPECT_EQ(server->data()[0], 0);
  kp_buffer_sync_for_cpu(server->buffer(), 0, 1);
  EXPECT_EQ(server->data()[0], 42);
}

TEST_F(SimulatedFabric, UnsignalledRequestsKeepTheirSlots) {
  connect(Personality::roce);
  Cqe name;
  WorkRequest write(KP_OP_WRITE);
  write.cqe = &name;
  for (u32 i = 0; i < RawLink::kDepth; ++i) ASSERT_EQ(kp_qp_post_send(client->qp(), &write, 1), 0);
  fake::sleepFor(kSecond);
  EXPECT_EQ(kp_qp_post_send(client->qp(), &write, 1), -ENOMEM);
  EXPECT_THAT(violations(), ElementsAre(HasSubstr("send queue is full")));
}

TEST_F(SimulatedFabric, AnInvalidationOvertakesAReadUnlessItIsFenced) {
  connect(Personality::roce);
  const RemoteBuffer source = server->expose(kEverything);
  const auto readThenInvalidate = [&](u8 flags) {
    const RemoteBuffer sink = client->expose(kEverything);
    WorkRequest invalidation = WorkRequest::invalidate(sink.rkey);
    invalidation.flags = flags;
    return client->execute({WorkRequest::read({{sink.addr, 8, sink.rkey}}, source), invalidation});
  };
  EXPECT_THAT(readThenInvalidate(KP_SEND_FENCE), ElementsAre(KP_WC_SUCCESS, KP_WC_SUCCESS));
  EXPECT_THAT(readThenInvalidate(0), ElementsAre(KP_WC_LOC_PROT_ERR, KP_WC_WR_FLUSH_ERR));
}

TEST_F(SimulatedFabric, AnIwarpReadSinkNeedsRemoteWrite) {
  connect(Personality::iwarp);
  const RemoteBuffer source = server->expose(kEverything);
  EXPECT_THAT(client->execute({WorkRequest::read(client->local(8), source)}),
              ElementsAre(KP_WC_LOC_PROT_ERR));
}

TEST_F(SimulatedFabric, AnIwarpServerMustNotSendFirst) {
  connect(Personality::iwarp);
  server->execute({WorkRequest(KP_OP_WRITE)});
  EXPECT_THAT(violations(), ElementsAre(HasSubstr("before its client")));
}

TEST_F(SimulatedFabric, NothingSleepsOrAllocatesUnderALock) {
  Lock lock;
  ASSERT_TRUE(lock.init(KP_LOCK_LEAF));
  {
    const Guard guard(lock);
    kp_yield();
    EXPECT_TRUE(make<int>());
  }
  EXPECT_THAT(violations(), ElementsAre(HasSubstr("kp_yield"), HasSubstr("new")));
}

TEST_F(SimulatedFabric, CountsWhatIsLeft) {
  connect(Personality::roce);
  EXPECT_THAT(fabric.leaks(), HasSubstr("2 kp_qp"));
}

}  // namespace
}  // namespace krping::test
