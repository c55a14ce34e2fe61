// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An in-memory RDMA fabric behind the backend's headers, as a test sees it. It moves real data, and forgives
// nothing that some hardware would not. One device owns 192.0.2.0/24, 2001:db8::/32 and fe80::/16.
#pragma once

#include <krping/qp.h>
#include <krping/query.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/unit/fabric/behaviour.hpp"
#include "tests/unit/fabric/host_view.hpp"
#include "tests/unit/fabric/scheduler.hpp"

namespace krping::fake {

enum class Personality { roce, iwarp };

// A message on its way: a SEND, a WRITE, or the response to a READ.
struct Transfer {
  kp_opcode opcode;  // KP_OP_SEND, _WRITE or _READ
  bool fromClient;   // who posted it
  std::vector<u8> data;
  size_t placed;               // how many bytes reach memory; the completions claim all of them
  bool lost = false;           // of a datagram
  std::optional<size_t> hole;  // a byte among those that does not, of a WRITE
};

struct Faults {
  // Counted from 1 over every backend call and allocation that can fail.
  u64 failCall = 0;
  // The errno of a verb that is made to fail, if not its usual one.
  int failWith = 0;
  // Sees each such call by name, and fails it by returning true.
  std::function<bool(std::string_view call)> onCall;
  // May change the data, or how much of it is placed.
  std::function<void(Transfer&)> onTransfer;
  // May change a completion, or lose it by returning false.
  std::function<bool(kp_wc&)> onCompletion;
  // An address that is asked for before then is looked at again only when its timeout is up, as in the
  // kernel.
  u64 neighbourAnswersAt = 0;
  // Added to the time that a QP takes for each WRITE and READ.
  u64 slowness = 0;
  // A SEND waits until no QP of its end has a WRITE next, as with a transmit thread that they all share.
  bool sendsYieldToWrites = false;
  // The next datagram is held back for so long, with all behind it on its QP.
  u64 datagramsWait = 0;
  // What the rest of the host has allocated by now.
  std::function<std::int64_t()> othersMemory;
  // The link is cut: nothing posted gets anywhere, and nothing says so.
  bool stall = false;
  // A QP in error keeps its requests, until Fabric::recover().
  bool neverFlush = false;
  // ib_drain_qp() does not return.
  bool drainHangs = false;
};

struct Fabric {
  // Forgets everything about the last test. See reseed() for the seed.
  void reset(Personality personality = Personality::roce, u64 seed = 0);
  bool iwarp() const { return (device.capabilities & KP_CAP_IWARP) != 0; }

  void nameDriver(std::string_view name);

  void removeDevice();
  // Of the device, and of every CQ and QP. After DEVICE_FATAL each post is refused, and nothing completes.
  void raise(kp_event event);
  bool dead() const { return (events >> KP_EVENT_DEVICE_FATAL & 1) != 0; }
  // Ends `stall` and `neverFlush`.
  void recover();
  // "2 kp_qp, 1 kp_cm": whatever the engine has not given back.
  std::string leaks() const;

  u32 features = KP_FEATURE_FAST_REG;
  kp_device_info device{};
  std::optional<kp_device_info> second;  // of the same transport; it takes 192.0.2.129 for itself
  kp_device_attr deviceAttr{};
  kp_port_attr port{};
  std::map<std::string, u64> counters;  // under mlx5's names
  u32 maxInline = 0;
  u32 pathMtu = 4096;   // what the switches let through
  int node = -1;        // the device's; node 0 has CPUs 0 to 3, and node 1 the other four
  u64 reapingTime = 0;  // the CPU time for each completion that is not polled
  u64 memoryLimit = u64{1} << 32;
  u64 memoryAvailable = kNever;
  const char* kernelRelease = "6.12.0";
  u32 network = 1;  // the namespace of every caller
  HostView host;
  Habits habits;
  Defects defects;
  Faults faults;

  u64 calls = 0;           // those that could have failed
  std::string failedCall;  // the last one that was made to
  u64 listeners = 0;
  u8 ackTimeout = 0;  // the last that rdma_cm was given
  std::vector<kp_qp_init_attr> createdQps;
  std::vector<u32> vectors;  // of the CQs that were made
  u64 strandedRequests = 0;  // on their way to a listener when it closed
  bool removed = false;
  u32 events = 0;
  std::string log;
  // Each rule of the backend or of the verbs that the engine broke.
  std::vector<std::string> violations;
  std::map<std::string_view, long> live;
};

extern Fabric& fabric;

}  // namespace krping::fake
