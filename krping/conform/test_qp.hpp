// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One QP of a case's pair: the memory that it registers, and the WRs that it posts.
//
//   TRY(requester.queue(KP_OP_READ, sink, source));
//   TRY(requester.queue(KP_OP_WRITE, sink, target))->fenced();
//   return requester.run();  // one post; then every completion and every byte is checked
#pragma once

#include <krping/query.h>

#include "krping/conform/step.hpp"

namespace krping::conform {

class Fixture;

struct Piece {
  u32 offset;
  u32 length;
};

// Where the pieces of a list lie, for a WRITE or a READ that is sent to the start of its MR.
Status placePieces(const MrRange& whole, std::span<const Piece> pieces, Array<MrRange>& places);

class TestQp : Pinned {
 public:
  // Nowhere near a page's edge, and aligned for atomics.
  static constexpr u32 kMidPage = 1000;

  TestQp(Fixture& fixture, TestQp& peer, const char* memoryName)
      : fixture_(fixture), peer_(peer), memoryName_(memoryName) {}

  void attach(LoopbackQp& qp);
  LoopbackQp& qp() const { return *qp_; }
  const Device& device() const { return qp_->device(); }
  Result<kp_device_attr> queryDevice() const;
  Result<kp_port_attr> queryPort() const;
  Connection& connection() const { return qp_->connection(); }
  TestQp& peer() const { return peer_; }

  // Of a pair from Fixture::createPair(). The attributes go with the next steps that take them.
  kp_qp_attr& attr() const { return qp_->byHand().attr; }
  Status advanceTo(kp_qp_state state) const;
  Status moveTo(kp_qp_state state, u32 mask = 0) const;
  // For a request that nobody will answer: it fails within a fraction of a second.
  void giveUpSoon() const;

  // New pages in a valid MR, with a margin behind it. Without `access` it has every flag.
  // On a device without MRs, the DMA keys stand in.
  Result<MrRange> registered(size_t length);
  Result<MrRange> registered(size_t length, u32 access, size_t offset = kMidPage);
  Result<MrRange> registered(ShadowBuffer& shadow, size_t offset, size_t length, u32 access);
  Result<MrRange> byDmaKey(size_t length);
  Result<ShadowBuffer*> shadow(size_t length, kp_buffer_kind kind = KP_BUFFER_SCATTERED);

  // The steps of a fast registration. With `base`, the range is for the peer alone: see Mr::map().
  u64 freshBase();
  Result<Mr*> mr(size_t pages);
  Result<MrRange> map(Mr& mr, ShadowBuffer& shadow, size_t offset, size_t length,
                      std::optional<u64> base = {});
  // The pieces as a scatterlist, of which the driver must take `taken`. It starts `skip` bytes in.
  Result<MrRange> map(Mr& mr, ShadowBuffer& shadow, std::initializer_list<Piece> pieces, u32 taken,
                      u32 skip = 0, u32 pageSize = 0);
  // With the key that the MR has now.
  Result<Step*> queueRegistrationAsKeyed(MrRange& range, u32 access);
  // These two give the range its MR's next key.
  Result<Step*> queueRegistration(MrRange& range, u32 access);
  Status registerMapped(MrRange& range, u32 access);
  Status invalidate(const MrRange& range);
  // Invalidates, and registers the MR again over `place`, under a new key.
  Result<MrRange> reregister(const MrRange& range, const MrRange& place, u32 access);

  Result<Step*> queue(kp_opcode opcode, MrRanges near, MrRanges far);
  Result<Step*> queue(const WorkRequest& request);
  Result<Step*> queueInvalidation(u32 key) { return queue(WorkRequest::invalidate(key)); }
  const List<Step>& steps() const { return steps_; }

  // post(), then finish(), which expects every step to succeed and forgets them.
  Status run();
  Status post();
  Status finish();
  // Expects one posted step to succeed, and applies it to the model.
  Status finishStep(const Step& step);
  // Likewise for the receive of a step that was never queued, such as the copy that a second QP gets.
  Status finishReceive(const Step& step);
  // Posts what is queued. The last step must be refused as the model says.
  Status runRefused(Violation violation, Place flawed = Place::local);
  // The one step is none that the QP can do: it is refused at the post, or fails.
  Status runImpossible();
  // Posts what is queued and forgets it, whatever will come of it. Gives the first step's TrackedWr.
  Result<const TrackedWr*> postAndForget();
  void forget() { steps_.clear(); }
  Status transfer(kp_opcode opcode, MrRanges near, MrRanges far);

  Result<TrackedWr*> postReceive(const MrRange& buffer);
  Status postReceive(Step& peersStep);
  // Each step's receive, in one post. `taken` is as for kp_qp_post_recv_chain().
  Status postReceives(std::span<Step* const> peersSteps, u32& taken);
  // A READ of one byte, or failing that a SEND: once it is back, the peer has acted on all that went before.
  static Status prepareBarrier(LoopbackQp& qp, bool mayRead);
  Status barrier();

  // Whether every completion that was due has come. An error if there were more.
  Result<bool> idle() const;

 private:
  Result<TrackedWr*> postReceive(std::span<const kp_sge> sges);
  Result<TrackedWr*> postBarrier();
  Status awaitReceive(const Step& step);
  Status awaitNotice(const Step& step, Refusal::Notice notice);

  Fixture& fixture_;
  TestQp& peer_;
  const char* memoryName_;
  LoopbackQp* qp_ = nullptr;
  const TrackedWr* barrierReceive_ = nullptr;
  u64 completionsDue_ = 0;
  List<Step> steps_;
};

}  // namespace krping::conform
