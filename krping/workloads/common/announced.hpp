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
  // `prepare` does what beforePost() would for an answer that goes at once.
  template <class Prepare>
  [[gnu::always_inline]] Status take(Receive& receive, Prepare prepare) {
    const u64 now = clock_.quickNow();
    if (!hurries(now)) [[unlikely]]
      return keep(receive);
    prepare();
    if (const int refusal = answer()) return connection_.repeatRefused(refusal);
    return catchUpWith(receive, now);
  }
  void beforePost(u64 exchange) override;
  // Of a transfer's bytes, those that have its pattern.
  virtual ConstBytes patterned(ConstBytes data) const { return data; }

  const Arrivals arrivals_;
  Callback onReceive_;

 private:
  Status onReceive(const Wc& wc);
  Status judgeAndTake(const Wc& wc);
  Status keep(Receive& receive);
  Status catchUpWith(Receive& receive, u64 arrivedAt);
  void countArrival() { meter_.count(Traffic::recv, receivedBytes_); }
  Status checkArrival() override;
  Status afterArrival() override;
  Status repost();
  const Memory& landingOf(const Receive& receive) const { return in_ != nullptr ? *in_ : *receive.memory; }

  const u32 receivedBytes_ = isSend(config_.op) ? config_.size : 0;
  Array<Receive> receives_;
  std::atomic<Receive*> arrival_ = nullptr;  // one that comes out of turn may meet checkArrival()
};

}  // namespace krping
