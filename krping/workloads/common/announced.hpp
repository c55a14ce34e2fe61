// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A ping-pong whose transfers each complete a receive: SENDs, and WRITEs with immediate data.
#pragma once

#include "krping/workloads/common/ping_pong.hpp"

namespace krping {

class AnnouncedPingPong : public PingPong {
 public:
  explicit AnnouncedPingPong(const FlowContext& context);

  Status prepare() override;
  Status arm(const PeerBuffer& peer) override;
  Status checkLanding(Role driver) const override;
  Status verify() override;

 protected:
  [[gnu::always_inline]] Status take(Receive& receive) {
    arrival_.store(&receive, std::memory_order_relaxed);
    return arrived();
  }
  void beforePost(u64 exchange) override;
  // Of a transfer's bytes, those that have its pattern.
  virtual ConstBytes patterned(ConstBytes data) const { return data; }

  const Arrivals arrivals_;
  Callback onReceive_;

 private:
  Status onReceive(const Wc& wc);
  Status judgeAndTake(const Wc& wc);
  Status checkArrival() override;
  Status afterArrival() override;
  Status repost();
  const Memory& landingOf(const Receive& receive) const { return in_ != nullptr ? *in_ : *receive.memory; }

  Array<Receive> receives_;
  std::atomic<Receive*> arrival_ = nullptr;  // one that comes out of turn may meet checkArrival()
};

}  // namespace krping
