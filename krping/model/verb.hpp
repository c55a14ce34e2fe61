// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What each opcode moves, needs and completes with. A new verb starts as a row here.
#pragma once

#include "krping/verbs/device.hpp"

namespace krping::model {

// The memory that a WR reaches: its own SGEs, what its rkey opens, and the SGEs of the peer's receive.
enum class Place : u8 { local, remote, receive };

inline constexpr u32 kWord = sizeof(u64);       // what an atomic works on
inline constexpr u32 kGrhBytes = KP_GRH_BYTES;  // what a datagram's receive starts with

struct Verb {
  kp_opcode opcode;
  kp_opcode completesAs;
  Place source = Place::local;
  Place sink = Place::local;
  u32 remoteAccess = 0;
  std::optional<kp_opcode> receivedAs;  // if it takes a receive
  u8 receiveFlags = 0;
};

// clang-format off
inline constexpr std::array kVerbs = [] {
  using enum Place;
  return std::to_array<Verb>({
      {KP_OP_WRITE,          KP_OP_WRITE,        local,  remote,  KP_ACCESS_REMOTE_WRITE},
      {KP_OP_WRITE_WITH_IMM, KP_OP_WRITE,        local,  remote,  KP_ACCESS_REMOTE_WRITE, KP_OP_RECV_WRITE_IMM, KP_WC_WITH_IMM},
      {KP_OP_SEND,           KP_OP_SEND,         local,  receive, 0, KP_OP_RECV},
      {KP_OP_SEND_WITH_IMM,  KP_OP_SEND,         local,  receive, 0, KP_OP_RECV, KP_WC_WITH_IMM},
      {KP_OP_SEND_WITH_INV,  KP_OP_SEND,         local,  receive, 0, KP_OP_RECV, KP_WC_WITH_INVALIDATE},
      {KP_OP_READ,           KP_OP_READ,         remote, local,   KP_ACCESS_REMOTE_READ},
      {KP_OP_READ_WITH_INV,  KP_OP_READ,         remote, local,   KP_ACCESS_REMOTE_READ},
      {KP_OP_COMPARE_SWAP,   KP_OP_COMPARE_SWAP, remote, local,   KP_ACCESS_REMOTE_ATOMIC},
      {KP_OP_FETCH_ADD,      KP_OP_FETCH_ADD,    remote, local,   KP_ACCESS_REMOTE_ATOMIC},
      {KP_OP_LOCAL_INV,      KP_OP_LOCAL_INV},
      {KP_OP_REG_MR,         KP_OP_REG_MR},
      {KP_OP_BIND_MW,        KP_OP_BIND_MW},
  });
}();
// clang-format on
static_assert(kVerbs.back().opcode == kVerbs.size() - 1, "an opcode is its row's index");

inline constexpr u32 kWritingAccess =
    KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_ATOMIC;

inline u32 allAccess(const Device& device) {
  return KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ |
         (device.can(KP_CAP_ATOMICS) ? KP_ACCESS_REMOTE_ATOMIC : 0);
}

// An MR that the peer may write must have LOCAL_WRITE too.
constexpr u32 registrable(u32 access) {
  return access | ((access & kWritingAccess) != 0 ? KP_ACCESS_LOCAL_WRITE : 0);
}

// One way to reach a piece of memory.
struct Use {
  // The last part of a case's name.
  const char* name() const {
    const Verb& verb = kVerbs[opcode];
    if (place != Place::local) return kOperationNames[opcode];
    return verb.source == place ? "source" : verb.completesAs == KP_OP_READ ? "sink" : "result";
  }
  // The flags that its MR must have.
  u32 access(const Device& device) const {
    const Verb& verb = kVerbs[opcode];
    if (place == Place::remote) return verb.remoteAccess;
    if (place == verb.source) return 0;
    return verb.completesAs == KP_OP_READ ? device.readSinkAccess() : u32{KP_ACCESS_LOCAL_WRITE};
  }

  kp_opcode opcode;
  Place place;
};

}  // namespace krping::model
