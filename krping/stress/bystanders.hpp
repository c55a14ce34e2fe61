// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Bursts of messages that travel while a batch does: by RC into an SRQ, by UC, and by UD into that SRQ too.
// Their receivers share a CQ.
#pragma once

#include "krping/stress/repertoire.hpp"
#include "krping/verbs/srq.hpp"

namespace krping::stress {

class Bystanders : Pinned {
 public:
  Bystanders(Loopback& loopback, const Repertoire& repertoire, u64 seed)
      : loopback_(loopback), repertoire_(repertoire), random_(seed) {}

  Status allocate();
  // At first, and after Loopback::disconnectAll(). What the device lacks is left out.
  Status connect(kp_cq_mode mode);

  Status perhapsStart();
  Status finish();
  // What the last burst was.
  const char* name() const { return asideName(kind_); }

 private:
  static constexpr u32 kLongestBurst = 6;

  struct Message : Wr {
    Message() { useStorage(ranges, sges); }

    std::array<MrRange, 3> ranges;
    std::array<kp_sge, 3> sges{};
    TrackedWr trackedSend;
    TrackedWr trackedReceive;
  };
  struct Side {
    ShadowBuffer shadow;
    Mr mr;
    MrRange whole;
  };

  Status connect(Aside kind, QpAttr sender, SharedCq* cq);
  QpPair*& pairOf(Aside kind) { return pairs_[static_cast<size_t>(kind) - static_cast<size_t>(Aside::srq)]; }
  u32 slotBytes() const { return kGrhBytes + 2 * loopback_.device().info().mtu + 64; }
  void compose(Message& message, u32 slot);
  Status judge(const Message& message, const Message* earlier) const;

  Loopback& loopback_;
  const Repertoire& repertoire_;
  Random random_;
  Shadows shadows_;
  std::array<Side, 2> sides_;
  Srq srq_;
  std::array<QpPair*, 3> pairs_{};
  std::array<Message, kLongestBurst> messages_;
  Aside kind_ = Aside::srq;
  u32 underWay_ = 0;
};

}  // namespace krping::stress
