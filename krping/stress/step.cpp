// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/step.hpp"

namespace krping::stress {
namespace {

constexpr std::array kPlaceNames{"local", "remote", "receive"};
constexpr u32 kRangesShown = 3;

void describeRange(const MrRange& range, TextWriter& out) {
  out.print("{}{}+{}:{}", sideName(shadowOf(range).side), shadowOf(range).index, range.offset, range.length);
}

}  // namespace

const FlawTraits& traitsOf(Flaw flaw) {
  using enum Violation;
  using enum Place;
  constexpr Use kRegMr{KP_OP_REG_MR, local};
  constexpr Use kLocalInv{KP_OP_LOCAL_INV, local};
  constexpr Use kRemoteInv{KP_OP_SEND_WITH_INV, receive};
  static constexpr FlawTraits kFlaws[] = {
      {none, "", ""},
      {protection, "a key that was never registered", "keys.unregistered"},
      {protection, "an invalidated key", "invalidate.local"},
      {protection, "a key with the wrong low byte", "keys.stale"},
      {protection, "another protection domain's key", "keys.other_domain"},
      {protection, "a key without the right", "rights.missing"},
      {outOfBounds, "a start before the region's", "bounds.before_start"},
      {outOfBounds, "an end past the region's", "bounds.past_end"},
      {misaligned, "a misaligned address", "atomics.misaligned.fetch_add", Use{KP_OP_FETCH_ADD, remote}},
      {shortReceive, "a receive that is too short", "errors.too_long", Use{KP_OP_SEND, receive}},
      {keyChange, "a region that is valid already", "keys.register_twice.write", kRegMr},
      {keyChange, "another protection domain's region", "keys.register_other_domain", kRegMr},
      {keyChange, "a key with another index", "keys.register_other_index", kRegMr},
      {keyChange, "a key that it may not invalidate", "invalidate.local_stale_key.write", kLocalInv},
      {keyChange, "a key that it may not invalidate", "invalidate.remote_stale_key.write", kRemoteInv},
      {keyChange, "the local DMA lkey", "invalidate.remote_dma_lkey", kRemoteInv},
  };
  return kFlaws[static_cast<size_t>(flaw)];
}

Status ShadowMr::create(const Device& device, u32 size, u64 seed, Shadows& others) {
  FixedText<16> name;
  name.print("buffer {}{}", sideName(side), index);
  TRY(allocate(device, name.view(), size, device.hasMrs() ? KP_BUFFER_SCATTERED : KP_BUFFER_CONTIGUOUS,
               others));
  refresh(0, size, seed);
  if (device.hasMrs())
    return backendHas(KP_FEATURE_FAST_REG) ? mr.allocate(device, buffer().pages()) : Status();

  // The DMA keys open all of it for good.
  access = device.hasGlobalRkey() ? allAccess(device) : u32{KP_ACCESS_LOCAL_WRITE};
  length = size;
  valid = true;
  return {};
}

Status ShadowMr::map(std::optional<u64> base) {
  moved = base.has_value();
  return mr.map(buffer(), offset, length, base);
}

MrRange ShadowMr::range(std::int64_t at, u32 size) {
  return (device().hasMrs() ? byMr(mr, offset, length) : byDmaKeys(offset, length)).part(at - offset, size);
}

Step::Step() {
  useStorage(rangeStorage_, sgeStorage_);
  sent = &trackedSend_;
  received = &trackedReceive_;
}

void Step::begin(u64 stepNumber, Queue on, kp_opcode operation) {
  reset(operation);
  number = stepNumber;
  queue = on;
  subject = nullptr;
  flaw = Flaw::none;
  isBarrier = endsChain = lateReceive = false;
  posted = true;
  sent->times = 0;
  received->times = 0;
}

void Step::describe(TextWriter& out) const {
  out.print("qp{}{} {}", queue / 2, sideName(sideOf(queue)), nameOf(opcode()));
  if (opcode() == KP_OP_REG_MR) {
    out.append(" ");
    describeRange(registered, out);
    out.print(" access {x}", request.access);
  } else if (opcode() != KP_OP_LOCAL_INV) {
    out.print(" {} bytes", length);
  }
  for (size_t place = 0; place < kPlaceNames.size(); ++place) {
    const MrRanges list = at(static_cast<Place>(place));
    if (!list.empty()) out.print(" {}", kPlaceNames[place]);
    for (const MrRange& range : list.first(std::min<size_t>(list.size(), kRangesShown))) {
      out.append(" ");
      describeRange(range, out);
    }
    if (list.size() > kRangesShown) out.print(" and {} more", list.size() - kRangesShown);
  }
  if (subject != nullptr && opcode() != KP_OP_REG_MR)
    out.print(" invalidates {}{}", sideName(subject->side), subject->index);
  if (has(KP_SEND_SIGNALED)) out.append(" signalled");
  if (has(KP_SEND_FENCE)) out.append(" fenced");
  if (has(KP_SEND_INLINE)) out.append(" inline");
  if (lateReceive) out.append(" before its receive");
  if (flaw != Flaw::none) out.print(" with {}", traitsOf(flaw).words);
  if (flaw != Flaw::none && !traitsOf(flaw).use) out.print(" ({})", kPlaceNames[static_cast<size_t>(flawed)]);
  if (sent->back()) out.print(": {}", kp_status_name(sent->wc.status));
  if (received->back()) out.print(", received: {}", kp_status_name(received->wc.status));
}

}  // namespace krping::stress
