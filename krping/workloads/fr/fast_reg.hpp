// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the fast-registration tests have in common: the memory that their peer offers, and the error that
// some of them end with.
#pragma once

#include "krping/workloads/common/measuring.hpp"

namespace krping {

// By itself it is the serving end.
class FastRegFlow : public Flow {
 public:
  // The most requests in one chain, or in flight in a script.
  static constexpr u32 kLongestChain = 4;

  explicit FastRegFlow(const FlowContext& context);

  Status prepare() override;
  PeerBuffer bufferForPeer() const override;
  Status arm(const PeerBuffer& peer) override;
  Status verify() override;

 protected:
  u32 mrAccess() const { return connection_.device().readSinkAccess(); }
  // Mapped in whole, and not registered.
  Result<Memory*> allocateMr();
  // What the peer's buffer holds until we write to it.
  Pattern peersPattern() const { return patternOf(config_, index_, peerOf(config_.role), 0); }
  bool endsWithError() const;

  // These are scripts, which end the connection. The first request must fail, and the others be flushed.
  Status expectFailure(const char* what, std::span<WorkRequest> requests);
  Status expectDeadKey(Memory& memory);

  RemoteBuffer peer_;  // an older server offers nothing

 private:
  struct Doomed : Cqe {
    std::atomic<bool> back = false;
    u32 status = KP_WC_SUCCESS;
  };

  Status postDoomed(std::span<WorkRequest> requests);
  Status onDoomed(const Wc& wc);

  Memory* target_ = nullptr;
  std::array<Doomed, kLongestChain> doomed_{};
};

Result<Owned<Flow>> makeFastRegScript(const FlowContext& context);
Result<Owned<Flow>> makeFastRegPipeline(const FlowContext& context);

// How many chains fr=3, 5 and 6 keep in flight.
inline u32 fastRegChains(const Config& config) {
  return std::max(config.txdepth / (config.fr == 6 ? 3 : 2), 1U);
}

}  // namespace krping
