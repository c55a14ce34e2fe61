// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What two of our ends say to each other, as bytes. Documentation/wire.md describes it.
//
// Everything that is decoded comes from an untrusted peer.
#pragma once

#include "krping/command/agreement.hpp"
#include "krping/verbs/listener.hpp"
#include "krping/verbs/requests.hpp"

namespace krping {

// What a connection's end puts at its peer's disposal.
struct PeerBuffer {
  RemoteBuffer buffer;
  u32 slots = 0;     // how many transfers it has room for
  u32 dcTarget = 0;  // with transport=dc: its number, and the key that opens it
  u64 dcKey = 0;
};

// The private data of a request or an accept.
struct ConnectData {
  static constexpr u16 kControl = 0;  // data connections count from 1

  Test test = Test::ping;
  u16 index = kControl;
  u64 clientId = 0;
  PeerBuffer peerBuffer;
};

PrivateData encode(const ConnectData& connectData);
// False if the data is not ours.
bool decode(const PrivateData& data, ConnectData& connectData);
// Older peers send none, which arrives as zeros.
bool isBlank(const PrivateData& data);

// The private data of a rejection.
PrivateData encodeRefusal(const Error& error);
// Success if the data is not ours. The Error quotes the data.
Status decodeRefusal(const PrivateData& data);

enum class MessageType : u8 {
  hello = 1,  // client: the test and its settings
  welcome,    // server: agreed, with these demands; open the data connections
  ready,      // each end, the server first: memory is registered and receives are posted
  heartbeat,
  done,  // each end: all that I had to start has completed
  verdict,
};

// What an end has spent and missed. A verdict has those that are not 0.
struct Accounts {
  u64 elapsed = 0;
  u64 cpuTime = 0;
  u64 missed = 0;  // datagrams that it waited for in vain
};

struct Message {
  static constexpr size_t kMaxSize = 512;

  MessageType type = MessageType::heartbeat;
  u64 timeout = 0;    // hello, welcome
  Proposal proposal;  // likewise
  u64 completed = 0;  // done, verdict: with the warm-up
  u64 iterations = 0;
  int code = 0;  // verdict
  Accounts accounts;
  bool secondary = false;
  std::optional<Symptom> symptom;
  FixedText<320> reason;
};

ConstBytes encode(const Message& message, Bytes storage);
// Fills in the fields that the message has, and skips tags that it does not know.
Status decode(ConstBytes bytes, Message& message);

// The errno that one end's failure gives its peer.
int relayed(int code);

}  // namespace krping
