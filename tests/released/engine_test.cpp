// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The release's options, report keys and wire, against this engine.
#include <cstring>
#include <set>

#include "krping/command/command.hpp"
#include "krping/command/option.hpp"
#include "krping/command/value.hpp"
#include "krping/run/protocol.hpp"
#include "tests/released/recorded.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test::released {
namespace {

using Text = FixedText<1024>;

std::string whyNot(const Status& status) {
  Text reason;
  if (!status) status.error().describe(reason);
  return reason.c_str();
}

TEST(ReleasedOptions, EachSpellingKeywordAndBoundMeansTheSame) {
  for (const std::string& line : linesOf("options")) {
    Record record(line);
    const std::string typed = record.word();
    Config config;
    EXPECT_EQ(whyNot(applyOptions(typed, config)), "");
    Text meaning;
    printGiven(config, meaning);
    EXPECT_EQ(meaning.view(), record.rest()) << typed;
  }
}

// A Job gives no report while it runs.
Outcome persistentServer(bool stopped) {
  const std::string command = server("persistent");
  krping_run* serving = krping_run_start(command.data(), command.size(), kRoot);
  EXPECT_THAT(run(client("count=1,wait=5")), Passed());
  fake::sleepFor(kSecond);  // until the server has added that client's figures to its own
  const auto stop = [&] {
    krping_run_stop(serving);
    while (!krping_run_wait(serving, kSecond)) continue;
  };
  if (stopped) stop();
  std::array<char, 4096> report{};
  krping_run_report(serving, report.data(), report.size());
  stop();
  krping_run_release(serving);
  return {0, report.data()};
}

Outcome outcomeAt(const std::string& end, const std::string& command) {
  if (end == "alone") return run("addr=192.0.2.1," + command);
  if (end == "live" || end == "stopped") return persistentServer(end == "stopped");
  // The simulated clock takes a great many transfers to move.
  const Pair pair = passingPair("", command + (command.contains("duration=") ? ",duration=100us" : ""));
  return end == "client" ? pair.client : pair.server;
}

TEST(ReleasedReports, HaveEachKeyForEachWorkloadAndEnd) {
  for (const std::string& line : linesOf("report-keys")) {
    SCOPED_TRACE(line);
    Record record(line);
    const World world;
    if (record.word() == "user") fabric.features = kUserSpace;
    const std::string end = record.word();
    const Outcome outcome = outcomeAt(end, record.word());
    for (std::string key; !(key = record.word()).empty();)
      EXPECT_THAT("\n" + outcome.report, HasSubstr("\n" + key + "="));
  }
}

// A line of the wire is its kind, its bytes in hex, and what they mean.
struct Said {
  explicit Said(const std::string& line) {
    Record record(line);
    const std::string hex = record.word();
    for (size_t at = 0; at < hex.size(); at += 2) bytes.push_back(std::stoi(hex.substr(at, 2), nullptr, 16));
    meaning = record.rest();
  }
  PrivateData privateData() const {
    PrivateData data{.length = static_cast<u8>(bytes.size())};
    std::ranges::copy(bytes, data.storage.begin());
    return data;
  }

  std::vector<u8> bytes;
  std::string meaning;
};

TEST(ReleasedWire, ARequestOrAnAcceptIsReadAndWrittenAlike) {
  for (const std::string& line : linesOf("wire", "connect ")) {
    const Said said(line);
    ConnectData heard;
    ASSERT_TRUE(decode(said.privateData(), heard)) << line;
    const PeerBuffer& peer = heard.peerBuffer;
    EXPECT_EQ(fmt::format("{} index={} client={} addr={} rkey={} length={} slots={} dct={} dc_key={}",
                          nameOf(heard.test), heard.index, heard.clientId, peer.buffer.addr, peer.buffer.rkey,
                          peer.buffer.length, peer.slots, peer.dcTarget, peer.dcKey),
              said.meaning);
    EXPECT_THAT(said.bytes, testing::ElementsAreArray(encode(heard).bytes())) << line;
  }
}

TEST(ReleasedWire, ARejectGivesTheSameErrnoAndReason) {
  for (const std::string& line : linesOf("wire", "reject ")) {
    const Said said(line);
    const PrivateData data = said.privateData();
    const Status heard = decodeRefusal(data);
    ASSERT_FALSE(heard) << line;
    EXPECT_EQ(fmt::format("{} {}", strerrorname_np(heard.error().code()), whyNot(heard)), said.meaning);
  }
}

TEST(ReleasedWire, EachControlMessageIsReadAndWrittenAlike) {
  using enum MessageType;
  const std::map<MessageType, const char*> names{{hello, "hello"}, {welcome, "welcome"},
                                                 {ready, "ready"}, {heartbeat, "heartbeat"},
                                                 {done, "done"},   {verdict, "verdict"}};
  for (const std::string& line : linesOf("wire", "control ")) {
    const Said said(line);
    Message heard;
    ASSERT_EQ(whyNot(decode(said.bytes, heard)), "") << line;
    EXPECT_EQ(fmt::format("{} timeout={} completed={} iterations={} errno={} secondary={:d} reason={}",
                          names.at(heard.type), heard.timeout, heard.completed, heard.iterations,
                          heard.code != 0 ? strerrorname_np(heard.code) : "0", heard.secondary,
                          heard.reason.view()),
              said.meaning);
    std::array<u8, Message::kMaxSize> storage{};
    EXPECT_THAT(said.bytes, testing::ElementsAreArray(encode(heard, storage))) << line;
  }
}

// The release sent these, though they changed nothing in that test. Now they are ignored there.
const std::set<std::string> kWithoutEffect{"rlat inline", "rtt txdepth", "churn mem_mode", "churn validate"};

// What a hello leaves out has its meaning too: the release's default.
TEST(ReleasedWire, AServerAgreesToWhatTheReleasesServerDid) {
  const World world;
  for (const std::string& line : linesOf("wire", "hello ")) {
    const Said said(line);
    SCOPED_TRACE(said.meaning);
    Message hello;
    Config own, agreed;
    ASSERT_EQ(whyNot(decode(said.bytes, hello)), "");
    ASSERT_EQ(whyNot(parseCommand("server,mem_mode=reg", own)), "");
    ASSERT_EQ(whyNot(agree(own, hello.proposal, agreed)), "");
    agreed.memMode = agreed.peerMemMode;  // which is the one that a hello tells

    Record settings(said.meaning);
    const std::string test = settings.word();
    EXPECT_EQ(nameOf(agreed.test), test);
    for (std::string setting; !(setting = settings.word()).empty();) {
      const Option* option = findOption(setting.substr(0, setting.find('=')));
      ASSERT_NE(option, nullptr) << setting;
      if (kWithoutEffect.contains(test + " " + option->name)) continue;
      Text value;
      printValue(*option, agreed, value);
      EXPECT_EQ(fmt::format("{}={}", option->name, value.view()), setting);
    }
  }
}

}  // namespace
}  // namespace krping::test::released
