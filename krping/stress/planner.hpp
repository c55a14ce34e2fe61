// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Chooses stress's steps, and applies them to the model.
//
// The steps of a batch run at once, so a step is taken only if the verbs fix its outcome whatever the timing.
// No choice depends on anything that the driver does, so a seed gives the same steps every time.
#pragma once

#include "krping/stress/repertoire.hpp"

namespace krping::stress {

class Planner : Pinned {
 public:
  static constexpr u32 kShadowsEachSide = 6;
  static constexpr u32 kMostInline = 512;
  // Most transfers are no longer than this, whatever `size` is.
  static constexpr u32 kUsualSize = 20 * kKiB;

  Planner(const Config& config, Loopback& loopback);
  Status allocate();
  const Repertoire& repertoire() const { return repertoire_; }
  QpAttr attr() const;
  void allowInline(u32 bytes) { inlineBytes_ = bytes; }

  // Up to `most` steps, or one that must be refused. Each queue's last request is signalled.
  Status plan(Batch& batch, u64 most);
  void addBarrier(Batch& batch, Queue queue) const;
  u64 steps() const { return steps_; }

  // Once the batch is over: the bytes around those that it touched, or all of them.
  Status checkTouched(const Step*& culprit) const;
  Status checkAll() const;
  // Once a refused step's connection is gone: makes the model certain again.
  Status recover(const Step& step);
  // The same after any failure, once every connection is gone.
  Status startAfresh();

 private:
  struct Touch {
    MrRange range;
    const Step* step = nullptr;
    Place place = Place::local;
    bool changes = false;  // the bytes
    bool keyed = false;    // through the buffer's MR
    bool alone = false;    // no earlier touch overlaps it
  };
  using Filter = FunctionRef<bool(const ShadowMr&)>;

  // planner.cpp
  Result<bool> planStep(Step& step);
  bool tripsRetry(const Batch& batch, const Step& step) const;
  bool mayFence(const Step& step) const;
  kp_opcode pickOpcode();
  Status retireOneMr();
  Result<bool> planRegistration(Step& step);
  void pickExtent(ShadowMr& shadow);
  std::optional<u64> pickBase(const ShadowMr& shadow);
  u32 pickAccess();
  void pickKey(ShadowMr& shadow);
  bool planInvalidation(Step& step);
  bool mayInvalidate(const ShadowMr& shadow, const Step& step, Place place) const;
  bool touched(const ShadowMr& shadow) const;
  ShadowMr* pickShadow(u32 side, Filter suits);
  bool oneIn(u32 chances) { return random_.below(chances) == 0; }
  u32 between(u32 least, u32 most) { return static_cast<u32>(random_.between(least, most)); }
  std::span<const Touch> touches() const { return touches_.span().first(touchCount_); }

  // transfers.cpp
  bool planTransfer(Step& step);
  bool fetching(Queue queue) const;
  bool layOut(Step& step, bool plain);
  u32 pickLength(const Step& step);
  u32 pickCount(const Step& step, Place place, u32 length);
  bool addSge(Step& step, Place place, u32 length, bool plain);
  std::optional<u32> pickOffset(const Step& step, Place place, const ShadowMr& shadow, u32 length);
  bool goesBackwards(const Step& step, const MrRange& range) const;
  bool claim(Step& step, Place place, const MrRange& range, bool keyed);
  bool pickSubject(Step& step);
  void pickOperands(Step& step);

  // refusals.cpp
  Result<bool> planRefusal(Step& step, Queue queue);
  Status renew(ShadowMr& shadow);
  Status mapForRegistration(Step& step);
  bool planFlaw(Step& step);
  bool layOutFlawed(Step& step);
  bool planBadAccess(Step& step);
  ShadowMr* pickVictim(const Step& step, u32 length);
  bool planBadKeyChange(Step& step);
  u32 staleKey(const ShadowMr& shadow, u32 key);

  const Config& config_;
  Loopback& loopback_;
  const Device& device_;
  const Quirks& quirks_;
  Repertoire repertoire_;
  const bool postsRegistrations_;
  const u32 longestBatch_;
  u32 inlineBytes_ = kMostInline;
  u32 card_ = 0;  // in the deck of refusals
  u32 cardMisses_ = 0;
  Random random_;
  u64 steps_ = 0;
  Shadows allShadows_;
  std::array<ShadowMr, size_t{2} * kShadowsEachSide> shadows_;
  Array<Touch> touches_;
  size_t touchCount_ = 0;
};

}  // namespace krping::stress
