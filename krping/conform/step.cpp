// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/step.hpp"

namespace krping::conform {
namespace {

Status copyList(MrRanges ranges, Array<MrRange>& copy) {
  TRY(copy.allocate(ranges.size()));
  std::ranges::copy(ranges, copy.begin());
  return {};
}

// A single empty range stands for no list at all.
Status toSges(MrRanges ranges, Array<kp_sge>& sges) {
  if (ranges.bytes() == 0) return {};
  TRY(sges.allocate(ranges.size()));
  std::ranges::transform(ranges, sges.begin(), [](const MrRange& range) {
    return kp_sge{range.address, range.length, range.lkey};
  });
  return {};
}

kp_opcode completionOpcode(kp_opcode posted) {
  switch (posted) {
    case KP_OP_WRITE_WITH_IMM: return KP_OP_WRITE;
    case KP_OP_SEND_WITH_IMM:
    case KP_OP_SEND_WITH_INV: return KP_OP_SEND;
    case KP_OP_READ_WITH_INV: return KP_OP_READ;
    default: return posted;
  }
}

Status expectOpcode(const TrackedWr& tracked, kp_opcode opcode) {
  if (tracked.wc.opcode == opcode) return {};
  return fail(Symptom::opcode, "expected {} to complete with opcode {}, found {}", tracked.name,
              nameOf(opcode), nameOf(static_cast<kp_opcode>(tracked.wc.opcode)));
}

Status expectLength(const TrackedWr& tracked, u32 length) {
  if (tracked.wc.byte_length == length) return {};
  return fail(Symptom::byteLen, "expected {} to complete with byte_len {}, found {}", tracked.name, length,
              tracked.wc.byte_length);
}

Status expectExtra(const Wc& wc, kp_wc_flag flag, const char* name, bool wanted, u32 value) {
  if (((wc.flags & flag) != 0) != wanted)
    return fail(Symptom::flags, "expected RECV to complete {} the flag {}, found it {}",
                wanted ? "with" : "without", name, wanted ? "clear" : "set");
  if (wanted && wc.immediate != value)
    return fail(Symptom::flags, "expected RECV to complete {} {x}, found {x}", name, value, wc.immediate);
  return {};
}

}  // namespace

Status Step::prepare(kp_opcode operation, MrRanges near, MrRanges far, u64 random) {
  request = WorkRequest(operation);
  request.flags = KP_SEND_SIGNALED;
  request.immediate = static_cast<u32>(random);
  wantsReceive_ = isSend() || operation == KP_OP_WRITE_WITH_IMM;

  TRY(copyList(near, near_));
  TRY(copyList(far, far_));
  TRY(toSges(near, sendList_));
  request.num_sge = static_cast<u16>(sendList_.size());
  if (sendList_.size() == 1) request.sge = sendList_[0];
  if (sendList_.size() > 1) request.sge_list = sendList_.begin();

  for (const MrRange& target : isSend() || isWrite() ? far : near)
    target.shadow->scramble(target.offset, target.length);
  if (isSend()) return toSges(far, receiveList_);
  if (far.empty()) return {};

  request.remote_addr = far[0].address;
  request.rkey = far[0].rkey;
  if (isAtomic()) {
    request.swap = random;
    request.compare_add = operation == KP_OP_FETCH_ADD ? random : far[0].shadow->expectedWord(far[0].offset);
  }
  return {};
}

Step& Step::fenced() {
  request.fenced();
  return *this;
}

Step& Step::unsignalled() {
  request.unsignalled();
  return *this;
}

Step& Step::inlined() {
  request.flags |= KP_SEND_INLINE;
  for (size_t index = 0; index < sendList_.size(); ++index)
    request.sge = sendList_[index] = {near_[index].shadow->buffer().cpuAddress(near_[index].offset),
                                      near_[index].length, 0};
  return *this;
}

Step& Step::withoutReceive() {
  wantsReceive_ = false;
  return *this;
}

bool Step::isSend() const { return completionOpcode(opcode()) == KP_OP_SEND; }

void Step::describe(TextWriter& out) const {
  out.print("{}{}{}{}", signalled() ? "" : "unsignalled ",
            (request.flags & KP_SEND_FENCE) != 0 ? "fenced " : "",
            (request.flags & KP_SEND_INLINE) != 0 ? "inline " : "", nameOf(opcode()));
  if (opcode() == KP_OP_REG_MR || opcode() == KP_OP_LOCAL_INV) return out.print(" of key {x}", request.rkey);
  out.print(" of {} bytes", opcode() == KP_OP_BIND_MW ? request.sge.length : near().bytes());
  if (near().size() > 1) out.print(" in {} SGEs", near().size());
  // The rest of an MR's address may be the kernel's own.
  if (!far().empty())
    out.print(" at ...{x}, key {x}", far()[0].address % kp_page_size(),
              isSend() ? far()[0].lkey : request.rkey);
}

void Step::expectEffect() const {
  if (isSend() || isWrite()) return expectCopy(near(), far());
  expectCopy(far(), near());
  if (!isAtomic()) return;

  const MrRange& target = far()[0];
  const u64 old = target.shadow->expectedWord(target.offset);
  if (opcode() == KP_OP_FETCH_ADD)
    target.shadow->expectWord(target.offset, old + request.compare_add);
  else if (old == request.compare_add)
    target.shadow->expectWord(target.offset, request.swap);
}

Status Step::checkSent(const Quirks& quirks) const {
  TRY(expectStatus(*sent, KP_WC_SUCCESS));
  if (!quirks.misreports(Symptom::opcode, opcode())) TRY(expectOpcode(*sent, completionOpcode(opcode())));
  // The verbs leave byte_len undefined for the others.
  const bool hasLength = (isRead() || isAtomic()) && !quirks.misreports(Symptom::byteLen, opcode());
  return hasLength ? expectLength(*sent, near().bytes()) : Status();
}

Status Step::checkReceived(const Quirks& quirks) const {
  TRY(expectStatus(*received, KP_WC_SUCCESS));
  if (!quirks.misreports(Symptom::opcode, opcode()))
    TRY(expectOpcode(*received, isWrite() ? KP_OP_RECV_WRITE_IMM : KP_OP_RECV));
  if (!quirks.misreports(Symptom::byteLen, opcode())) TRY(expectLength(*received, near().bytes()));
  if (quirks.misreports(Symptom::flags, opcode())) return {};
  TRY(expectExtra(received->wc, KP_WC_WITH_INVALIDATE, "WITH_INVALIDATE", opcode() == KP_OP_SEND_WITH_INV,
                  request.rkey));
  return expectExtra(received->wc, KP_WC_WITH_IMM, "WITH_IMM", isWrite() || opcode() == KP_OP_SEND_WITH_IMM,
                     request.immediate);
}

Status expectStatus(const TrackedWr& tracked, kp_status status) {
  if (tracked.wc.status == status) return {};
  return fail(symptomOfStatus(tracked.wc.status), "expected {} to complete with '{}', found '{}'",
              tracked.name, kp_status_name(status), kp_status_name(tracked.wc.status));
}

Status expectFailure(const TrackedWr& tracked) {
  if (tracked.wc.status != KP_WC_SUCCESS) return {};
  return fail(Symptom::accepted, "expected {} to be refused, found that it succeeded", tracked.name);
}

Status expectOrder(const TrackedWr& earlier, const TrackedWr& later) {
  if (earlier.rank < later.rank) return {};
  return fail(Symptom::order,
              "expected completions in the order of posting, found a {} ahead of an earlier {}", later.name,
              earlier.name);
}

}  // namespace krping::conform
