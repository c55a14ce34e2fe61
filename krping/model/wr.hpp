// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A WR with all that it must cause: the bytes that change, its WC, and that of the peer's receive.
//
// A conformance case is a script of these, and stress a generator. Each words its own reasons.
#pragma once

#include "krping/model/shadow_buffer.hpp"
#include "krping/model/verb.hpp"
#include "krping/run/loopback.hpp"

namespace krping::model {

// Why a WR must be refused. refusal.hpp says how.
enum class Violation : u8 {
  none,
  protection,   // the key, access flags or bounds of the place's last SGE, before a byte of that moves
  outOfBounds,  // of an SGE that is long enough to be placed in parts
  misaligned,   // an atomic
  shortReceive,
  noReceive,
  keyChange,  // the key that it registers, binds or invalidates
};

struct WrongField {
  Symptom symptom;
  const char* name;  // as struct ib_wc has it
  u32 expected;
  u32 found;
  const char* flag = nullptr;  // that it is, or that it goes with
};

struct Overtaking {
  const TrackedWr* earlier;
  const TrackedWr* later;
};

class Wr : Pinned {
 public:
  void reset(kp_opcode operation);
  // All of one place's ranges, then the next one's.
  void add(Place place, const MrRange& range);
  // Makes the SGEs, the remote address and the rkey name the ranges as they are now.
  void aim();
  // Of a SEND, to where the QP is aimed. Its receive starts with the routing header.
  void makeDatagram(const Qp& sender);

  kp_opcode opcode() const { return static_cast<kp_opcode>(request.opcode); }
  const Verb& verb() const { return kVerbs[request.opcode]; }
  bool has(kp_send_flag flag) const { return (request.flags & flag) != 0; }
  bool writes() const { return verb().sink == Place::remote; }
  bool sends() const { return verb().sink == Place::receive; }
  bool fetches() const { return verb().source == Place::remote; }
  bool reads() const { return verb().completesAs == KP_OP_READ; }
  bool atomic() const { return fetches() && !reads(); }
  bool hasImmediate() const { return (verb().receiveFlags & KP_WC_WITH_IMM) != 0; }
  bool takesReceive() const { return verb().receivedAs.has_value(); }

  std::span<MrRange> at(Place place) const { return lists_[static_cast<size_t>(place)]; }
  std::span<const kp_sge> receiveList() const { return receiveList_; }

  // Does to the shadow what the device must do to the memory.
  void expectEffect() const;
  // Of a WC with a good status, less the fields that the driver is known to misreport.
  std::optional<WrongField> findWrongSendField(const Quirks& quirks) const;
  std::optional<WrongField> findWrongReceiveField(const Quirks& quirks) const;
  // Among the WCs that have come. `sparesReads` lets other kinds overtake a READ, unless they are fenced.
  std::optional<Overtaking> findOvertaking(const Wr& earlier, bool sparesReads) const;

  WorkRequest request;
  u64 number = 1;  // in its chain, its burst or its walk
  u32 length = 0;
  Violation violation = Violation::none;
  Place flawed = Place::local;  // where the violation is
  bool refusedAtThePost = false;
  TrackedWr* sent = nullptr;
  TrackedWr* received = nullptr;

 protected:
  // Room for the ranges of all places, and as many SGEs.
  void useStorage(std::span<MrRange> ranges, std::span<kp_sge> sges);

 private:
  std::span<const kp_sge> toSges(Place place);

  std::span<MrRange> ranges_;
  std::span<kp_sge> sges_;
  size_t used_ = 0;
  std::optional<u32> datagramFrom_;  // the QP's number
  std::array<std::span<MrRange>, 3> lists_;
  std::span<const kp_sge> receiveList_;
};

inline bool cameBack(const TrackedWr* tracked) { return tracked != nullptr && tracked->back(); }

}  // namespace krping::model
