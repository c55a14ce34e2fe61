// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Prints what the release's engine makes of its options, and what it puts on the wire. "record" builds this
// against the release's headers; it does not compile against this tree's.
#include <cstring>
#include <iomanip>
#include <iostream>
#include <set>
#include <vector>

#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"
#include "krping/command/value.hpp"
#include "krping/run/protocol.hpp"

using namespace krping;

namespace {

using Text = FixedText<1024>;
using Strings = std::vector<std::string>;

constexpr int kErrnos[] = {EIO,    EINVAL, ENOMEM,     EPERM,        EOPNOTSUPP, ETIMEDOUT,
                           EILSEQ, EPROTO, ECONNRESET, ECONNREFUSED, ENODEV,     EINTR};

void must(const Status& status, const std::string& what) {
  if (status) return;
  Text reason;
  status.error().describe(reason);
  throw std::runtime_error(what + ": " + reason.c_str());
}

Strings valuesOf(const Option& option) {
  if (option.kind == Kind::address) return {option.least == KP_FAMILY_IPV6 ? "=2001:db8::1" : "=192.0.2.1"};
  if (option.kind == Kind::text) return {"=keys"};
  if (option.kind == Kind::choice) return {""};
  if (option.kind == Kind::flag) return {"", "=0", "=1"};

  Strings values;
  if (option.kind == Kind::numberedTest) values.emplace_back();
  if (option.kind == Kind::keyword) {
    for (const auto& word : std::span(option.keywords->words).first(option.keywords->count))
      for (const std::string spelling : {word.name, word.synonym})
        if (!spelling.empty()) values.push_back("=" + spelling);
    return values;
  }
  for (const u64 bound : {option.least, option.most})
    values.push_back(
        "=" + (option.kind == Kind::time ? std::to_string(bound / 1000) + "us" : std::to_string(bound)));
  return values;
}

void printOption(const std::string& typed) {
  Config config;
  must(applyOptions(typed, config), typed);
  Text meaning;
  printGiven(config, meaning);
  std::cout << typed << ' ' << meaning.view() << '\n';
}

void printOptions() {
  for (const Option& option : options())
    for (const std::string name : {option.name, option.alias})
      if (!name.empty())
        for (const std::string& value : valuesOf(option)) printOption(name + value);
  for (const char* typed :
       {"size=0x10", "size=2k", "size=2KiB", "size=2m", "size=2MiB", "delay=2", "delay=2ms", "delay=2s",
        "delay=2m", "delay=2h", "Mem-Mode=MR", "addr=fe80::1%net0"})
    printOption(typed);
}

void printLine(const char* kind, ConstBytes bytes, std::string_view meaning) {
  std::cout << kind << ' ';
  for (const u8 byte : bytes) std::cout << std::hex << std::setw(2) << std::setfill('0') << int{byte};
  std::cout << ' ' << meaning << '\n';
}

// A request and an accept have one form.
void printConnect(const Greeting& sent) {
  const Offer& offer = sent.offer;
  Text meaning;
  meaning.print("{} index={} client={} ", nameOf(sent.test), sent.index, sent.clientId);
  meaning.print("addr={} rkey={} length={} ", offer.buffer.addr, offer.buffer.rkey, offer.buffer.length);
  meaning.print("slots={} dct={} dc_key={}", offer.slots, offer.dcTarget, offer.dcKey);
  printLine("connect", encode(sent).bytes(), meaning.view());
}

void printReject(int code) {
  const PrivateData data = encodeRefusal(fail(code, "it met {}", errnoName(code)).error());
  const Error heard = decodeRefusal(data).error();
  Text meaning;
  meaning.print("{} ", errnoName(heard.code()));
  heard.describe(meaning);
  printLine("reject", data.bytes(), meaning.view());
}

void printMessage(const char* type, const Message& sent) {
  std::array<u8, Message::kMaxSize> storage;
  Text meaning;
  meaning.print("{} timeout={} completed={} iterations={} ", type, sent.timeout, sent.completed,
                sent.iterations);
  meaning.print("errno={} secondary={} reason={}", sent.code != 0 ? errnoName(sent.code) : "0", sent.symptom,
                sent.reason.view());
  printLine("control", encode(sent, storage), meaning.view());
}

std::set<u16> tagsSent;

// Its meaning is what the release's own server agrees to, in each shared option that has an effect.
void printHello(const std::string& options) {
  Config client, server, agreed;
  must(parseCommand("client,addr=192.0.2.1,seed=77," + options, client), options);
  must(parseCommand("server,mem_mode=reg", server), "the server");
  Message hello{.type = MessageType::hello, .timeout = client.timeout};
  propose(client, hello.proposal);
  must(agree(server, hello.proposal, agreed), options);
  for (size_t i = 0; i < hello.proposal.count; ++i) tagsSent.insert(hello.proposal.settings[i].tag);

  agreed.memMode = agreed.peerMemMode;
  Text meaning;
  meaning.print("{}", nameOf(agreed.test));
  for (const Option& option : krping::options()) {
    if (option.tag == 0 || !hasEffect(option, client)) continue;
    meaning.print(" {}=", option.name);
    printValue(option, agreed, meaning);
  }
  std::array<u8, Message::kMaxSize> storage;
  printLine("hello", encode(hello, storage), meaning.view());
}

void printHellos() {
  const std::string everything =
      ",op=send,duplex,count=11,duration=12,warmup=3,delay=5ms,size=4099,txdepth=24,qps=3,threads=2,mem_mode="
      "reg,"
      "server_inv,read_inv,cq=workqueue,post_list=4,cq_mod=2,inline=16,srq,validate";
  for (const std::string test : {"ping", "wlat", "rlat", "slat", "bw", "rtt", "fr", "fr=5", "io", "churn"}) {
    printHello(test);
    printHello(test + everything);
  }
  for (const char* rest : {"fr=1", "fr=2", "fr=4", "fr=6", "bw,op=read,poll,dmamr,duration=1",
                           "rtt,transport=dc", "rtt,count=5", "ping,mem_mode=mw,mw_type=1"})
    printHello(rest);
  for (const Option& option : options())
    if (option.tag != 0 && !tagsSent.contains(option.tag))
      throw std::runtime_error(std::string("no hello has ") + option.name);
}

void printWire() {
  constexpr u64 kClient = 0x0102030405060708;
  constexpr RemoteBuffer kBuffer{0x1112131415161718, 0x21222324, 0x31323334};
  for (const Option& option : options())
    if (const auto test = static_cast<Test>(option.choice);
        option.choosesTest() && !contains(kSoloTests, test))
      printConnect({test, Greeting::kControl, kClient});
  printConnect({Test::bw, 0x0203, kClient, {kBuffer, 0x41424344}});
  printConnect({Test::rtt, 1, kClient, {kBuffer, 1, 0x515253, 0x6162636465666768}});
  for (const int code : kErrnos) printReject(code);

  printMessage("hello", {.type = MessageType::hello, .timeout = 3 * kSecond});
  printMessage("welcome", {.type = MessageType::welcome, .timeout = 10 * kSecond});
  printMessage("ready", {.type = MessageType::ready});
  printMessage("heartbeat", {.type = MessageType::heartbeat});
  printMessage("done", {.type = MessageType::done, .completed = 1005, .iterations = 1000});
  printMessage("verdict", {.type = MessageType::verdict, .completed = 1005, .iterations = 1000});
  for (const int code : kErrnos) {
    Message verdict{.type = MessageType::verdict,
                    .completed = 7,
                    .iterations = 2,
                    .code = code,
                    .symptom = code == ECONNRESET};
    verdict.reason.print("it met {}", errnoName(code));
    printMessage("verdict", verdict);
  }
  printHellos();
}

}  // namespace

int main(int count, char** arguments) {
  count == 2 && std::strcmp(arguments[1], "--wire") == 0 ? printWire() : printOptions();
}
