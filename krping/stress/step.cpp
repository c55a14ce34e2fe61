// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/step.hpp"

#include "krping/verbs/pattern.hpp"

namespace krping::stress {
namespace {

constexpr std::array kPlaceNames{"local", "remote", "receive"};
constexpr std::array kFlawNames{"",
                                "a key that was never registered",
                                "an invalidated key",
                                "a key with the wrong low byte",
                                "another protection domain's key",
                                "a key without the right",
                                "a start before the region's",
                                "an end past the region's",
                                "a misaligned address",
                                "a receive that is too short",
                                "a region that is valid already",
                                "another protection domain's region",
                                "a key with another index",
                                "a key that it may not invalidate",
                                "the local DMA lkey"};
constexpr u32 kRangesShown = 3;
constexpr u32 kAllAccess =
    KP_ACCESS_LOCAL_WRITE | KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_ATOMIC;

void describeRange(const MrRange& span, TextWriter& out) {
  out.print("{}{}+{}:{}", sideName(span.shadow->side), span.shadow->index, span.offset, span.length);
}

}  // namespace

const char* nameOf(Flaw flaw) { return kFlawNames[static_cast<size_t>(flaw)]; }

Status ShadowBuffer::allocate(const Device& device, u32 size, u64 seed) {
  if (device.hasMrs()) {
    TRY(memory.allocate(device, {}, size, KP_ACCESS_LOCAL_WRITE, Memory::Keying::managed));
  } else {
    // The DMA keys open all of it for good.
    access = device.hasGlobalRkey() ? kAllAccess : u32{KP_ACCESS_LOCAL_WRITE};
    TRY(memory.allocate(device, {.globalRkey = device.hasGlobalRkey()}, size, access,
                        Memory::Keying::lasting));
    length = size;
    iova = memory.advert().addr;
    valid = true;
  }
  TRY(expected.allocate(size));
  refresh(0, size, seed);
  return {};
}

Status ShadowBuffer::map(std::optional<u64> base) {
  TRY(memory.mr().map(memory, offset, length, base));
  iova = memory.advert().addr;
  moved = base.has_value();
  return {};
}

void ShadowBuffer::refresh(u32 at, u32 size, u64 seed) {
  const Bytes expected = this->expected.span().subspan(at, size);
  Pattern(seed, side, index).fill(expected);
  std::ranges::copy(expected, memory.cpu(at, size).bytes().begin());
}

void ShadowBuffer::believe(u32 at, u32 size) {
  std::ranges::copy(memory.cpu(at, size).bytes(), expected.begin() + at);
}

Status ShadowBuffer::check(u32 at, u32 size, u64 step) const {
  const CpuAccess cpu = memory.cpu(at, size);
  const ConstBytes expected = this->expected.span().subspan(at, size);
  if (__builtin_memcmp(expected.data(), cpu.bytes().data(), size) == 0) return {};

  const size_t wrong = std::ranges::mismatch(expected, cpu.bytes()).in1 - expected.begin();
  if (wrong == size)
    return fail(EILSEQ, "data mismatch after step {} in {}{}, which the device is still writing", step,
                sideName(side), index);
  return fail(EILSEQ, "data mismatch after step {} in {}{} at offset {}: expected {x}, found {x}", step,
              sideName(side), index, at + wrong, expected[wrong], cpu.bytes()[wrong]);
}

Status ShadowBuffer::checkAll(u64 step) const {
  TRY(check(0, size(), step));
  return memory.checkGuards("a buffer");
}

void Step::reset(u64 stepNumber, Queue on, kp_opcode operation) {
  number = stepNumber;
  queue = on;
  request = WorkRequest(operation);
  length = 0;
  for (Pieces& place : pieces) place.count = 0;
  subject = nullptr;
  flaw = Flaw::none;
  isBarrier = endsChain = lateReceive = false;
  posted = true;
  sent.times = 0;
  received.times = 0;
}

void Step::describe(TextWriter& out) const {
  out.print("qp{}{} {}", queue / 2, sideName(sideOf(queue)), krping::nameOf(opcode()));
  if (opcode() == KP_OP_REG_MR) {
    out.append(" ");
    describeRange(registered, out);
    out.print(" access {x}", request.access);
  } else if (opcode() != KP_OP_LOCAL_INV) {
    out.print(" {} bytes", length);
  }
  for (size_t place = 0; place < pieces.size(); ++place) {
    const std::span<const MrRange> spans = pieces[place].all();
    if (!spans.empty()) out.print(" {}", kPlaceNames[place]);
    for (const MrRange& span : spans.first(std::min<size_t>(spans.size(), kRangesShown))) {
      out.append(" ");
      describeRange(span, out);
    }
    if (spans.size() > kRangesShown) out.print(" and {} more", spans.size() - kRangesShown);
  }
  if (subject != nullptr && opcode() != KP_OP_REG_MR)
    out.print(" invalidates {}{}", sideName(subject->side), subject->index);
  if (has(KP_SEND_SIGNALED)) out.append(" signalled");
  if (has(KP_SEND_FENCE)) out.append(" fenced");
  if (has(KP_SEND_INLINE)) out.append(" inline");
  if (lateReceive) out.append(" before its receive");
  if (flaw != Flaw::none) out.print(" with {}", nameOf(flaw));
  if (flaw != Flaw::none && flaw <= Flaw::pastEnd)
    out.print(" ({})", kPlaceNames[static_cast<size_t>(flawed)]);
  if (sent.back()) out.print(": {}", kp_status_name(sent.wc.status));
  if (received.back()) out.print(", received: {}", kp_status_name(received.wc.status));
}

}  // namespace krping::stress
