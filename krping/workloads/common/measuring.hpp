// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the benchmarks have in common.
#pragma once

#include "krping/run/workload.hpp"
#include "krping/verbs/pattern.hpp"

namespace krping {

// Payloads up to this are inline unless `inline` says otherwise. Every adapter that we know of takes it.
inline constexpr u32 kUsualInline = 64;

// The data that `author` puts into a transfer on this connection.
inline Pattern patternOf(const Config& config, u32 index, Role author, u64 transfer) {
  const bool stamped = config.transport == Transport::ud;  // with 32 bits of its number
  return {config.seed, u64{index} * 2 + (author == Role::server ? 1 : 0),
          stamped ? static_cast<u32>(transfer) : transfer};
}

inline Role peerOf(Role role) { return role == Role::client ? Role::server : Role::client; }

// Refuses a size that cannot be registered, and cuts the default txdepth to what the device has.
Status fitToDevice(Config& config, const Device& device);
// Refuses a peer's buffer that has no room for the test.
Status checkPeerBuffer(const PeerBuffer& peer, u64 length);

inline Status checkReceivedLength(const Wc& wc, u32 size, u64 iteration) {
  if (wc.byte_length == size) return {};
  return fail(EIO, "the RECV of iteration {} completed with byte_len {}, not {}", iteration, wc.byte_length,
              size);
}

// Without `validate`, all of a connection's SENDs have the pattern of its first.
inline Status checkReceived(const Connection& connection, ConstBytes bytes, const Pattern& first) {
  return connection.sharesReceives() ? checkFilled(bytes) : first.checkLanded(bytes);
}

// Times one operation from before its post until its outcome is in hand.
class Stopwatch {
 public:
  // Around the post. `lateness` is how long before it began the operation was due.
  void posted(u64 began, u64 now, u64 lateness = 0) {
    posted_ = now;
    began_ = began;
    lateness_ = lateness;
  }
  void stop(u64 now) { ended_ = now; }
  u64 endedAt() const { return ended_; }
  u64 elapsed() const { return ended_ - began_; }
  u64 lateness() const { return lateness_; }
  void split(Meter& meter) const { meter.split(posted_ - began_, ended_ - posted_); }
  // For an iteration of one transfer. `halved`: the figure is half a round trip.
  [[gnu::always_inline]] void complete(Meter& meter, bool halved = false) const {
    meter.completeTimed(ended_, lateness_ + (halved ? elapsed() / 2 : elapsed()), 1,
                        {{posted_ - began_, ended_ - posted_}});
  }

 private:
  u64 lateness_ = 0;
  u64 began_ = 0;
  u64 posted_ = 0;
  u64 ended_ = 0;
};

// The server of a one-sided test: memory, and nothing to do.
class PassiveTarget : public Flow {
 public:
  // It posts nothing, and all of its memory needs an rkey.
  static constexpr Settings kUnused{Setting::cq, Setting::inlineBytes, Setting::sges, Setting::localDmaLkey};

  PassiveTarget(const FlowContext& context, u32 access) : Flow(context), access_(access) {}

  Status prepare() override;
  PeerBuffer bufferForPeer() const override { return {memory_->advert(), 1}; }
  Status checkLanding(Role driver) const override;
  Status verify() override { return memory_->checkGuards("the target"); }

 protected:
  const u32 access_;
  Memory* memory_ = nullptr;

 private:
  bool isWritten() const { return (access_ & KP_ACCESS_REMOTE_WRITE) != 0; }
};

}  // namespace krping
