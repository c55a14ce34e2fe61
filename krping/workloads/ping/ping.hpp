// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Ping. The client advertises a source, which the server READs; then a sink, to which the server WRITEs it
// back. The server answers each advert with a go-ahead.
//
// A client with MWs ends a counted run by advertising its last source again, though it has revoked that
// key. The server's READ must then fail, which takes the connection with it.
#pragma once

#include "krping/run/workload.hpp"
#include "krping/verbs/mailbox.hpp"
#include "krping/workloads/ping/wire.hpp"

namespace krping {

// Either end moves on when its last SEND has completed and the peer's next message has come. Those two
// arrive in either order.
class PingFlow : public Flow {
 public:
  static constexpr u32 kMailSlots = 2;
  static constexpr u32 kLongestChain = 5;

  explicit PingFlow(const FlowContext& context);

 protected:
  Status openMailbox();
  bool reregisters() const { return config_.memMode == MemMode::reg; }
  // Once the last ping is in the meter.
  bool provesRevocation() const;
  Result<Memory*> allocate(u32 access, Memory::Keying ifReregistered);
  // As offload(), for a processData() that calls the memory's mapMrs().
  Status offloadMapping(const Memory& memory, size_t bytes) {
    return memory.needsMapping() ? offloadToThread() : offload(bytes);
  }
  // Adds a new registration to the chain, after invalidating what is still valid.
  void reregister(Memory& memory, u32 access);
  void retireKey();
  // Ends the chain with the message, and posts it.
  Status transmit(WorkRequest message);
  bool sending() const { return sending_; }

  virtual Status onMessage(const RemoteBuffer& advert, const Wc& wc) = 0;
  virtual void onTransmitted() {}
  virtual Status advance() = 0;

  Mailbox mailbox_;
  Chain<kLongestChain> chain_;
  Memory* registered_ = nullptr;  // whose key is valid, in mem_mode=reg

 private:
  Status onReceived(ConstBytes message, const Wc& wc);
  Status onSent(const Wc& wc);

  Cqe sent_;
  bool sending_ = false;
  bool messageWaits_ = false;
};

Result<Owned<Flow>> makePingClient(const FlowContext& context);
Result<Owned<Flow>> makePingServer(const FlowContext& context);

}  // namespace krping
