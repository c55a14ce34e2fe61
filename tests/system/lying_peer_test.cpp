// Against a peer that breaks rping's protocol, one rule at a time.

#include <algorithm>

#include "harness/rping_peer.hpp"
#include "harness/system_test.hpp"

namespace krping::test {
namespace {

constexpr uint32_t kPingSize = 64;

class LyingServer : public SystemTest {
 protected:
  Outcome against(const RpingPeer::Script& script, const std::string& options = "") const {
    const guest::SiwGrace grace;
    const Process peer = RpingPeer::server(port, script);
    Outcome outcome = run(client("count=2,validate," + options));
    outcome.report += "The peer said: " + peer.output();
    return outcome;
  }

  static void echo(RpingPeer& peer) {
    peer.write(peer.fetch());
    peer.send();
  }
};

TEST_F(LyingServer, PassesWhenHonest) {
  EXPECT_THAT(against([](RpingPeer& peer) {
                echo(peer);
                echo(peer);
              }),
              Passed());
}

TEST_F(LyingServer, FlipsABit) {
  const Outcome outcome = against([](RpingPeer& peer) {
    const Advert sink = peer.fetch();
    peer.data()[37] ^= 1;
    peer.write(sink);
    peer.send();
  });
  EXPECT_THAT(outcome, Failed(EILSEQ, "37"));
  EXPECT_THAT(log(), HasSubstr("data mismatch"));
}

// The first ping's echo must not stand in for the second's.
TEST_F(LyingServer, SkipsAWrite) {
  const Outcome outcome = against([](RpingPeer& peer) {
    echo(peer);
    peer.fetch();
    peer.send();
  });
  EXPECT_THAT(outcome, AllOf(Failed(EILSEQ), Reports("iterations", "1")));
}

// That byte is a NUL, as in a fresh buffer.
TEST_F(LyingServer, DropsTheLastByte) {
  const Outcome outcome = against([](RpingPeer& peer) {
    Advert sink = peer.fetch();
    --sink.length;
    peer.write(sink);
    peer.send();
  });
  EXPECT_THAT(outcome, Failed(EILSEQ, "63"));
}

TEST_F(LyingServer, SendsAShortMessage) {
  const Outcome outcome = against([](RpingPeer& peer) {
    peer.read(peer.receive());
    peer.send({}, 8);
  });
  EXPECT_THAT(outcome, Failed(EPROTO, "8"));
}

TEST_F(LyingServer, FallsSilentInMidPing) {
  EXPECT_THAT(against([](RpingPeer& peer) { peer.fetch(); }, "timeout=2"), Failed(ETIMEDOUT));
}

TEST_F(LyingServer, LeavesInMidPing) {
  const Outcome outcome = against([](RpingPeer& peer) {
    peer.fetch();
    peer.leave();
  });
  EXPECT_THAT(outcome, Failed(ECONNRESET));
}

TEST_F(LyingServer, LearnsNoKernelAddress) {
  const Outcome outcome = against([](RpingPeer& peer) {
    for (;;) {
      const Advert source = peer.receive();
      peer.read(source);
      peer.send();
      const Advert sink = peer.receive();
      if ((source.address | sink.address) >> 63) throw std::runtime_error("that is a kernel address");
      peer.write(sink);
      peer.send();
    }
  });
  EXPECT_THAT(outcome, Passed());
}

class LyingClient : public SystemTest {
 protected:
  Outcome against(const RpingPeer::Script& script, const std::string& options = "") const {
    const guest::SiwGrace grace;
    Job serving = listen(server(options));
    const Process peer = RpingPeer::client(port, script);
    Outcome outcome = serving.wait();
    outcome.report += "The peer said: " + peer.output();
    return outcome;
  }

  // Half a ping: the first advert is the source, and the second the sink.
  static void offer(RpingPeer& peer) {
    std::ranges::fill(peer.data().first(kPingSize - 1), 'x');
    peer.send(peer.advert(kPingSize));
    peer.receive();
  }
};

TEST_F(LyingClient, PassesWhenHonest) {
  const Outcome outcome = against([](RpingPeer& peer) {
    offer(peer);
    offer(peer);
    peer.leave();
  });
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("iterations", "1")));
}

// As the older module's fr client does.
TEST_F(LyingClient, PassesWhenItOnlyConnects) {
  EXPECT_THAT(against([](RpingPeer& peer) { peer.leave(); }),
              AllOf(Passed(), Reports("iterations", "0"), Reports("no_work", "older_fr_client")));
}

TEST_F(LyingClient, FailsAServerThatWasGivenPingWhenItOnlyConnects) {
  EXPECT_THAT(against([](RpingPeer& peer) { peer.leave(); }, "ping"),
              Failed(ECONNRESET, "before its first ping"));
}

TEST_F(LyingClient, AdvertisesMoreThanTheDefaultLimit) {
  EXPECT_THAT(against([](RpingPeer& peer) { peer.send(peer.advert(131073)); }), Failed(EPROTO, "131073"));
}

TEST_F(LyingClient, AdvertisesMoreThanTheServersSize) {
  EXPECT_THAT(against([](RpingPeer& peer) { peer.send(peer.advert(101)); }, "size=100"),
              Failed(EPROTO, "101"));
}

TEST_F(LyingClient, SendsAShortMessage) {
  EXPECT_THAT(against([](RpingPeer& peer) { peer.send(peer.advert(kPingSize), 15); }), Failed(EPROTO, "15"));
}

TEST_F(LyingClient, AdvertisesAWrongKey) {
  const Outcome outcome = against([](RpingPeer& peer) {
    Advert source = peer.advert(kPingSize);
    source.key ^= 0x100000;
    peer.send(source);
  });
  // iWARP answers a bad key by ending the connection.
  EXPECT_THAT(outcome, AnyOf(Failed(EIO), Failed(guest::isSiw() ? ECONNRESET : EIO)));
}

TEST_F(LyingClient, FallsSilentInMidPing) { EXPECT_THAT(against(offer, "timeout=2"), Failed(ETIMEDOUT)); }

TEST_F(LyingClient, LeavesInMidPing) {
  const Outcome outcome = against([](RpingPeer& peer) {
    offer(peer);
    peer.leave();
  });
  EXPECT_THAT(outcome, Failed(ECONNRESET));
}

}  // namespace
}  // namespace krping::test
