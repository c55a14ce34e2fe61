// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tests/unit/harness/nonsense.hpp"

#include <deque>

#include "krping/base/wire.hpp"
#include "krping/command/command.hpp"
#include "krping/run/protocol.hpp"
#include "krping/workloads/ping/wire.hpp"
#include "tests/system/harness/workloads.hpp"
#include "tests/unit/harness/raw_link.hpp"

namespace krping::test {
namespace {

constexpr u64 kNumbers[] = {0,    1,    2,     3,         4,          7,           64,    255,
                            1024, 1025, 65536, 64 * kMiB, 0xffffffff, kNever >> 1, kNever};
// Fewer than a RawLink can post.
constexpr int kMostSteps = 24;

Packet packet(ConstBytes bytes) { return {bytes.begin(), bytes.end()}; }

class Peer {
  WireReader& script_;

 public:
  explicit Peer(WireReader& script) : script_(script) {}

  const std::string command = client(fmt::format("{},count=3", anyTest()));
  const bool playsClient = below(2) == 0;

  void play() {
    if (!playsClient) links_.emplace_back().listen();
    if (!open()) return;
    // The script says how much of the proper opening comes first.
    const u64 manners = below(8);
    if (manners > 0) introduce();
    if (manners > 1) open();
    if (manners > 2) say(MessageType::ready);
    for (int step = 0; step < kMostSteps && !script_.atEnd(); ++step) improvise();
  }

 private:
  u64 below(u64 bound) { return script_.take<u8>() % bound; }
  const char* anyTest() {
    static const std::vector<Sample> samples = samplesFor(Sample::kFaults);
    return samples[below(samples.size())].client;
  }
  bool lies() { return below(8) == 7; }
  template <class T, size_t N>
  T pick(const T (&choices)[N]) {
    return choices[below(N)];
  }
  u64 orLie(u64 truth) { return lies() ? pick(kNumbers) : truth; }
  Packet noise(size_t most) { return packet(script_.takeBytes(below(most + 1))); }

  Packet connectData() {
    if (lies()) return lies() ? noise(56) : Packet();
    const PeerBuffer peerBuffer{
        {orLie(exposed_.addr), static_cast<u32>(orLie(exposed_.rkey)), static_cast<u32>(orLie(kMiB))},
        static_cast<u32>(orLie(4))};
    return packet(encode(ConnectData{static_cast<Test>(orLie(0)), static_cast<u16>(orLie(open_.size())),
                                     orLie(1), peerBuffer})
                      .bytes());
  }

  bool open() {
    RawLink& link = playsClient ? links_.emplace_back() : links_.back();
    if (playsClient) link.connect(connectData());
    if (!(playsClient ? link.established() : link.accept(connectData()))) return false;
    open_.push_back(&link);
    exposed_ = link.expose(KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_WRITE);
    if (!playsClient) links_.emplace_back().listen();
    return true;
  }

  void introduce() { say(playsClient ? MessageType::hello : MessageType::welcome); }

  void say(MessageType type) {
    Message message{
        .type = type, .timeout = orLie(kSecond), .completed = orLie(3), .code = lies() ? EILSEQ : 0};
    message.iterations = message.completed;
    message.reason.append("a lie\nresult=pass");
    Config config;
    if (parseCommand(command, config))
      (type == MessageType::welcome ? demand : propose)(config, message.proposal);
    while (lies() && message.proposal.count < Proposal::kCapacity)
      message.proposal.settings[message.proposal.count++] = {static_cast<u16>(below(32)), pick(kNumbers)};
    std::array<u8, Message::kMaxSize> storage{};
    open_.front()->send(packet(encode(message, storage)));
    fake::sleepFor(100 * kMicrosecond);
  }

  void improvise() {
    RawLink& link = *open_[open_.size() - 1 - (lies() ? below(open_.size()) : 0)];
    switch (below(8)) {
      case 0: link.send(noise(255)); break;
      case 1: say(static_cast<MessageType>(below(8))); break;
      case 2: open(); break;
      case 3: link.send(Packet(pick(kNumbers) % RawLink::kSlot)); break;
      case 4: link.send({0, 0, 0, 0, 0, 0, 0, static_cast<u8>(below(8))}); break;  // a bandwidth test's note
      case 5: fake::sleepFor(100 * kMicrosecond); break;
      default:
        link.send(packet(encodeAdvert(
            {orLie(exposed_.addr), static_cast<u32>(orLie(exposed_.rkey)), static_cast<u32>(orLie(64))})));
    }
  }

  std::deque<RawLink> links_;
  std::vector<RawLink*> open_;
  RemoteBuffer exposed_;
};

}  // namespace

Outcome faceNonsense(ConstBytes bytes) {
  WireReader script(bytes);
  const u8 setting = script.take<u8>();
  const World world(setting % 2 == 0 ? Personality::roce : Personality::iwarp, setting / 2);
  fabric.features |= KP_FEATURE_MW;
  fabric.memoryLimit = 4 * kMiB;

  std::optional<Peer> peer(std::in_place, script);
  Job job(peer->playsClient ? server("wait=1") : peer->command);
  if (peer->playsClient) job.awaitConnected();
  peer->play();
  peer.reset();

  EXPECT_TRUE(job.ended(30 * kSecond)) << "the run outlives its peer";
  const Outcome outcome = job.stop();
  EXPECT_THAT(outcome.error, AnyOf(0, EINVAL, ENOMEM, EOPNOTSUPP, ECONNREFUSED, ETIMEDOUT, ECONNRESET, EILSEQ,
                                   EIO, EPROTO, EPERM));
  EXPECT_THAT(outcome.report + fabric.log, Not(HasSubstr("\nresult=")));
  // Whichever side does so, it is because the peer did not keep its turn.
  std::erase(fabric.violations, "an iWARP server sent before its client");
  return outcome;
}

}  // namespace krping::test
