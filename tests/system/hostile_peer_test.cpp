// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Against a client that claims to be krping, and sends nonsense. Its bytes follow Documentation/wire.md.

#include <algorithm>
#include <iostream>
#include <list>

#include "harness/rping_peer.hpp"
#include "harness/system_test.hpp"

namespace krping::test {
namespace {

enum Type : char { kHello = 1, kWelcome, kReady, kHeartbeat, kDone, kVerdict };
enum Tag : uint16_t { kTest = 1, kSize = 10, kTxDepth, kQps, kMemMode = 14 };
constexpr uint64_t kWriteLatency = 1, kReadLatency = 2, kBandwidth = 4;
// Many pages, and a part of one.
constexpr uint32_t kOffered = 100000;

std::string bigEndian(uint64_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> 8 * bytes);
  return text;
}

uint64_t fromBigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

std::string connectData(uint16_t connection = 0) {
  return "KRPG" + bigEndian(1, 1) + bigEndian(0, 1) + bigEndian(connection, 2) + std::string(28, '\1');
}

std::string message(Type type, std::initializer_list<std::pair<uint16_t, uint64_t>> fields = {}) {
  std::string bytes(1, type);
  for (const auto& [tag, value] : fields) bytes += bigEndian(tag, 2) + bigEndian(8, 2) + bigEndian(value, 8);
  return bytes;
}

class HostileClient : public SystemTest {
 protected:
  Outcome against(const std::vector<std::string>& messages, const std::string& options = "") const {
    const int serverPort = guest::freshPort();
    Job serving = listen(server(fmt::format("port={},{}", serverPort, options)));
    const auto script = [&](RpingPeer& peer) {
      for (const std::string& bytes : messages) peer.sendBytes(bytes);
      peer.receiveBytes();
      peer.leave();
    };
    const Process peer = RpingPeer::client(serverPort, script, connectData());
    return serving.wait();
  }

  // Agrees on a test, then READs from the server's buffer and says what came.
  std::string reading(uint64_t test, int64_t offset, uint32_t length) const {
    const int serverPort = guest::freshPort();
    const Job serving = listen(server(fmt::format("port={},timeout=5m", serverPort)));
    const auto script = [&](RpingPeer& control) {
      control.sendBytes(message(kHello, {{kTest, test}, {kSize, kOffered}}));
      while (control.receiveBytes().front() != kWelcome) continue;
      RpingPeer data = RpingPeer::connect(serverPort, connectData(1));
      const std::string_view offer = data.acceptance().substr(16);
      const Advert source{fromBigEndian(offer.substr(0, 8)) + offset,
                          static_cast<uint32_t>(fromBigEndian(offer.substr(8, 4))), length};
      while (control.receiveBytes().front() != kReady) continue;
      try {
        data.read(source);
        std::cerr << std::ranges::count(data.data().first(length), 0) << " zeros";
      } catch (const std::runtime_error&) {
        std::cerr << "refused";
      }
      control.leave();
    };
    Process peer = RpingPeer::client(serverPort, script, connectData());
    peer.wait();
    return peer.output();
  }

 private:
  guest::SiwGrace grace_;
};

TEST_F(HostileClient, IsTurnedAwayForItsPrivateDataAndTheServerWaitsOn) {
  Job serving = listen(server());
  for (const std::string& data : {std::string(56, '\xff'), std::string("KRPG"), connectData(7)}) {
    Process peer = RpingPeer::client(port, [](RpingPeer& self) { self.leave(); }, data);
    EXPECT_NE(peer.wait(), 0);
    EXPECT_THAT(peer.output(), HasSubstr("rdma_connect"));
  }
  EXPECT_THAT(run(client("count=1")), Passed());
  EXPECT_THAT(serving.wait(), Passed());
}

TEST_F(HostileClient, AsksForMoreThanAnOptionHolds) {
  EXPECT_THAT(against({message(kHello, {{kSize, 1ULL << 40}})}), Failed(EPROTO, "size=1099511627776"));
  EXPECT_THAT(against({message(kHello, {{kQps, 1025}})}), Failed(EPROTO, "qps=1025"));
  EXPECT_THAT(against({message(kHello, {{kTxDepth, ~0ULL}})}), Failed(EPROTO, "txdepth="));
  EXPECT_THAT(against({message(kHello, {{kTest, 200}})}), Failed(EOPNOTSUPP, "test number 200"));
}

TEST_F(HostileClient, AsksForMoreThanTheServerAllows) {
  EXPECT_THAT(against({message(kHello, {{kTest, kBandwidth}, {kSize, 4097}})}, "size=4k"),
              Failed(EINVAL, "at most size=4096"));
}

TEST_F(HostileClient, SpeaksOutOfTurn) {
  for (const Type type : {kWelcome, kReady, kDone})
    EXPECT_THAT(against({message(type)}), Failed(EPROTO, "out of order")) << int{type};
  EXPECT_THAT(against({message(kVerdict)}), Failed(EPROTO, "claims a pass"));
}

TEST_F(HostileClient, CutsAMessageShort) {
  EXPECT_THAT(against({message(kHello, {{kSize, 64}}).substr(0, 9)}), Failed(EPROTO, "cut short"));
}

TEST_F(HostileClient, CannotOpenTheServersGlobalKey) {
  Job serving = listen(server());
  EXPECT_THAT(run(client("bw,count=9,mem_mode=dma")), Passed());
  EXPECT_THAT(serving.wait(), AllOf(Passed(), Reports("mem_mode", "mr")));
}

TEST_F(HostileClient, ReadsNothingButWhatTheTestWroteForIt) {
  EXPECT_EQ(reading(kReadLatency, 0, kOffered), "0 zeros");
  EXPECT_EQ(reading(kReadLatency, kOffered, 1), "refused");
  EXPECT_EQ(reading(kReadLatency, -1, 1), "refused");
  EXPECT_EQ(reading(kWriteLatency, 0, 1), "refused");
  // On iWARP, bw's target is readable. Some of its pages will be those that the runs above have filled.
  EXPECT_EQ(reading(kBandwidth, 0, kOffered), guest::isSiw() ? "100000 zeros" : "refused");
}

TEST_F(HostileClient, FloodsAPersistentServerWithSilentConnections) {
  constexpr size_t kFlood = 24;
  Job serving = listen(server("persistent,timeout=1h"));
  {
    std::list<Process> flood;
    while (flood.size() < kFlood) flood.push_back(RpingPeer::client(port, [](RpingPeer&) {}, connectData()));
    await("the flood", [] { return rows().size() == 1 + kFlood; });
    EXPECT_THAT(run(client("count=3,validate,timeout=60")), Passed());
  }
  await("the flood's runs to end", [] { return rows().size() == 1; });
  EXPECT_THAT(serving.stop(), AllOf(Stopped(), Reports("clients_failed", std::to_string(kFlood))));
}

}  // namespace
}  // namespace krping::test
