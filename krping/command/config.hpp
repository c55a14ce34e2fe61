// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A validated command: every field is in range, the defaults are filled in, and nothing contradicts.
#pragma once

#include <krping/qp.h>

#include <array>

#include "krping/base/glob.hpp"
#include "krping/command/cpu_list.hpp"
#include "krping/command/enum_set.hpp"

namespace krping {

enum class Role : u8 { both, server, client };
using Roles = EnumSet<Role, 3>;

// The values of these five travel on the wire.
enum class Test : u8 { ping };  // each workload's descriptor has its number; rping knows only this one
enum class Operation : u8 { write, read, send, fetchAdd, compareSwap, writeImm, sendImm };
enum class MemMode : u8 { reg, mr, dma, mw };
enum class Transport : u8 { rc, dc, ud };
using Operations = EnumSet<Operation, 7>;
using Transports = EnumSet<Transport, 3>;
enum class CqMode : u8 { softirq = KP_CQ_SOFTIRQ, workqueue = KP_CQ_WORKQUEUE, direct = KP_CQ_DIRECT };

// One for each field of Config. An option and its aliases set the same one.
// clang-format off
enum class Setting : u8 {
  role, persistent, addr, device, port, srcAddr, tos, manualQp,
  test, op, duplex, transport, fr, only, skip, ops, with, strict, thorough, lossy, readPct, abandon,
  count, duration, warmup, delay, rate, size, minSize, txdepth, rxdepth, qps, threads, cpu, numa,
  memMode, mwType, serverInv, readInv, localDmaLkey,
  cq, compVector, postList, cqMod, inlineBytes, sges, srq, rdAtomic, mtu, retry, rnrRetry, ackTimeout,
  validate, verbose, debug, samples, timeout, wait, seed, dryRun,
  end,
};
// clang-format on
using Settings = EnumSet<Setting, static_cast<size_t>(Setting::end)>;

inline constexpr u32 kMaxSize = 64 * kMiB;
inline constexpr u32 kMaxQps = 1024;
inline constexpr u32 kAtomicSize = 8;
// What `numa` may be besides a node.
inline constexpr u16 kMostNodes = 1024;
inline constexpr u16 kDevicesNode = kMostNodes;
inline constexpr u16 kAnyNode = kMostNodes + 1;

constexpr bool isAtomic(Operation op) { return op == Operation::fetchAdd || op == Operation::compareSwap; }
constexpr bool isWrite(Operation op) { return op == Operation::write || op == Operation::writeImm; }
constexpr bool isSend(Operation op) { return op == Operation::send || op == Operation::sendImm; }
constexpr bool fetches(Operation op) { return op == Operation::read || isAtomic(op); }
constexpr bool hasImmediate(Operation op) { return op == Operation::writeImm || op == Operation::sendImm; }
constexpr bool takesReceive(Operation op) { return isSend(op) || hasImmediate(op); }

struct Config {
  Role role = Role::both;
  bool persistent = false;
  kp_address addr{};
  bool ipv6Only = false;  // it was typed as addr6
  std::array<char, 72> device{};
  u16 port = 7174;
  kp_address srcAddr{};
  u8 tos = 0;
  bool manualQp = false;

  Test test = Test::ping;
  Operation op = Operation::write;
  bool duplex = false;
  Transport transport = Transport::rc;
  u8 fr = 3;
  std::array<char, 256> only{};
  std::array<char, 256> skip{};
  std::array<char, 112> ops{};
  std::array<char, 96> with{};
  bool strict = false;
  bool thorough = false;
  bool lossy = false;
  u8 readPct = 50;
  u8 abandon = 0;

  u64 count = 0;     // 0: until stopped, or for `duration`
  u64 duration = 0;  // 0: no limit
  u64 warmup = 0;
  u64 delay = 0;
  u32 rate = 0;  // 0: as fast as it can
  u32 size = 64;
  u32 minSize = 0;  // 0: every transfer has `size` bytes
  u32 txdepth = 64;
  u32 rxdepth = 0;  // 0: the test chooses
  u32 qps = 1;
  u32 threads = 1;
  CpuList cpu;
  u16 numa = kDevicesNode;

  MemMode memMode = MemMode::mr;
  MemMode peerMemMode = MemMode::mr;  // on a server, once agreed: the client's
  u8 mwType = 2;
  bool serverInv = false;
  bool readInv = false;
  bool localDmaLkey = false;

  CqMode cq = CqMode::softirq;
  u16 compVector = 0;
  u32 postList = 0;  // these three come from the device's limits unless they were given
  u32 cqMod = 0;
  u32 inlineBytes = 0;
  u8 sges = 1;
  bool srq = false;
  u8 rdAtomic = 0;  // 0: all that the device has
  u32 mtu = 0;      // 0: the path's
  u8 retry = 7;
  u8 rnrRetry = 7;
  u8 ackTimeout = 20;  // 4.3 s: without loss only a busy host makes a driver resend, which rxe gets wrong

  bool validate = false;
  bool verbose = false;
  bool debug = false;
  bool samples = false;
  u64 timeout = 10 * kSecond;
  u64 wait = 0;
  u64 seed = 0;
  bool dryRun = false;

  // What was typed and has an effect. An option without effect leaves its default, and is only `ignored`.
  Settings givenSettings;
  Settings ignoredSettings;

  Selection selection() const { return {only.data(), skip.data()}; }

  bool given(Setting setting) const { return givenSettings.has(setting); }
  void give(Setting setting) { givenSettings.add(setting); }
  void forget(Setting setting) { givenSettings.remove(setting); }
};

}  // namespace krping
