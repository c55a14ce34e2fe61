// Finding the other end: addresses, waiting, and each way of not connecting.

#include <netinet/in.h>
#include <sys/socket.h>

#include "harness/rping_peer.hpp"
#include "harness/system_test.hpp"

namespace krping::test {
namespace {

using Connect = SystemTest;

TEST_F(Connect, OverIpv6) {
  const std::string addr = "addr6=" + guest::addr6();
  EXPECT_THAT(passingPair(addr, addr + ",count=3,validate").client, Reports("addr", guest::addr6()));
}

TEST_F(Connect, OverLinkLocalIpv6) {
  const std::string addr = "addr6=" + guest::linkLocal();
  EXPECT_THAT(passingPair(addr, addr + ",count=3,validate").client, Reports("iterations", "3"));
}

TEST_F(Connect, ServerWithoutAddressListensOnAll) {
  for (const std::string& addr : {guest::addr(), guest::addr6()}) {
    const int fresh = guest::freshPort();
    Job serving = listen(fmt::format("server,port={}", fresh));
    ASSERT_THAT(run(fmt::format("client,addr={},port={},count=3,validate", addr, fresh)), Passed());
    EXPECT_THAT(serving.wait(), Passed());
  }
}

TEST_F(Connect, FromTheGivenSourceAddress) {
  shell("ip address replace 192.0.2.77/24 dev " + guest::setting("NETDEV"));
  Job serving = listen(server());
  Job pinging(client("src_addr=192.0.2.77,delay=10ms"));
  awaitTraffic();
  EXPECT_THAT(shell("rdma resource show cm_id"), HasSubstr("src-addr 192.0.2.77:"));
  EXPECT_THAT(pinging.stop(), Stopped());
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(Connect, TosReachesThePeersQueuePair) {
  const Pair pair = passingPair("tos=104", "tos=104,count=1");
  EXPECT_THAT(pair.client["command"], HasSubstr("tos=104"));
  EXPECT_THAT(pair.server, Reports("ignored", "tos"));
  // siw's connection manager never looks at the type of service.
  EXPECT_THAT(pair.client, Reports("ignored", guest::isSiw() ? "tos" : ""));
  if (guest::isSiw()) return;

  const int peerPort = guest::freshPort();
  const Process peer = RpingPeer::server(peerPort, [](RpingPeer& self) {
    const Advert sink = self.fetch();
    if (self.trafficClass() != 104) self.leave();
    self.write(sink);
    self.send();
  });
  EXPECT_THAT(run(client(fmt::format("tos=104,count=1,port={}", peerPort))), Passed());
}

TEST_F(Connect, NoListenerIsRefused) { EXPECT_THAT(run(client("count=1")), Failed(ECONNREFUSED)); }

TEST_F(Connect, NoRouteIsUnreachable) {
  EXPECT_THAT(run(client("addr=198.51.100.1,count=1")), Failed(EHOSTUNREACH));
}

// The guest's link needs no ARP, and swallows what is sent to anybody else.
TEST_F(Connect, SilenceEndsAtTheTimeout) {
  EXPECT_THAT(run(client("addr=192.0.2.99,timeout=1")),
              Failed(ETIMEDOUT, "no answer to connecting within 1s"));
}

// The kernel cannot take such a request back: both threads end when siw gives up on it.
TEST_F(Connect, ATcpServiceThatSaysNothingHoldsNoClient) {
  if (!guest::isSiw()) GTEST_SKIP() << "only iWARP connects over TCP";
  const File service(check(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  check(bind(service.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  check(::listen(service.fd(), 2), "listen");

  Job stopped(client("timeout=300"));
  const File connection(check(accept4(service.fd(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
  stopped.signal(SIGINT);
  EXPECT_THAT(run(client("timeout=1")), Failed(ETIMEDOUT, "no answer to connecting within 1s"));
  EXPECT_THAT(stopped.wait(), Stopped());
  EXPECT_THAT(log(), HasSubstr("its thread is stuck in the driver"));
}

// siw waits for TCP inside a call. Had the run not interrupted that, it would have left its thread there.
TEST_F(Connect, AStopEndsAConnectThatNothingAnswers) {
  Job connecting(client("addr=192.0.2.99,timeout=1h"));
  await("the attempt", [] { return execute("rdma resource show cm_id").contains("state CONNECT"); });
  EXPECT_THAT(connecting.stop(), Stopped());
  EXPECT_EQ(readFile("/sys/module/rdma_krping/refcnt"), "0\n");
}

// Over a veth pair the neighbour answers before the kernel has begun to wait for it.
TEST_F(Connect, AcrossACableWithAColdArpCache) {
  if (guest::isSiw()) GTEST_SKIP() << "iWARP leaves ARP to TCP";
  shell("tests/system/cable up");
  const Pair pair =
      passingPair("addr=198.51.100.2", "addr=198.51.100.2,src_addr=198.51.100.1,count=3,validate");
  EXPECT_EQ(pair.client["device"] + " " + pair.server["device"], "rxe1 rxe2");
  shell("tests/system/cable down");
}

TEST_F(Connect, ForeignAddressCannotBeBound) {
  EXPECT_THAT(run(server("addr=192.0.2.200")), Failed(EADDRNOTAVAIL));
  EXPECT_THAT(run(client("src_addr=192.0.2.200,count=1")), Failed(EADDRNOTAVAIL));
}

TEST_F(Connect, TakenPortIsInUse) {
  const Job serving = listen(server());
  EXPECT_THAT(run(server()), Failed(EADDRINUSE));
}

TEST_F(Connect, WaitingServerGivesUp) { EXPECT_THAT(run(server("wait=100ms")), Failed(ETIMEDOUT)); }

TEST_F(Connect, WaitingClientGivesUp) {
  EXPECT_THAT(run(client("wait=300ms")), AnyOf(Failed(ECONNREFUSED), Failed(ETIMEDOUT)));
}

TEST_F(Connect, WaitingClientFindsALateServer) {
  Job pinging(client("wait=60,count=3"));
  // By the time a later client has been refused, this one has been too.
  await("the client's row", [] { return !rows().empty(); });
  ASSERT_THAT(run(client("count=1")), Failed(ECONNREFUSED));
  EXPECT_THAT(run(server()), Passed());
  EXPECT_THAT(pinging.wait(), Passed());
}

TEST_F(Connect, ListenerOutlastsItsTimeout) {
  Job serving = listen(server("timeout=1"));
  ASSERT_THAT(run(fmt::format("server,port={},wait=1500ms", guest::freshPort())), Failed(ETIMEDOUT));
  EXPECT_THAT(serving.stop(), Stopped());
}

}  // namespace
}  // namespace krping::test
