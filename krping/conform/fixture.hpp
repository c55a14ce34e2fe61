// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a case works with: a pair of QPs, and the use of memory that it is to try.
//
// A case may return at any point. If it passes, every byte of its memory is checked once more, and a
// connection that it leaves healthy and idle serves the next case.
#pragma once

#include <krping/query.h>

#include "krping/conform/case.hpp"
#include "krping/conform/test_qp.hpp"

namespace krping::conform {

// The most that RoCE puts around a payload, as the core counts it.
inline constexpr u32 kRoceHeaders = 96;

// For one UseBit.
const Use& useOf(u16 bit);

class Fixture : Pinned {
 public:
  static constexpr u32 kDepth = 32;  // of each queue
  static constexpr u32 kInlineBytes = 64;

  // `pair` is one that an earlier case left, if any.
  Fixture(Run& run, Loopback& loopback, QpPair* pair, u16 use, u64 seed);

  // For the runner.
  Status perform(const Case& testCase, u16 needs);
  std::string_view lastDone() const { return doing_.view(); }
  QpPair* reusablePair() const { return spoiled_ ? nullptr : pair_; }
  bool overran() const { return overran_; }
  void testify(LineSink sink) const { loopback_.testify(pair_, sink); }

  // The requester's. What takes both ends, it has only if both do.
  const Device& device() const { return loopback_.device(); }
  bool thorough() const { return run_.config().thorough; }
  Run& run() const { return run_; }
  Result<kp_device_attr> queryDevice() const { return requester.queryDevice(); }
  Result<kp_port_attr> queryPort() const { return requester.queryPort(); }
  u32 mtu() const { return device().info().mtu; }
  u32 allAccess() const { return model::allAccess(device()); }
  Refusal refusalOf(const Step& step) const { return {step, device().info()}; }
  Loopback& loopback() const { return loopback_; }
  Random& random() { return random_; }
  // What the connection was granted.
  u32 inlineBytes() const { return pair_->requester.connection().inlineBytes(); }
  // These skip the case, as any unsupported() does.
  Status needInline(u32 bytes) const;
  Status needSendSges(u32 count) const;
  Status needLocalDmaKey() const;
  // A lost NAK leaves the outcome of a refusal open.
  Status needSoundLink() const;
  // Starts the words that go before the reason if the case fails now.
  TextWriter& doing();

  // Another QpPair in the same PDs, which the TestQps then use. The old one stays open.
  QpAttr usualAttr(kp_qp_type type = KP_QP_RC) const;
  Status connect(const QpAttr& requesterAttr, const QpAttr& responderAttr, const Handshake& handshake = {});
  Status connect(const QpAttr& attr) { return connect(attr, attr); }
  Status connect() { return connect(usualAttr()); }
  // Likewise without rdma_cm. No registration is posted on such a pair, so a case makes its memory first.
  Status createPair(const QpAttr& requesterAttr, const QpAttr& responderAttr, const LocalGid* gid = nullptr);
  Status createPair(kp_qp_type type = KP_QP_RC) { return createPair(usualAttr(type), usualAttr(type)); }
  Status bringUp();
  Status connectByHand(kp_qp_type type = KP_QP_RC);
  // In the responder's PD.
  Result<Srq*> createSrq(u32 depth = kDepth, u32 sges = 1);
  // Moves the requester to SQD, which a driver need not have.
  Status drainSends(bool notify);
  QpPair& pair() const { return *pair_; }
  void switchTo(QpPair& pair);
  // Ends one that is not the current one.
  Status disconnect(QpPair& pair);
  void expectErrors();
  void expectOverrun();
  // Moves its QP to the error state.
  Status stop(const TestQp& qp);

  // The use that is being tried.
  kp_opcode opcode() const { return useOf(use_).opcode; }
  bool tries(u16 uses) const { return (use_ & uses) != 0; }
  Place place() const { return useOf(use_).place; }
  TestQp& owner() { return use_ != 0 && place() == Place::local ? requester : responder; }
  const Device& ownersDevice() const {
    return *loopback_.devices()[use_ != 0 && place() == Place::local ? 0 : 1];
  }
  u32 leastAccess() const { return registrable(useOf(use_).access(device())); }
  u32 otherAccess() const;
  // These use the owner's memory in that way, with sound memory at the other end.
  Result<Step*> queueUse(MrRanges memory);
  Status expectAllowed(MrRanges memory);
  Status expectRefused(MrRanges memory, Violation violation = Violation::protection);

  // New memory of the requester's and of the responder's, with every access flag.
  Result<std::array<MrRange, 2>> registered(size_t near, size_t far);
  Result<std::array<MrRange, 2>> registered(size_t each) { return registered(each, each); }
  // New memory of the owner's, with every access flag. The use has just worked on it, so any cache has it.
  Result<MrRange> proven(size_t length = kWord);

  Status await(const TrackedWr& tracked);
  Status awaitStatus(const TrackedWr& tracked, kp_status status);
  // For what wakes nobody.
  Status watchFor(const char* what, Condition done);
  // Gives a fault time to show. No verdict needs it to be enough.
  Status pause(u64 duration = 10 * kMillisecond) { return run_.sleep(duration); }

  Shadows& shadows() { return shadows_; }
  Status checkMemory(bool unchangedToo) { return shadows_.check(unchangedToo); }

  TestQp requester;
  TestQp responder;

 private:
  Status checkNeeds(u16 needs) const;
  Status open(const QpAttr& requesterAttr, const QpAttr& responderAttr, const Handshake& handshake);
  Status settle(bool finished);

  Run& run_;
  Loopback& loopback_;
  QpPair* pair_;
  const u16 use_;  // a UseBit, or none
  Random random_;
  Shadows shadows_;
  MrRange counterpart_;
  bool spoiled_ = false;
  bool provoked_ = false;
  bool overran_ = false;
  FixedText<112> doing_;
};

inline u32 page() { return static_cast<u32>(kp_page_size()); }

}  // namespace krping::conform
