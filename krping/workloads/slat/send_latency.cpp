// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// slat: each end SENDs to the other, and answers when its receive completes.

#include <algorithm>

#include "krping/workloads/common/ping_pong.hpp"

namespace krping {
namespace {

// One is posted while the other is being looked at.
constexpr u32 kReceives = 2;

class SendLatency final : public PingPong {
 public:
  explicit SendLatency(const FlowContext& context) : PingPong(context, Traffic::send) {}

  Status prepare() override {
    for (Receive& receive : receives_)
      receive.aim(*TRY(connection_.allocate(config_.size, KP_ACCESS_LOCAL_WRITE)), 0, config_.size);
    return PingPong::prepare();
  }

  Status arm(const PeerBuffer& /*peer*/) override {
    transfer_ = WorkRequest::send(connection_.payload(*out_, 0, config_.size));
    const Guard guard(connection_.lock());
    connection_.onReceive(Callback::to<&SendLatency::onReceive>(this));
    for (Receive& receive : receives_) TRY(connection_.post(receive));
    return {};
  }

  // A shared queue need not hand its receives out in order.
  Status checkLanding(Role /*driver*/) const override {
    const auto check = [&](const Receive& receive) {
      return checkReceived(connection_, *receive.memory, firstPattern());
    };
    return connection_.sharesReceives() && check(receives_[1]) ? Status() : check(receives_[0]);
  }

  Status verify() override {
    for (const Receive& receive : receives_) TRY(receive.memory->checkGuards("a receive buffer"));
    return {};
  }

 private:
  Status onReceive(const Wc& wc) {
    TRY(checkReceivedLength(wc, config_.size, meter_.completed()));
    if (expectsArrival()) arrival_ = &cqeOf<Receive>(wc);
    return arrived();
  }

  Status checkArrival() override {
    const CpuAccess cpu = arrival_->memory->cpu();
    TRY(expectedPattern().check(cpu.bytes(), meter_.completed()));
    std::ranges::fill(cpu.bytes(), 0);
    return {};
  }

  Status afterArrival() override {
    meter_.count(Traffic::recv, config_.size);
    return connection_.post(*arrival_);
  }

  std::array<Receive, kReceives> receives_{};
  Receive* arrival_ = nullptr;
};

Result<QpAttr> plan(Config& config, const Device& device) {
  QpAttr attr = TRY(PingPong::plan(config, device));
  attr.recvDepth = kReceives;
  return attr;
}

constexpr WorkloadOps kOps{.plan = plan, .createFlow = makeFlow<SendLatency>};

constexpr Sample kSamples[] = {
    {"slat,count=3,txdepth=1,validate", Sample::kFaults | Sample::kAdapters, Sample::Needs::sends},
    {"slat,size=9k,srq,poll", Sample::kAdapters, Sample::Needs::sends},
    {"slat,srq", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kSendLatency{
    .keyword = keywordFor("slat", 3, "Send latency: half a round trip"),
    .headline = Headline::latency,
    .defaults = {.count = 1000},
    .settings = PingPong::kSettings,
    .samples = kSamples,
    .ops = &kOps,
};

}  // namespace krping
